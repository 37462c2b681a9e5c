"""Renews `conformance/known/kernels.json`. See `make kernels`.

It has four parts:

  every plain call    By target, range of releases and modelled operation, the dtypes in which no
                      plain call of a `ci` run lacked a kernel.
  the plainest call   By target, releases and dtypes, the operations whose plainest call returned.
  noted calls         By target and releases, a call of `smoke` that returned, for each operator and
                      cell whose loss no rule and no plainest call would show.
  recipes             The plainest call of each lawful operator that refuses the usual one.
"""

import argparse
import json
import re
from collections import defaultdict
from contextlib import closing
from itertools import compress, groupby, product
from pathlib import Path

from sabotage.forging import strikes
from sabotage.kinds import DTYPE, RAISES
from sabotage.measuring import Measurement

from zerodim.conformance.executor.processes import Server
from zerodim.conformance.judge.machines import SearchMachine, evaluated
from zerodim.conformance.judge.plain_calls import lawful_places, plain_call, plainest_call_on
from zerodim.conformance.judge.scope import dtypes_named
from zerodim.conformance.judge.verdict import has_returned
from zerodim.conformance.known.kernels import TABLE
from zerodim.conformance.known.registry import DEVIATIONS, twins_of
from zerodim.conformance.plan.options import Options
from zerodim.conformance.plan.planner import cell_order, cells_of
from zerodim.conformance.runner.runner import Runner
from zerodim.conformance.snippets.parser import parse
from zerodim.conformance.targets.kind import Kind
from zerodim.reference.case import key_of, tensors_of
from zerodim.reference.editions import NEWEST, release_of, spell
from zerodim.reference.interpreter import evaluate, start
from zerodim.reference.numeric.dtypes import FLOAT32, INT64
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.source.printer import source_of
from zerodim.reports.results import WITH_RESULT
from zerodim.strategies.feeding import generated_feeds
from zerodim.strategies.feeds import generated
from zerodim.strategies.feeds.generated import Recipe

TARGETS = (
    "cpu",
    "meta",
    "fake-cuda",
    "decomp",
    "vmap",
    "lazy",
    "subclass",
    "sparse",
    "jagged",
    "dtensor",
)
SHAPES = ((3,), (2, 2), (1,), (1, 1), (), (0,))


def spans(releases):
    """Each stretch of releases that follow one another. One that reaches the newest stays open."""
    for _, stretch in groupby(enumerate(sorted(releases)), key=lambda each: each[1][1] - each[0]):
        minors = [release for _, release in stretch]
        yield spell(minors[0]) + ("" if minors[-1] == NEWEST else f" to {spell(minors[-1])}")


def implemented(run):
    """A run that held a cell to an earlier table has a finding where that table was wrong."""
    lost = (each for each in run["findings"] if each["kind"] == "lost-coverage")
    partial = {(reach["op"], reach["dtype"]) for each in lost for reach in each["reach"]}
    for cell in run["cells"]:
        is_modelled = cell["op"] not in generated_feeds(SNAPSHOT) and "::" not in cell["op"]
        if cell.get("has_kernel") and is_modelled and (cell["op"], cell["dtype"]) not in partial:
            yield cell


def table_of(cells):
    releases = defaultdict(set)
    for cell in cells:
        releases[cell["target"], cell["op"], cell["dtype"]].add(release_of(cell["torch"]))
    table = defaultdict(lambda: defaultdict(dict))
    for (target, op, dtype), seen in sorted(releases.items()):
        for span in spans(seen):
            ops = table[target][span]
            ops[op] = f"{ops.get(op, '')} {dtype}".lstrip()
    return table


def passing(runner, cases):
    """Whether each case returns, and passes."""
    # Asking for its witnesses costs more than a call does.
    for case, observation in zip(cases, list(runner.executor.run(cases)), strict=True):
        is_answered = has_returned(observation)
        yield is_answered and runner.judge.judge(case, observation).basis in WITH_RESULT


def meets_a_defect(judge, case):
    """Such a call may return by luck, after it has read beyond a tensor."""
    machine = start(SearchMachine, case, judge.edition, judge.device_type, judge.ask)
    machine.twins = twins_of(DEVIATIONS.values())
    return not evaluate(machine, case.steps).offered.isdisjoint(DEVIATIONS)


