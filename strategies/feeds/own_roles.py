"""The arguments of operators whose parameters' names do not tell their roles."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from zerodim.reference.case import TARGET, Argument, ListOf, Symbol
from zerodim.reference.numeric.dtypes import FLOAT32, INT32, INT64, UINT8, DType
from zerodim.reference.semantics.layout import Shape
from zerodim.reference.signature import Takes
from zerodim.strategies.boundaries import all_held
from zerodim.strategies.tensors import listed


class Place(NamedTuple):
    """Where an argument goes. The shape and the dtype are those of the input."""

    shape: Shape
    dtype: DType
    takes: frozenset[Takes]


Maker = Callable[[Place], Argument]
Roles = Mapping[str, Sequence[Argument | Maker]]
"""By parameter, its values, the most telling first. None leaves out one that has a default."""

_SIGNED = (0.75, -1.5, 2, 0.25, -0.4, 3, 1.25)
_POSITIVE = (1.5, 0.5, 3.75, 2, 0.8)
_GRADED = (0.35, -0.2, 0.05, 0.1, -1.2, 0.9, 3, -2.5, 0.6, -0.6, 0, 0, -1.9, 0.4)
"""Pairs whose norms lie on each side of a limit, and of its square and its root."""


def _tensor(
    numbers: Sequence[float],
    shape: Callable[[Shape], Shape] = lambda own: own,
    dtype: DType | None = None,
) -> Maker:
    def make(place: Place) -> Argument:
        own = dtype or place.dtype
        return listed(own, shape(place.shape), all_held(own, numbers) or [1])

    return make


def _vector(*numbers: float, dtype: DType | None = None) -> Maker:
    return _tensor(numbers, lambda _: (len(numbers),), dtype)


def _either(*numbers: float, dtype: DType | None = None) -> list[Maker]:
    """Numbers, or zero-dim tensors for an overload that takes those."""

    def maker(number: float) -> Maker:
        tensor = _tensor([number], lambda _: (), dtype)
        return lambda place: tensor(place) if Takes.TENSOR in place.takes else number

    return list(map(maker, numbers))


def _several(*numbers: float) -> Maker:
    """A vector for an overload that takes one, and else the first number."""
    return lambda place: _vector(*numbers)(place) if Takes.TENSOR in place.takes else numbers[0]


def _by_channel(numbers: Sequence[float], dtype: DType | None = None) -> Maker:
    return _tensor(numbers, lambda shape: shape[1:2], dtype)


def _bins(count: int) -> Maker:
    def make(place: Place) -> Argument:
        edges = _vector(*(0.75 * at - 1 for at in range(count + 1)))(place)
        if place.takes & {Takes.TENSOR, Takes.TENSORS}:
            return edges if Takes.TENSOR in place.takes else ListOf((edges,) * place.shape[-1])
        return ListOf((count,) * place.shape[-1]) if Takes.INTS in place.takes else count

    return make


def _all_rows_but_the_last(place: Place) -> Argument:
    """The first comes twice."""
    return _vector(*range(place.shape[0] - 1), 0, dtype=INT64)(place)


def _by_sample(*lengths: int) -> Maker:
    """Of a sequence in each sample, and no longer than the input. Without a batch, zero-dim."""

    def make(place: Place) -> Argument:
        own = [min(length, place.shape[0]) for length in lengths][: math.prod(place.shape[1:-1])]
        is_tensor = Takes.TENSOR in place.takes
        return listed(INT64, place.shape[1:-1], own) if is_tensor else ListOf(tuple(own))

    return make


def _ranges(*ends: float) -> Maker:
    return lambda place: ListOf(ends * place.shape[-1])


_GRADIENT = ("grad", "grad_out", "grad_output")
"""Its name varies with the operator and the release."""
_DISTANCES = (1.5, 0.5, 0, 3.75, 2)
_BY_PAIRS = [_tensor(_DISTANCES, lambda shape: (math.comb(shape[0], 2),))]
_BY_ROWS = [_tensor(_DISTANCES, lambda shape: (*shape[:-1], shape[-2]))]
_BY_SEGMENT = [_tensor(_SIGNED, lambda shape: (3, *shape[1:]))]
_SLOPES = [_vector(slope) for slope in (0.3, -1.7, 0, 2)]
_TOLERANCES = _either(0.3, 0.001, 2.0, 0.0)
_NO_OPTION = (None,)
_SCALED = {"quant_min": (-3, 0), "quant_max": (4, 255), "axis": (1,)}
_UNSAVED = (_tensor([0], lambda _: (0,)), None)
"""In evaluation, the CPU's forward operator saves empty statistics."""
_MASKS = [ListOf(tuple(map(bool, own))) for own in ((1, 1, 1), (1, 0, 0), (0, 1, 0), (0, 0, 1))]

