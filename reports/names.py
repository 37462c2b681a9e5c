"""A name for each finding that is safe in a path and in a link."""

import hashlib
import re
from collections import Counter

from zerodim.reports.columns import column_of, labels
from zerodim.reports.results import Finding, Outcome, Results

Identity = tuple[str, str, str, str]

_LONGEST = 120


def identity(finding: Finding) -> Identity:
    return finding.id, finding.status, finding.target, finding.torch


def finding_names(results: Results) -> dict[Identity, str]:
    """Distinct even where the file system ignores case, and the same from run to run."""
    column_labels = labels(results)
    names = {}
    for finding in results.findings:
        parts = [finding.id]
        if finding.status == Outcome.BASELINED:
            parts.append("baselined")
        if column_labels[column_of(finding)] != finding.target:
            parts.append(finding.torch)
        name = re.sub(r"[^A-Za-z0-9_]+", "-", "-".join(parts)).strip("-")
        names[identity(finding)] = name[:_LONGEST].lower()
    uses = Counter(names.values())
    for key, name in names.items():
        # With a hyphen no repro can be imported, so none can shadow `torch` for its neighbours.
        if uses[name] > 1 or "-" not in name:
            digest = hashlib.sha256(ascii(key).encode()).hexdigest()[:8]
            names[key] = f"{name or 'finding'}-{digest}"
    return names
