"""Functions of complex numbers. mpmath gives their values."""

from typing import NamedTuple

from mpmath import mpc, mpf

from zerodim.reference.formulas.functions import mp
from zerodim.reference.formulas.table import Over, declare
from zerodim.reference.rules import Rule, standard

EPSILONS = 16

COMPLEX = Rule(
    "formula.complex",
    f"A function of finite complex numbers is within {EPSILONS} epsilons of the magnitude of its "
    "true value. The sign of a zero chooses the side of a branch cut. Where the true value is at a "
    "pole or overflows, any value that is not finite will do. For exp2, sinc, sigmoid and the "
    "functions of two numbers the epsilons are of what their formula's first step passes on, if "
    "that is more. Two numbers must be of moderate size.",
    standard("Annex G of the C standard gives the branch cuts. No standard bounds each component."),
)

_MOST_EXPONENT = 80
"""Of an exponential that float32 holds."""


class Composed(NamedTuple):
    true: mpc
    size: mpf
    """What its error is in proportion to."""


def _acosh(z: mpc) -> mpc:
    """mpmath takes the upper side of the cut for an imaginary part that is merely tiny."""
    return mp.conj(mp.acosh(mp.conj(z))) if z.imag < 0 else mp.acosh(z)


def _exp2(z: mpc) -> Composed:
    true = mp.power(2, z)
    return Composed(true, abs(true) * max(1, abs(z.imag), min(abs(z.real), 2000)))


def _sinc(z: mpc) -> Composed | None:
    if mp.pi * abs(z.imag) > _MOST_EXPONENT or abs(z.real) > 1e18:
        return None
    true = mp.sincpi(z)
    return Composed(true, max(abs(true), abs(mp.cospi(z))))


def _sigmoid(z: mpc) -> Composed | None:
    if z.real < -_MOST_EXPONENT:
        return None
    true = 1 / (1 + mp.exp(-z))
    return Composed(true, abs(true) * max(1, abs(1 - true)))


def _log_add_exp(z: mpc, w: mpc) -> Composed | None:
    """The imaginary part is open to a multiple of 2 pi, unless both are small."""
    if max(abs(z.imag), abs(w.imag)) > 1.5 or max(abs(z.real), abs(w.real)) > _MOST_EXPONENT:
        return None
    size = (abs(mp.exp(z)) + abs(mp.exp(w))) / abs(whole := mp.exp(z) + mp.exp(w))
    return Composed(mp.log(whole), size * max(1, abs(z), abs(w)))


def _ldexp(z: mpc, exponent: mpc) -> Composed | None:
    power = _exp2(exponent)
    return Composed(z * power.true, abs(z) * power.size) if abs(exponent.real) < 60 else None


def _sigmoid_backward(grad: mpc, y: mpc) -> Composed:
    return Composed(grad * mp.conj(y * (1 - y)), abs(grad * y) * (1 + abs(y)))


def _tanh_backward(grad: mpc, y: mpc) -> Composed:
    return Composed(grad * mp.conj(1 - y * y), abs(grad) * (1 + abs(y) ** 2))


declare(
    COMPLEX,
    Over.COMPLEXES,
    {
        "abs absolute": abs,
        "acos arccos": mp.acos,
        "acosh arccosh": _acosh,
        "angle": mp.arg,
        "asin arcsin": mp.asin,
        "asinh arcsinh": mp.asinh,
        "atan arctan": mp.atan,
        "atanh arctanh": mp.atanh,
        "conj_physical _conj_physical": mp.conj,
        "cos": mp.cos,
        "cosh": mp.cosh,
        "exp": mp.exp,
        "exp2 special_exp2": _exp2,
        "expm1 special_expm1": mp.expm1,
        "ldexp": _ldexp,
        "log": mp.log,
        "log10": mp.log10,
        "log1p special_log1p": mp.log1p,
        "log2": lambda z: mp.log(z, 2),
        "logaddexp": _log_add_exp,
        "reciprocal": lambda z: 1 / z,
        "rsqrt": lambda z: 1 / mp.sqrt(z),
        "sgn": mp.sign,
        "sigmoid special_expit": _sigmoid,
        "sigmoid_backward": _sigmoid_backward,
        "sin": mp.sin,
        "sinc special_sinc": _sinc,
        "sinh": mp.sinh,
        "sqrt": mp.sqrt,
        "square": lambda z: z * z,
        "tan": mp.tan,
        "tanh": mp.tanh,
        "tanh_backward": _tanh_backward,
    },
)