_ROLES: Mapping[str, Roles] = {
    "^allclose": {
        "self": [_tensor((1, 2, -3, 0))],
        "other": [_tensor((1.75, 2.25, -2.5, 0)), _tensor((1, 2.25, -3, 0))],
        "atol": (0.3, 0.1, 0, 1, None),
        "rtol": (0.1, 0.3, 0, 1, None),
    },
    "_addmm_activation": {"mat2": [_tensor(_SIGNED, lambda shape: (shape[1], shape[1]))]},
    "_cdist_backward": {
        **dict.fromkeys(_GRADIENT, (_tensor(_SIGNED, lambda shape: (*shape[:-1], shape[-2])),)),
        "cdist": _BY_ROWS,
    },
    "_pdist_backward": {
        **dict.fromkeys(
            _GRADIENT, (_tensor(_SIGNED[1:], lambda shape: (math.comb(shape[0], 2),)),)
        ),
        "pdist": _BY_PAIRS,
    },
    "^cov": {
        "correction": (2, 0, None),
        "fweights": (_tensor((2, 1, 3), lambda shape: shape[-1:], INT64), None),
        "aweights": (_tensor(_POSITIVE, lambda shape: shape[-1:]), None),
    },
    "trap": {
        "x": [
            _tensor(_SIGNED),
            _tensor(_SIGNED, lambda shape: shape[-1:]),
            _tensor(_SIGNED, dtype=FLOAT32),
        ]
    },
    "^ctc_loss": {
        "targets": [
            _tensor(labels, lambda shape: (*shape[1:-1], 2), INT64) for labels in ((1, 2, 2), (2,))
        ],
        "input_lengths": (_by_sample(4, 3), _by_sample(2, 4)),
        "target_lengths": (_by_sample(2, 1), _by_sample(2, 0)),
        "blank": (3, 0),
    },
    "_dirichlet_grad": {
        "x": [_tensor((0.3, 0.5, 0.125, 0.7, 0.4))],
        "alpha": [_tensor((0.7, 2, 1.5, 7, 30))],
        "total": [_tensor((2.5, 3, 9, 10, 70))],
    },
    "_standard_gamma_grad": {
        "self": [_tensor((0.3, 2, 1.5, 7, 30))],
        "output": [_tensor((0.125, 3, 0.5, 9, 27))],
    },
    "fake_quantize.*per_tensor(?!.*backward)": _SCALED
    | {
        "scale": _either(0.3, 0.1, 2.0, 0.25, dtype=FLOAT32),
        "zero_point": _either(1, 0, 3, dtype=INT32),
        "fake_quant_enabled": [_vector(1, dtype=INT64)],
    },
    "learnable_per_tensor": _SCALED
    | {"scale": [_vector(0.3), _vector(2)], "zero_point": [_vector(1), _vector(0)]},
    "fake_quantize_per_channel": _SCALED
    | {
        "scale": [_by_channel((0.3, 2, 0.25), FLOAT32)],
        "zero_point": [_by_channel((1, 0, 3), INT32)],
    },
    "learnable_per_channel": _SCALED
    | {"scale": [_by_channel((0.3, 2, 0.25))], "zero_point": [_by_channel((1, 0, 3))]},
    "moving_avg": _SCALED
    | {
        "observer_on": [_vector(1, dtype=INT64)],
        "fake_quant_on": [_vector(0, dtype=INT64), _vector(1, dtype=INT64)],
        "running_min": [_vector(-0.75, dtype=FLOAT32)],
        "running_max": [_vector(1.5, dtype=FLOAT32)],
        "scale": [_vector(1, dtype=FLOAT32)],
        "zero_point": [_vector(0, dtype=INT32)],
        "averaging_const": (0.3, 0.01, 1, 0),
        "ch_axis": (0,),
        "per_row_fake_quant": (False,),
    },
    "^histogram$": {
        "bins": (_bins(4), _bins(1), _bins(7)),
        "range": (ListOf((-0.3, 2.0)), None, ListOf((0.1, 0.3)), ListOf((-2.0, 2.0))),
        "weight": (None, _tensor(_POSITIVE)),
    },
    "histogramdd": {
        "bins": (_bins(3), _bins(1)),
        "range": (_ranges(-0.3, 2.0), None, _ranges(-2.0, 2.0)),
        "weight": (None, _tensor(_POSITIVE, lambda shape: shape[:-1])),
    },
    "linalg_matrix_norm|linalg_cond": {
        "ord": (1, 2, -2, math.inf, -1, -math.inf),
        "p": (1, 2, -2, math.inf, -1, -math.inf, None),
        "dim": (None, ListOf((-1, 0))),
    },
    "matrix_rank|pinv": {
        "self": [_tensor((4, 0.5, -0.25, 0.5, 1, 0.125, -0.25, 0.125, 0.25))],
        **dict.fromkeys(("atol", "rcond", "tol"), _TOLERANCES),
        "rtol": (*_either(0.1, 0.001, 0.3), None),
    },
    "segment_reduce": {
        "data": [_tensor((0.5, 0, -1.25, 2, 3, 0.75, -2))],
        "grad": _BY_SEGMENT,
        "output": _BY_SEGMENT,
        "reduce": ("prod", "sum", "max", "min", "mean"),
        "lengths": [_vector(3, 0, 2, dtype=INT64)],
        **dict.fromkeys(("indices", "offsets", "axis", "unsafe"), _NO_OPTION),
    },
    "renorm": {
        "self": [_tensor(_GRADED)],
        "indices": [_all_rows_but_the_last, _vector(0, dtype=INT64)],
    },
    "_pad_enum": {"pad": (ListOf((1, 2)), ListOf((2, 0))), "mode": (3,)},
    "_pad_packed_sequence": {
        "batch_sizes": [_vector(3, 1, 1, dtype=INT64)],
        "total_length": (4, 3),
    },
    "_window|fftfreq": {
        **dict.fromkeys(("window_length", "n"), (5, 2, 1, 8, 0, 37)),
        "dtype": (lambda place: Symbol(place.dtype.name),),
        "device": (TARGET,),
        "pin_memory": _NO_OPTION,
    },
    "batch_norm.*backward": {
        **dict.fromkeys(("train", "update"), (False,)),
        **dict.fromkeys(("save_mean", "save_invstd", "save_var", "save_var_transform"), _UNSAVED),
        **dict.fromkeys(_GRADIENT, (_tensor(_SIGNED),)),
        **dict.fromkeys(("reserve", "reservedSpace"), (_tensor([0], lambda _: (0,), UINT8),)),
        "impl_index": (0,),
        "output_mask": _MASKS,
    },
    "batch_norm_elemt": {"mean": [_by_channel(_SIGNED)], "invstd": [_by_channel(_POSITIVE)]},
    "batch_norm_gather_stats": {
        "mean": [_tensor(_SIGNED, lambda shape: (2, shape[1]))],
        "invstd": [_tensor((0.5, 1.25, 0.8), lambda shape: (2, shape[1]))],
        "count": (3,),
        "counts": [_vector(3, 5)],
    },
    "_masked_scale": {"mask": [_tensor((1, 0, 1), dtype=UINT8)]},
    "^glu$": {"dim": (-1, 0, None)},
    "^glu_backward": {
        "grad_output": [_tensor(_SIGNED, lambda shape: (*shape[:-1], shape[-1] // 2))],
        "dim": (-1,),
    },
    "^prelu": {"weight": [*_SLOPES, _tensor(_SIGNED, lambda own: own[1:2])]},
    "_prelu_kernel_backward": {
        "grad_output": [_tensor(_POSITIVE)],
        "weight": [*_SLOPES, _tensor(_SIGNED, lambda own: own[-1:])],
    },
    "multilabel_margin": {
        "target": [_tensor((2, 0, -1, 1, -1, 0), dtype=INT64)],
        "is_target": [_tensor((1, 0, 1, 0, 1, 0))],
    },
    "quantile": {"q": (*_either(0.3, 0.5, 0.77, 0.0, 1.0), _several(0.75, 0, 0.3))},
    "nanquantile": {
        "self": [_tensor((0.75, math.nan, -1.5, 2, 0.25, math.nan, 3)), _tensor(_SIGNED)]
    },
    "logcumsumexp": {"dim": (-1, 0)},
    "rrelu_with_noise_backward": {"grad_output": [_tensor(_SIGNED)], "training": (False, True)},
}
"""By a pattern of the operator's name. Where several match, the later ones count."""


def roles_of(name: str) -> Roles:
    matching = (roles for pattern, roles in _ROLES.items() if re.search(pattern, name))
    return {parameter: values for roles in matching for parameter, values in roles.items()}
