"""List what zerodim knows. It needs no torch."""

import argparse
import shutil
import textwrap
from collections.abc import Iterator

from zerodim.conformance.engine.assessment import operator_catalogue
from zerodim.conformance.known.registry import DEVIATIONS, most_convincing_first
from zerodim.conformance.targets.catalogue import offered
from zerodim.reference.errors import unknown_name
from zerodim.reference.numeric.dtypes import ALIASES, EVERY
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.rules import RULES
from zerodim.reference.training import OPTIMIZERS
from zerodim.strategies.feeding import all_feeds, feeds_of, generated_feeds


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", metavar="|".join(_LISTS), help="what to list")


def execute(arguments: argparse.Namespace) -> int:
    subject = arguments.subject.lower().replace("deviations", "defects")  # Scripts say both.
    if subject not in _LISTS:
        raise unknown_name("list", arguments.subject, _LISTS)
    print("\n".join(_LISTS[subject]()))
    return 0


def _paragraphs(name: str, *texts: str) -> Iterator[str]:
    width = min(shutil.get_terminal_size((100, 24)).columns, 100)
    yield name
    for text in filter(None, texts):
        wrapped = textwrap.wrap(
            text, max(width - 4, 40), break_long_words=False, break_on_hyphens=False
        )
        yield from (f"    {line}" for line in wrapped)


def _rules() -> Iterator[str]:
    for name, rule in sorted(RULES.items()):
        label = f"{name} (allows several outcomes)" if rule.kind == "latitude" else name
        note = rule.note and f"Note: {rule.note}."
        yield from _paragraphs(label, rule.statement, f"Source: {rule.ground}", note)


def _tier(tier: str) -> str:
    return "no model" if tier == "lawful" else tier


def _ops() -> Iterator[str]:
    families = {form.op.name: form.op.family for form in SNAPSHOT.forms.values()}
    fed = all_feeds(SNAPSHOT)
    for name in sorted(fed):
        count = sum(bool(feeds_of(name, dtype)) for dtype in EVERY)
        tier, detail = "modelled", families.get(name, "")
        if detail == "lawful":
            tier, detail = detail, "written in Python, with a formula"
        op = SNAPSHOT.generated.get(name) or SNAPSHOT.ops.get(name)
        if op and name in generated_feeds(SNAPSHOT) and (op.is_lawful or op.name != name):
            tier, detail = op.tier, op.detail
        if name == OPTIMIZERS:
            tier, detail = "lawful", "training runs with the classes of torch.optim"
        yield f"{name:28} {count:2} dtypes  {_tier(tier):8}  {detail}".rstrip()
    for use in operator_catalogue(SNAPSHOT):
        if use.name not in fed:
            yield f"{use.name:39} {_tier(use.tier):8}  {f'as {use.op}' if use.op else use.detail}"


def _dtypes() -> Iterator[str]:
    for dtype in EVERY:
        aliases = [f"also {alias}" for alias, name in ALIASES.items() if name == dtype.name]
        facts = [dtype.kind.name.lower(), f"{8 * dtype.size} bits", *aliases]
        yield f"{dtype.name:18} {', '.join(facts)}"


def _targets() -> Iterator[str]:
    return (f"{name:12} {target.summary}" for name, target in offered().items())


def _defects() -> Iterator[str]:
    for deviation in most_convincing_first(DEVIATIONS.values()):
        facts = f"{deviation.severity}; {deviation.place}; {deviation.releases}"
        link = deviation.link and f"Related: {deviation.link}"
        yield from _paragraphs(deviation.id, f"{deviation.title}.", facts, link)


_LISTS = {lister.__name__[1:]: lister for lister in (_rules, _ops, _dtypes, _targets, _defects)}
