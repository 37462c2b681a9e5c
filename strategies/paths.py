"""Short axes whose product is small enough to take whole: each kind of value on each path."""

from zerodim.reference.numeric.dtypes import WIDEST, DType, Number
from zerodim.strategies.boundaries import INF, NAN, distinct, held_by
from zerodim.strategies.feed import Axis, Context, Points, choice
from zerodim.strategies.tensors import GRAIN, Layout, dense, guarded, zero_dim


def telling_numbers(dtype: DType) -> tuple[Number, ...]:
    """One number of each kind that a path may take a shortcut for, or convert in its own way."""
    if dtype.is_bool:
        return (True, 0, 2, 256, 0.5, -0.0, NAN, 1j)
    if not dtype.is_inexact:
        # Its bytes all differ, and no narrower type holds it.
        ragged = 0x7192A3B4C5D6E7F9 >> (64 - 8 * dtype.size)
        return (ragged, 0, -1, dtype.lowest, dtype.highest, dtype.highest + 1, -2.7, 2.7, NAN)
    form = dtype.form
    reals = (0.1, -0.0, 0, -1, NAN, -INF, form.smallest, form.largest, 2 * form.largest)
    imaginary = (0.1j, complex(0, -0.0), complex(0.1, NAN), complex(1, 4 * form.largest))
    return distinct((*reals, 1 + 1.5 * form.epsilon, *(imaginary if dtype.is_complex else ())))


def _telling(context: Context) -> Points:
    dtype = context.dtype
    numbers = telling_numbers(dtype)
    carried = []
    for number in numbers:
        widest = WIDEST[type(number)]
        if (element := held_by(widest, number)) is not None:
            carried.append(zero_dim(widest, element))
    return Points(distinct((*numbers, *carried)), core=1)


TELLING = Axis(_telling)
"""Each as a Python number, and in a zero-dim tensor."""

PATHS = choice(
    guarded(131),
    Layout((21,), (2,), 1, 1),
    dense(1031),
    dense(),
    guarded(0),
    Layout((3, 5), (1, 4), 1),
)

_POWERS = (512, 1024, 2048, 4096, 8192, 16384, 2 * GRAIN, 4 * GRAIN)
LENGTHS = choice(
    guarded(8 * GRAIN + 13),
    Layout((1027,), (2,), 1, 1),
    Layout((37, 67), (70, 1), 3, 1),
    dense(2 * GRAIN + 1),
    dense(4096),
    *(Layout((2,) * rank, tuple(3**dim for dim in range(rank)), 1, 1) for rank in (5, 7)),
    *(guarded(count + step) for count in _POWERS for step in (-1, 0, 1)),
    *(dense(count) for count in (48, 96, 100, 384, 1000, 10_000, 100_003, 2**20 + 7)),
)
"""Where a kernel may begin to block, stream, split or give up on its strides."""