def candidates(op, dtype):
    """The plainest first. Last come those whose call may not reach the dtype's own kernel."""
    overloads = [overload.name for overload in SNAPSHOT.generated[op].operator.primary]
    overloads = sorted(overloads, key=lambda name: name != "default")
    found = {}
    for shape, element, value, turn, overload in product(
        SHAPES, (1, 0), (1, 0, 2), range(3), overloads
    ):
        name = "default" if overload == overloads[0] else overload
        recipe = Recipe(name, shape, element, turn, value)
        if case := generated.plainest_call(op, dtype, recipe, SNAPSHOT):
            found.setdefault(key_of(case), (recipe, case))
    return sorted(found.values(), key=lambda pair: not is_telling(pair[1], dtype))


def is_telling(case, dtype):
    given = [each for each in tensors_of(case) if each.dtype == dtype.name and 0 not in each.shape]
    return bool(given) and not dtypes_named(case)


def first_passing(runner, found):
    for batch in (found[:1], found[1:]):
        results = passing(runner, [case for _, case in batch])
        for (recipe, case), passes in zip(batch, results, strict=True):
            if passes and not meets_a_defect(runner.judge, case):
                return recipe
    return None


def recipes_of(runner):
    """Integers get a recipe of their own, if they need one."""
    recipes = {}
    for op in sorted(SNAPSHOT.generated):
        for_floats, integers = (
            first_passing(runner, candidates(op, FLOAT32)),
            candidates(op, INT64),
        )
        if for_floats is None:
            recipes[op] = first_passing(runner, integers) or Recipe()
            continue
        recipes[op] = for_floats
        telling = [(recipe, case) for recipe, case in integers if is_telling(case, INT64)]
        telling.sort(key=lambda pair: pair[0] != for_floats)
        for_integers = first_passing(runner, telling)
        if for_integers not in (None, for_floats):
            recipes[f"{op} int64"] = for_integers
    usual = Recipe()._asdict()
    return {
        key: {field: own for field, own in recipe._asdict().items() if own != usual[field]}
        for key, recipe in recipes.items()
        if recipe != Recipe() or key not in SNAPSHOT.generated
    }


def returning(runner, dtypes):
    """The cells whose plainest call returns. The CPU's also serve for what a backend declares."""
    cases, judge = {}, runner.judge
    is_kind = isinstance(runner.target, Kind)
    in_smoke = [cell[1:] for cell in cells_of(Options(), runner.target)] if is_kind else None
    for op, dtype in in_smoke or cell_order(SNAPSHOT):
        case = dtype in dtypes and plainest_call_on(runner.target, op, dtype, SNAPSHOT)
        if not case or plain_call(case) != (op, dtype):
            continue
        is_open = (
            is_kind
            or op in generated_feeds(SNAPSHOT)
            or evaluated(case, judge.edition, judge.device_type).optional
        )
        if is_open or runner.target.is_eager_cpu:
            cases[op, dtype] = case
    results = passing(runner, list(cases.values()))
    return {place for place, passes in zip(cases, results, strict=True) if passes}


def with_release(listed, release, places):
    """One target's part of the table, in which that release has these cells."""
    releases = defaultdict(set)
    for names, groups in listed.items():
        for dtypes, ops in groups.items():
            for place in product(ops.split(), dtypes.split()):
                releases[place] |= set(map(release_of, names.split())) - {release}
    for place in places:
        releases[place].add(release)
    dtypes_of = defaultdict(list)
    for (op, dtype), seen in sorted(releases.items()):
        if seen:
            dtypes_of[" ".join(map(spell, sorted(seen))), op].append(dtype)
    table = defaultdict(dict)
    for (names, op), dtypes in sorted(dtypes_of.items()):
        groups, key = table[names], " ".join(dtypes)
        groups[key] = f"{groups.get(key, '')} {op}".lstrip()
    return table


