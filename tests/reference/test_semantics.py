"""The reference alone, against answers worked out without it."""

import itertools
import math
import operator
from fractions import Fraction

import numpy as np
import pytest
from answers import answer, evaluated

from zerodim.reference.allowed import ANYTHING, admits
from zerodim.reference.machine import Cause
from zerodim.reference.numeric.dtypes import DTYPES


def of(dtype, values="[1]"):
    return f"torch.tensor({values}, dtype=torch.{dtype})"


def same(left, right):
    return repr(left) == repr(right)


@pytest.mark.parametrize(
    ("left", "right", "dtype"),
    [
        (of("int32"), "5", "int32"),
        (of("int32"), "5.0", "float32"),
        (of("bool"), "5", "int64"),
        (of("bool"), "True", "bool"),
        (of("int8"), of("int64", "1"), "int8"),
        (of("int8"), of("int64"), "int64"),
        (of("uint8"), of("int8"), "int16"),
        (of("int64"), of("float16", "1"), "float16"),
        (of("int64", "1"), of("float16", "1"), "float16"),
        (of("float16"), of("float64", "1"), "float16"),
        (of("float16"), of("bfloat16"), "float32"),
        (of("float16"), "1j", "complex32"),
        (of("float64"), of("complex64", "1"), "complex128"),
        (of("float32"), of("complex128", "1"), "complex64"),
        (of("int8"), of("complex128", "1"), "complex128"),
        (of("uint16"), of("float16"), "float16"),
        (of("int32"), "np.float64(1)", "float32"),
        ("1", "2.0", "float32"),
    ],
)
def test_promotion_in_either_order(left, right, dtype):
    assert answer(f"torch.result_type({left}, {right})") is DTYPES[dtype]
    assert answer(f"torch.result_type({right}, {left})") is DTYPES[dtype]


@pytest.mark.parametrize(
    "names",
    [
        ["bool", "uint8", "int8", "int16", "int32", "int64"],
        ["bool", "float16", "float32", "float64", "complex64", "complex128"],
    ],
)
def test_promotion_is_numpys_where_no_integer_meets_a_float(names):
    for left, right in itertools.product(names, repeat=2):
        promoted = answer(f"torch.promote_types(torch.{left}, torch.{right})")
        assert promoted.name == np.promote_types(left, right).name


def test_numbers_follow_the_default_dtype():
    default = "torch.set_default_dtype(torch.float64)\n"
    assert answer(f"{default}({of('int8')} / 2).dtype").name == "float64"
    assert answer(f"{default}({of('int8')} * 1j).dtype").name == "complex128"


ENTRIES = [
    "0",
    "-1",
    "3",
    ":",
    "1:",
    "::2",
    "2:1",
    "None",
    "...",
    "[1, 0]",
    "[True, False]",
    "True",
]


def indices():
    """NumPy counts an integer beside an advanced index as advanced too; PyTorch does not."""
    for count in (1, 2, 3):
        for entries in itertools.product(ENTRIES, repeat=count):
            advanced = any(entry[0] in "[T" for entry in entries)
            integer = any(entry.lstrip("-").isdigit() for entry in entries)
            if entries.count("...") < 2 and not (advanced and integer):
                yield ", ".join(entries) + ","


def test_indexing_reads_and_writes_what_numpy_does():
    make = "x = torch.arange(12).view(2, 2, 3)\n"
    for index in indices():
        array, key = np.arange(12).reshape(2, 2, 3), eval(f"np.s_[{index}]")
        try:
            selected = array[key].copy()
        except IndexError:
            assert answer(f"{make}x[{index}]") is Cause.INDEX, index
            continue
        assert answer(f"{make}x[{index}].shape") == selected.shape, index
        assert answer(f"{make}x[{index}]") == selected.tolist(), index
        array[key] = -7
        assert answer(f"{make}x[{index}] = -7\nx") == array.tolist(), index


