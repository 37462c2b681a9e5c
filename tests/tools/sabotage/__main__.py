"""Breaks each operator that a target's report shows as covered. See `make sabotage`."""

import argparse
import sys
from contextlib import closing
from random import Random
from textwrap import indent

from sabotage import checking
from sabotage.kinds import CONSTANT, DTYPE, KINDS
from sabotage.measuring import ORACLES, Measurement, is_required, runner_for
from zerodim.conformance.executor.processes import Server
from zerodim.reference.errors import BadInput, unknown_name
from zerodim.reference.source.printer import source_of


def parsed():
    parser = argparse.ArgumentParser(prog="make sabotage", description=__doc__)
    parser.add_argument("--target", default="cpu", help="one, or several with commas")
    parser.add_argument("--python", help="the interpreter under test")
    parser.add_argument("--op", help="only these operations, with commas")
    parser.add_argument("--sample", type=int, metavar="N", help="only N operations, at random")
    parser.add_argument("--seed", type=int, default=0, help="of the samples")
    parser.add_argument(
        "--real",
        type=int,
        default=60,
        metavar="N",
        help="how many real overrides check the forgeries, on this interpreter's cpu",
    )
    return parser.parse_args()


def chosen(measurement, arguments):
    ops = arguments.op.split(",") if arguments.op else measurement.operations
    for op in set(ops).difference(measurement.operations):
        raise unknown_name("operation of this target's smoke", op, measurement.operations)
    if arguments.sample:
        return Random(arguments.seed).sample(ops, min(arguments.sample, len(ops)))
    return ops if arguments.op else None


def share(trials):
    caught = sum(trial.is_caught for trial in trials)
    return f"{caught:,} of {len(trials):,} ({caught / len(trials):.1%})" if trials else "none"


def print_shares(trials):
    print(f"  {'Caught, with':22}" + "".join(f"{oracle:26}" for oracle in ORACLES))
    for kind in KINDS:
        own = [trial for sabotage, trial in trials.items() if sabotage.kind == kind]
        shares = (share([trial for trial in own if trial.oracle == oracle]) for oracle in ORACLES)
        print(f"  {kind:22}" + "".join(f"{text:26}" for text in shares))
    constants = (trial for sabotage, trial in trials.items() if sabotage.kind == CONSTANT)
    print(f"  Constants, if pointwise: {share([own for own in constants if own.is_pointwise])}")
    is_firm = {}
    for sabotage, trial in trials.items():
        if sabotage.kind != DTYPE:
            is_firm[sabotage.subject] = is_firm.get(sabotage.subject, True) and trial.is_caught
    print(f"  Operators covered: {len(is_firm):,}, with no miss: {sum(is_firm.values()):,}")


def holds_on(server, target, arguments):
    """Whether all that must be caught was, and the real overrides agree."""
    measurement = Measurement(runner_for(server, target))
    trials = measurement.run(chosen(measurement, arguments))
    missed = {sabotage: trial for sabotage, trial in sorted(trials.items()) if not trial.is_caught}
    failures = [sabotage for sabotage, trial in missed.items() if is_required(sabotage, trial)]
    print(f"{target} on torch {measurement.runner.facts.torch}")
    for sabotage, trial in missed.items():
        label = "MISSED" if is_required(sabotage, trial) else "beyond the laws"
        label = "out of reach" if trial.out_of_reach else label
        print(f"  {label}: {sabotage}: {trial.out_of_reach or trial.why_missed}")
    for op, cases in measurement.already_new.items():
        print(
            f"  Left out, since they are new without sabotage: {len(cases)} cases of {op}, such as"
        )
        print(indent(source_of(cases[0], measurement.runner.facts.device_type), "    "))
    print_shares(trials)
    if measurement.runner.target.is_eager_cpu and not arguments.python:
        sample = checking.sample_of(trials, arguments.real, Random(arguments.seed))
        real = checking.really_caught({sabotage: trials[sabotage] for sabotage in sample})
        differing = [
            sabotage for sabotage in sample if real[sabotage] != trials[sabotage].is_caught
        ]
        for sabotage in differing:
            print(f"  A real override is {'caught' if real[sabotage] else 'missed'}: {sabotage}")
        print(f"  Real overrides that agree: {len(sample) - len(differing)} of {len(sample)}")
        failures += differing
    return bool(trials) and not failures


def main():
    arguments = parsed()
    try:
        with closing(Server(arguments.python)) as server:
            held = [holds_on(server, target, arguments) for target in arguments.target.split(",")]
    except BadInput as error:
        print(f"make sabotage: {error}", file=sys.stderr)
        return 2
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