def calls_to_note(runner, ops):
    """For each loss that `smoke` would miss without them, a call that it strikes."""
    runner.judge.due.noted, device = {}, runner.facts.device_type
    for sabotage, trial in Measurement(runner, (RAISES, DTYPE)).run(ops).items():
        if trial.is_caught:
            continue
        # A release may rightly come to refuse an odd call, so the plainest is the first choice.
        plainest = [
            (cell, plainest_call_on(runner.target, cell.op, cell.dtype, SNAPSHOT))
            for cell in trial.cells[:1]
        ]
        plainest = [(cell, case) for cell, case in plainest if case and strikes(sabotage, case)]
        passes = list(passing(runner, [case for _, case in plainest]))
        others = sorted(trial.struck, key=lambda pair: len(source_of(pair[1])))
        for cell, case in (*compress(plainest, passes), *others):
            source, (first, *later) = source_of(case, device), case.steps
            is_own = not later and lawful_places(case, first)[0][0] == cell.op
            if is_own and source_of(parse(source).case, device) == source:
                yield cell.op, cell.dtype, source
                break


def with_notes(listed, release, calls, ops):
    """One target's part of the table, in which that release has these calls of those operations."""
    releases = defaultdict(set)
    for names, noted in listed.items():
        for call in map(tuple, noted):
            releases[call] |= set(map(release_of, names.split()))
            releases[call] -= {release} if ops is None or call[0] in ops else set()
    for call in calls:
        releases[call].add(release)
    table = defaultdict(list)
    for call, seen in sorted(releases.items()):
        if seen:
            table[" ".join(map(spell, sorted(seen)))].append(call)
    return table


def text_of(table):
    """With one line for each recipe and each noted call."""
    text = re.sub(
        r'\[\s+(".*"),\s+(".*"),\s+(".*")\s+\]',
        r"[\1, \2, \3]",
        json.dumps({**table, "recipes": {}}, indent=1),
    )
    lines = (f'  "{op}": {json.dumps(recipe)}' for op, recipe in table["recipes"].items())
    return text.replace('"recipes": {}', '"recipes": {\n' + ",\n".join(lines) + "\n }") + "\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    commands = parser.add_subparsers(dest="command", required=True)
    reports = commands.add_parser("reports", help="from the reports of ci on every release")
    reports.add_argument("folders", nargs="+", type=Path)
    calls = commands.add_parser("calls", help="make the plainest calls on one release")
    calls.add_argument("--python")
    calls.add_argument("--target", nargs="+", default=TARGETS)
    calls.add_argument("--dtype", nargs="+", help="CUDA compiles many a kernel for each dtype")
    notes = commands.add_parser("notes", help="run smoke on one release, after `calls`")
    notes.add_argument("--python")
    notes.add_argument("--target", nargs="+", default=TARGETS)
    notes.add_argument("--op", nargs="+")
    commands.add_parser("recipes", help="search anew; calls must then be run on every release")
    arguments, table = parser.parse_args(), json.loads(TABLE.read_bytes())
    if arguments.command == "reports":
        runs = (json.loads((folder / "results.json").read_bytes()) for folder in arguments.folders)
        table["every plain call"] = table_of(cell for run in runs for cell in implemented(run))
    elif arguments.command == "recipes":
        with closing(Server()) as server:
            table["recipes"] = recipes_of(Runner(server, "cpu", ops=[]))
        table["the plainest call"] = {}
    elif arguments.command == "notes":
        with closing(Server(arguments.python)) as server:
            for target in arguments.target:
                runner, listed = Runner(server, target, ops=[]), table["noted calls"]
                release, calls = (
                    release_of(runner.facts.torch),
                    {*calls_to_note(runner, arguments.op)},
                )
                listed[target] = with_notes(listed.get(target, {}), release, calls, arguments.op)
                print(f"{target} on torch {spell(release)}: {len(calls)} noted calls", flush=True)
    else:
        with closing(Server(arguments.python)) as server:
            for target in arguments.target:
                runner, listed = Runner(server, target, ops=[]), table["the plainest call"]
                release = release_of(runner.facts.torch)
                places = returning(runner, arguments.dtype or runner.facts.dtypes)
                listed[target] = with_release(listed.get(target, {}), release, places)
                print(f"{target} on torch {spell(release)}: {len(places):,} kernels", flush=True)
    TABLE.write_text(text_of(table), encoding="ascii")


if __name__ == "__main__":
    main()