def test_an_integer_index_is_applied_before_the_advanced_ones():
    assert np.zeros((2, 4, 3))[0, :, [1, 2]].shape == (2, 4)
    assert answer("torch.zeros(2, 4, 3)[0, :, [1, 2]].shape") == (4, 2)


@pytest.mark.parametrize("wrap", [False, True])
def test_fill_diagonal_and_padding_write_what_numpy_does(wrap):
    for shape in itertools.product(range(1, 10), range(1, 4)):
        array = np.zeros(shape)
        np.fill_diagonal(array, 5, wrap=wrap)
        source = f"torch.zeros({shape[::-1]}).t().fill_diagonal_(5, wrap={wrap})"
        assert answer(source) == array.tolist()
        padded = np.pad(array, [(0, 2), (1, 0)], constant_values=3)
        assert answer(f"F.pad({source}, (1, 0, 0, 2), value=3)") == padded.tolist()


@pytest.mark.parametrize(
    ("call", "exact"),
    [
        ("x // {}", operator.floordiv),
        ("x % {}", operator.mod),
        ("x.div({}, rounding_mode='trunc')", lambda a, b: math.trunc(Fraction(a, b))),
        ("x.fmod({})", lambda a, b: a - b * math.trunc(Fraction(a, b))),
    ],
)
def test_integer_quotients_are_exact(call, exact):
    dividends = [0, 1, -1, 7, -7, 2**63 - 1, -(2**63) + 1, 2**53 + 1]
    make = f"x = torch.tensor({dividends})\n"
    for divisor in (1, -1, 2, -2, 3, -7, 2**62 + 1):
        assert answer(make + call.format(divisor)) == [exact(each, divisor) for each in dividends]
    assert answer(make + call.format(0)) is Cause.DOMAIN
    assert answer(make + call.format(0), device="cuda") == [ANYTHING] * len(dividends)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("call", "theirs"),
    [
        ("x + y", np.add),
        ("x * y", np.multiply),
        ("x / y", np.divide),
        ("x // y", np.floor_divide),
        ("x % y", np.remainder),
        ("x.fmod(y)", np.fmod),
    ],
)
def test_float_arithmetic_allows_numpys_answer_and_not_its_neighbour(dtype, call, theirs):
    values = "[0.0, -0.0, 1.0, 0.1, -0.3, 5.5, -2.0, 1e-3, math.inf, -math.inf, math.nan]"
    make = f"y = {of(dtype, values)}\nx = y.view(-1, 1)\n"
    array = np.array(eval(values), dtype)
    with np.errstate(all="ignore"):
        right = theirs(array[:, None], array).ravel()
        wrong = np.where(np.isfinite(right), np.nextafter(right, np.inf), 1)
    allowed = list(itertools.chain(*answer(make + call)))
    assert all(map(admits, allowed, right.tolist()))
    assert not any(map(admits, allowed, wrong.tolist()))


LEAF = "v = torch.tensor(2.0, requires_grad=True)\nx = torch.ones(2, 3)\n"


@pytest.mark.parametrize(
    ("lines", "gradient"),
    [
        ("y = x.fill_(v)", 6),
        ("y = x.masked_fill(torch.tensor([True, False, True]), v)", 4),
        ("y = x.index_fill(1, torch.tensor([2]), v)", 2),
        ("y = x.fill_(v); y[0] = 9", 3),
        ("y = x.fill_(v) * v", 24),
        ("y = x / v", -1.5),
        ("y = torch.sub(x, v, alpha=3)", -18),
        ("y = v ** 3", 12),
        ("y = x.clamp(min=v)", 6),
        ("y = torch.maximum(x + 1, v)", 3),
        ("y = (x * 1j * v).imag", 6),
        ("y = v.detach() * v", 2),
    ],
)
def test_gradients(lines, gradient):
    source = f"{LEAF}{lines}\ny.sum().backward()\nv.grad"
    assert same(answer(source), float(gradient))
    assert evaluated(source)[1].shape == ()


