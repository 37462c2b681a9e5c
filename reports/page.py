"""`index.html`: one file, with its style, script and data inside."""

import base64
import hashlib
from collections import Counter
from collections.abc import Mapping
from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps

from zerodim.reports.names import Identity
from zerodim.reports.overview import Overview
from zerodim.reports.page_data import page_data
from zerodim.reports.terms import COUNT_MEANINGS, TERMS
from zerodim.reports.text import counted, duration, plain

_TEMPLATES = Path(__file__).with_name("templates")
_STYLES = ("page.css", "findings.css", "matrix.css")
_SCRIPTS = (
    "shared.js",
    "evidence.js",
    "detail.js",
    "findings.js",
    "matrix.js",
    "compare.js",
    "operators.js",
    "main.js",
)


def render(overview: Overview, drafts: Mapping[Identity, str]) -> str:
    script = _joined(_SCRIPTS)
    return (
        _templates()
        .get_template("index.html")
        .render(
            overview=overview,
            results=overview.results,
            terms=TERMS,
            count_meanings=COUNT_MEANINGS,
            findings_by_rule=Counter(finding.rule for finding in overview.results.findings),
            data=htmlsafe_json_dumps(page_data(overview, drafts), separators=(",", ":")),
            style=_joined(_STYLES),
            script=script,
            # The page's policy lets this script run and nothing else, whatever the results hold.
            script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
    )


def _joined(names: tuple[str, ...]) -> str:
    return "\n".join((_TEMPLATES / name).read_text(encoding="utf-8") for name in names)


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        # Markup is a subclass of str, and is left as it is.
        finalize=lambda value: plain(value) if type(value) is str else value,
    )
    templates.filters.update(number="{:,}".format, counted=counted, duration=duration, plain=plain)
    return templates
