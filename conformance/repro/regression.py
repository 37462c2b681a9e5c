"""A method to paste into one of PyTorch's device-generic test classes."""

import ast
import copy
import re
import textwrap
from collections.abc import Sequence

from zerodim.conformance.executor.protocol import Shows
from zerodim.conformance.judge.verdict import Failure
from zerodim.conformance.repro.assembly import Check, import_line, imports_for
from zerodim.conformance.repro.assertions import broken_part, check_for, condition, witness_source
from zerodim.conformance.repro.scripts import script_of, with_adapter
from zerodim.conformance.targets.target import ReproStyle, Target
from zerodim.reference.allowed import Element, Near, OneOf
from zerodim.reference.case import references
from zerodim.reference.laws.witnesses import Witnessed, size_of
from zerodim.reference.numeric.dtypes import NUMBERS, Number
from zerodim.reference.operators.catalogue import op_of
from zerodim.reference.semantics import memory
from zerodim.reference.source import literals, printer
from zerodim.reference.source.description import SHOWN
from zerodim.reference.tensor import Tensor
from zerodim.reference.training import TRAIN

_ANY_DEVICE = "any_device"
"""Printed in place of the CPU, which the printer would leave unsaid."""
_RESTORING = {
    "torch.set_default_dtype": "torch.get_default_dtype()",
    "torch.set_num_threads": "torch.get_num_threads()",
}
_IN_A_CHILD = """\
import multiprocessing

def on_each_rank():
{}

child = multiprocessing.get_context("fork").Process(target=on_each_rank)
child.start()
child.join()
self.assertEqual(child.exitcode, 0)"""
"""The process that runs the suite must outlive the test."""


def regression_test(failure: Failure, target: Target, imports: Sequence[str], name: str) -> str:
    """It fails while the defect is there. `name` says what it is about."""
    style, case = with_adapter(target) or target.repro_style(), failure.case_so_far
    placed = copy.copy(target)
    if target.facts.device == "cpu":
        placed.facts = target.facts._replace(device=_ANY_DEVICE)
    check = check_for(failure, printer.names_of(case))
    if not (check.holds or check.must_raise or check.may_raise):
        check = _result_check(failure, target, style)
    elif not check.holds and failure.right.refusals and not failure.right.tainted:
        check = check._replace(must_raise=failure.right.refusals[0].reason)
    script = script_of(failure, placed, (), style, check)
    body = [*script.setup, *script.before, *_guarded(script.last, check), *script.after]
    body += [*check.lines, *([_assertion(failure, check)] if check.holds else [])]
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(body))
    # A target without values has only its own device.
    if Shows.VALUES in target.shows:
        text = text.replace(f'"{placed.facts.device}"', "device")
    if style.forks:
        text = _IN_A_CHILD.format(textwrap.indent(text, "    "))
    head = [line for line in imports_for(text) if line != "import torch"]
    head += map(import_line, style.modules)
    # What `--import` loads is part of the build under test, and a mended one may not have it.
    head += (f"# Seen after {import_line(module)}" for module in imports)
    head += [f"self.addCleanup({call}, {old})" for call, old in _RESTORING.items() if call in text]
    if case.dynamic:
        config, _, setting = printer.STATIC.rpartition(".")
        head.append(f'self.addCleanup(setattr, {config}, "{setting}", True)')
    words = re.findall(r"[a-z0-9]+", f"{op_of(failure.step).name} {name}".lower())
    signature = f"def test_{'_'.join(dict.fromkeys(words))}(self, device):"
    return "\n".join([signature, textwrap.indent("\n".join([*head, text]), "    "), ""])


def _result_check(failure: Failure, target: Target, style: ReproStyle) -> Check:
    """The call raised or died, so that it returns at all is most of the test."""
    case, step, right = failure.case_so_far, failure.step, failure.right
    if right.refusals or step.call == TRAIN:
        return Check()
    number = len(case.inputs) + len(case.steps) - 1
    if step.call == "[]=" and Shows.STEPS in target.shows:
        number = references(step)[0]
    name, result = printer.names_of(case)[number], right.variables[number]
    if isinstance(result, NUMBERS):
        return Check([f"got = {name}"], condition("got", result), [number])
    if type(result) is not Tensor:
        return Check([f"got = {name} is None"], f"got == {result is None}", [number])
    if style.wrap:
        name = style.to_host.format(name)
    if Shows.VALUES in target.shows and result.dtype.is_numeric and result.numel <= SHOWN:
        values = memory.expected(right, result)
        if all(isinstance(value, NUMBERS) for value in values):
            return Check([f"got = {name}.flatten().tolist()"], condition("got", values), [number])
    return Check([f"got = tuple({name}.shape)"], f"got == {result.shape}", [number])


def _guarded(lines: Sequence[str], check: Check) -> list[str]:
    indented = [f"    {line}" for line in lines]
    if check.wrong_wording:
        return [
            "with self.assertRaises(Exception) as caught:",
            *indented,
            f"self.assertNotIn({check.wrong_wording!a}, str(caught.exception))",
        ]
    if check.must_raise:
        return ["with self.assertRaises(Exception):", *indented]
    if check.may_raise:
        return ["try:", *indented, "except Exception:", "    pass  # It may raise."]
    return list(lines)


def _assertion(failure: Failure, check: Check) -> str:
    test = ast.parse(check.holds, mode="eval").body
    if isinstance(test, ast.Compare) and [type(sign) for sign in test.ops] == [ast.Eq]:
        sides = (
            ast.get_source_segment(check.holds, side) for side in (test.left, *test.comparators)
        )
        return "self.assertEqual({}, {})".format(*(_bracketed(side or "") for side in sides))
    if wrong := failure.mismatch.elements:
        seen = wrong.seen(wrong.positions[0])
        expected = broken_part(wrong.allowed(failure.right, wrong.positions[0]), seen)
        if plain := _element_assertion(expected, seen, failure.right.device):
            return plain
    return f"self.assertTrue({check.holds}, got)"


def _bracketed(source: str) -> str:
    return f"({source})" if re.match(r"\w+ :=", source) else source


def _element_assertion(expected: Element, seen: Number, device: str) -> str:
    """Nothing, if no assertion of PyTorch's would tell what was seen from what is allowed."""
    if isinstance(expected, NUMBERS):
        return f'self.assertEqual(repr(got), "{expected!r}")'
    if isinstance(expected, OneOf) and all(isinstance(one, NUMBERS) for one in expected.options):
        return f"self.assertIn(repr(got), {[repr(option) for option in expected.options]})"
    if not isinstance(expected, Near):
        return ""
    centre = literals.number(expected.centre)
    if isinstance(expected, Witnessed):
        centre = witness_source(expected, device if expected.of_target else "cpu") + expected.place
    if not size_of(seen - expected.centre) <= expected.radius:
        return f"self.assertEqual(got, {centre}, atol={expected.radius!r}, rtol=0)"
    return ""