@pytest.mark.parametrize(
    "line", ["v.fill_(1)", "v.view(1).zero_()", "torch.full((2,), v)", "(x * v).backward()"]
)
def test_autograd_refusals(line):
    assert answer(LEAF + line) is Cause.AUTOGRAD


@pytest.mark.parametrize(
    ("source", "allowed", "refused"),
    [
        # 0.1 * 10 is 1 + 2**-54 exactly, and 1 once rounded.
        (f"torch.add({of('float64', '-1')}, 10, alpha=0.1)", [0.0, 2**-54], [2**-55, 2**-53]),
        (f"torch.maximum({of('float32', '0.0')}, {of('float32', '-0.0')})", [0.0, -0.0], [1e-45]),
        (f"{of('float32', '4')} % 2", [0.0, -0.0], [2.0]),
        (f"{of('float32', '3')} ** 2.0", [9.0, 9 + 2**-20, 9 - 2**-20], [9 + 2**-19, math.nan]),
        (f"{of('float32', '1e10')}.int()", [0, -(2**31), 12345], []),
        (f"{of('float32', '-1.9')}.int()", [-1], [-2]),
    ],
)
def test_a_latitude_is_no_wider_than_it_says(source, allowed, refused):
    element = answer(source)
    assert [value for value in allowed + refused if admits(element, value)] == allowed


def test_unspecified_values_taint_their_results_until_they_are_overwritten():
    assert answer("x = torch.empty(2)\nx[0] = 1\nx") == [1.0, ANYTHING]
    assert answer("torch.empty(()) + 1") is ANYTHING
    assert answer("torch.empty(()).fill_(2) + 1") == 3.0


@pytest.mark.parametrize(
    ("source", "versions", "before", "after"),
    [
        (
            f"x = {of('half', '[0, 0]')}\nx[:] = -1e9\nx",
            "2.13 2.16",
            [-math.inf] * 2,
            Cause.OVERFLOW,
        ),
        (f"({of('bfloat16')} + 1j).dtype", "2.13 2.16", DTYPES["complex64"], DTYPES["bcomplex32"]),
    ],
)
def test_editions(source, versions, before, after):
    old, new = versions.split()
    assert same(answer(source, old), before)
    assert same(answer(source, new), after)
    assert same(answer(source, "3.1.0a0+git1234"), after)


@pytest.mark.parametrize(
    ("source", "right"),
    [
        ("torch.scalar_tensor(1e5, dtype=torch.half)", math.inf),
        (f"{of('float32', '1e3')}.to(torch.float8_e4m3fn)", 448.0),
        ("torch.full((2,), 127.5, dtype=torch.int8)", [127, 127]),
        (f"{of('int8')}.clamp(max=300)", [1]),
    ],
)
def test_what_was_changed_as_a_fix_is_right_in_every_release(source, right):
    assert all(same(answer(source, version), right) for version in ("2.4", "2.11", "2.16"))


@pytest.mark.parametrize(
    ("source", "on_cpu", "on_cuda"),
    [
        ("torch.scalar_tensor(1e5, dtype=torch.half)", math.inf, Cause.OVERFLOW),
        (f"{of('uint8', '0')}.fill_(torch.tensor(300, device='cpu'))", 44, Cause.OVERFLOW),
        (f"{of('float32')} + torch.ones((), device='cpu')", [2.0], [2.0]),
        (f"{of('float32')} + torch.ones(1, device='cpu')", [2.0], Cause.DEVICE),
    ],
)
def test_another_device_may_follow_the_cpu_or_cuda(source, on_cpu, on_cuda):
    assert (answer(source), answer(source, device="cuda")) == (on_cpu, on_cuda)
    assert answer(source, device="xpu", taking=["device.either-rules"]) == on_cuda
    assert answer(source, device="xpu") == (on_cuda if on_cuda is Cause.DEVICE else on_cpu)


@pytest.mark.parametrize("zero", ["0", "0.0", "-0.0"])
def test_an_exponent_of_zero_need_not_fit_the_dtype(zero):
    assert answer(f"{of('float8_e8m0fnu', '[2.0]')} ** {zero}") == [1.0]
