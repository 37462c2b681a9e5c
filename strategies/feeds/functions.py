"""Activations, losses and normalisations, as people write them."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from zerodim.reference.case import Argument, Ref, TensorInput
from zerodim.reference.numeric.dtypes import (
    BFLOAT16,
    FLOAT32,
    FLOAT64,
    INT8,
    INT64,
    STANDARD,
    UINT8,
    DType,
)
from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.semantics.layout import Shape
from zerodim.strategies.boundaries import INF, nearest_element
from zerodim.strategies.feed import Builder, choice, feed
from zerodim.strategies.tensors import listed


class Elements(NamedTuple):
    """An operand, whatever the dtype and the input's shape are."""

    numbers: Sequence[float]
    shape_of: Callable[[Shape], Shape] = lambda shape: shape
    dtype: DType | None = None

    def tensor(self, dtype: DType, shape: Shape) -> TensorInput:
        dtype = self.dtype or dtype
        return listed(
            dtype, self.shape_of(shape), [nearest_element(dtype, x) for x in self.numbers]
        )


Given = Argument | Elements


class Function(NamedTuple):
    call: str
    operands: Sequence[Given]
    options: Mapping[str, Sequence[Given]] = {}
    """The first value of each is not its default, and changes the result."""
    shapes: Sequence[Shape] = ((3,), (), (1,), (2, 3))

    def write(
        self, case: Builder, shape: Shape, options: Mapping[str, Given]
    ) -> Callable[[Argument], Ref]:
        """Declares the inputs but the first, and gives what makes the call on that."""

        def given(value: Given) -> Argument:
            if isinstance(value, Elements):
                return case.given(value.tensor(case.dtype, shape))
            return value

        others = list(map(given, self.operands[1:]))
        named = {name: given(value) for name, value in options.items()}
        return lambda input: case.call(self.call, input, *others, **named)

    def input(self, dtype: DType, shape: Shape) -> TensorInput:
        assert type(self.operands[0]) is Elements
        return self.operands[0].tensor(dtype, shape)

    def options_in(self, turn: int) -> dict[str, Given]:
        """None in turn 0, and then the next value of each."""
        rows = self.options.items() if turn else ()
        return {name: values[(turn - 1) % len(values)] for name, values in rows}


def _samples(shape: Shape) -> Shape:
    return (*shape[:1], *shape[2:]) if len(shape) > 1 else ()


def _channels(shape: Shape) -> Shape:
    return shape[1:2] or shape


def _last(shape: Shape) -> Shape:
    return shape[-1:]


_MIXED = (-1.25, 0.25, 2.5, -0.125, 0.875, 3.5, -2, 0.625, 1.125, -0.75, 1.75)
_POSITIVE = (0.75, 2, 0.25, 1.5, 3)
X, Y, Z = (Elements((*_MIXED[shift:], *_MIXED[:shift])) for shift in (0, 3, 7))
_NEAR_Y = Elements([x + 0.25 for x in Y.numbers])
_SHARES, _OTHER_SHARES = Elements((0.25, 0.875, 0.0625, 0.5)), Elements((0.625, 0.125, 1))
_SIGNS = Elements((-1, -1, 1, -1, 1))
_LABELS = Elements((1, 0, 2, 2), _samples, INT64)
_WEIGHTS = Elements(_POSITIVE)
_BY_CHANNEL, _BY_COLUMN = _WEIGHTS._replace(shape_of=_channels), _WEIGHTS._replace(shape_of=_last)
_MEANS = Y._replace(shape_of=_channels)

_NUMBERS = (0.3, 2, 0.1, 1)
_ORDERS = (3, 1, 2, INF, 0.5)
_EPS = {"eps": (0.3, 1e-3, 2)}
_FLAG = (True, False)
_INPLACE = {"inplace": _FLAG}
_REDUCED = {"reduction": ("sum", "none", "mean")}
_MARGIN = {"margin": _NUMBERS, **_REDUCED}
_BY_CLASS = {"weight": (_BY_CHANNEL, None), "ignore_index": (0, -100, 2), **_REDUCED}
_AFFINE = {"weight": (_BY_CHANNEL, None), "bias": (_MEANS, None), **_EPS}
_SLOPES = {"lower": (0.1, 0), "upper": (0.3, 2)}
_LIMITS = {"min_val": (-0.3, 0, -2), "max_val": (2, 0.3)}
_ROWS, _BATCHES = ((2, 3), (3,), (4, 3)), ((1, 2, 2), (2, 4, 2), (2, 2, 1, 2))
_TRIPLES = ((2, 2), (3,), (4, 3))
_MATRICES = ((2, 2), (2, 1), (2, 3))

_WITH_INPLACE = ("relu", "relu6", "selu", "silu", "mish", "hardsigmoid", "hardswish")
_WITH_NOTHING = ("logsigmoid", "sigmoid", "tanh", "softsign", "tanhshrink", "relu_", "selu_")

FUNCTIONS = (
    *(Function(f"F.{name}", [X], _INPLACE) for name in _WITH_INPLACE),
    *(Function(f"F.{name}", [X]) for name in _WITH_NOTHING),
    *(Function(f"F.{name}", [X], {"alpha": _NUMBERS, **_INPLACE}) for name in ("elu", "celu")),
    *(Function(f"F.{name}_", [X], {"alpha": _NUMBERS}) for name in ("elu", "celu")),
    *(Function(f"F.{name}shrink", [X], {"lambd": _NUMBERS[1:]}) for name in ("hard", "soft")),
    Function("F.gelu", [X], {"approximate": ("tanh", "none")}),
    Function("F.softplus", [X], {"beta": _NUMBERS, "threshold": (0.5, 20, 1)}),
    Function("F.leaky_relu", [X], {"negative_slope": _NUMBERS, **_INPLACE}),
    Function("F.leaky_relu_", [X], {"negative_slope": _NUMBERS}),
    Function("F.rrelu", [X], {**_SLOPES, **_INPLACE}),
    Function("F.rrelu_", [X], _SLOPES),
    Function("F.hardtanh", [X], {**_LIMITS, **_INPLACE}),
    Function("F.hardtanh_", [X], _LIMITS),
    Function("F.threshold", [X, 0.3, 2], _INPLACE),
    Function("F.threshold_", [X, 0.3, 2]),
    Function("F.prelu", [X, Elements((0.3,), lambda _: ())]),
    Function("F.glu", [X], {"dim": (0, -1)}, ((2, 2), (4,))),
    *(Function(f"F.{name}", [X, -1]) for name in ("softmin", "log_softmax")),
    Function("F.l1_loss", [X, Y], {"weight": (None, _WEIGHTS), **_REDUCED}),
    Function("F.mse_loss", [X, Y], {"weight": (None, _WEIGHTS), **_REDUCED}),
    Function("F.huber_loss", [X, Y], {"delta": _NUMBERS, "weight": (None, _WEIGHTS), **_REDUCED}),
    Function("F.smooth_l1_loss", [X, Y], {"beta": (2.3, 0.3, 0), **_REDUCED}),
    Function("F.nll_loss", [X, _LABELS], _BY_CLASS, (*_ROWS, (2, 3, 2))),
    Function(
        "F.cross_entropy",
        [X, _LABELS],
        {"label_smoothing": (0.3, 0.1, 0, 1), **_BY_CLASS},
        (*_ROWS, (2, 3, 2)),
    ),
    Function(
        "F.binary_cross_entropy",
        [_SHARES, _OTHER_SHARES],
        {"weight": (_BY_COLUMN, None), **_REDUCED},
    ),
    Function(
        "F.binary_cross_entropy_with_logits",
        [X, _OTHER_SHARES],
        {"weight": (_WEIGHTS, None), "pos_weight": (_BY_COLUMN, None), **_REDUCED},
    ),
    Function(
        "F.kl_div",
        [X, _SHARES],
        {"reduction": ("batchmean", "sum", "none"), "log_target": _FLAG},
    ),
    Function(
        "F.poisson_nll_loss",
        [_SHARES, _WEIGHTS],
        {"log_input": (False, True), "full": _FLAG, **_EPS, **_REDUCED},
    ),
    Function("F.gaussian_nll_loss", [X, Y, _WEIGHTS], {"full": _FLAG, **_EPS, **_REDUCED}),
    Function("F.hinge_embedding_loss", [X, _SIGNS], _MARGIN),
    Function("F.margin_ranking_loss", [X, Y, _SIGNS], _MARGIN),
    Function(
        "F.cosine_embedding_loss",
        [X, Z, _SIGNS._replace(shape_of=_samples)],
        {"margin": (-0.7, 0.1, 0), **_REDUCED},
        _ROWS,
    ),
    Function("F.soft_margin_loss", [X, _SIGNS], {"reduce": (False, None), **_REDUCED}),
    Function(
        "F.multi_margin_loss",
        [X, _LABELS],
        {"p": (2, 1), "weight": (_BY_CHANNEL, None), **_MARGIN},
        _ROWS,
    ),
    Function("F.multilabel_margin_loss", [X, Elements((2, 0, -1), dtype=INT64)], _REDUCED, _ROWS),
    Function(
        "F.multilabel_soft_margin_loss",
        [X, _OTHER_SHARES],
        {"weight": (_BY_COLUMN, None), **_REDUCED},
        _ROWS,
    ),
    Function(
        "F.triplet_margin_loss",
        [X, Y, _NEAR_Y],
        {"p": _ORDERS, "swap": _FLAG, **_EPS, **_MARGIN},
        _TRIPLES,
    ),
    Function(
        "F.triplet_margin_with_distance_loss", [X, Y, _NEAR_Y], {"swap": _FLAG, **_MARGIN}, _TRIPLES
    ),
    Function(
        "F.ctc_loss",
        [X, Elements((1, 2), lambda _: (1, 2), INT64), (3,), (2,)],
        {"blank": (3, 0), **_REDUCED},
        ((3, 1, 4),),
    ),
    Function(
        "F.batch_norm",
        [X, _MEANS, _BY_CHANNEL],
        {"training": _FLAG, "momentum": (0.3, 1, 0), **_AFFINE},
        _BATCHES,
    ),
    Function(
        "F.instance_norm",
        [X, _MEANS, _BY_CHANNEL],
        {"use_input_stats": _FLAG, "momentum": (0.3, 1, 0), **_AFFINE},
        _BATCHES,
    ),
    Function("F.group_norm", [X, 2], _AFFINE, _BATCHES),
    Function("F.layer_norm", [X, (3,)], _AFFINE, ((3,), (2, 3))),
    Function("F.rms_norm", [X, (3,)], {"weight": (_BY_COLUMN, None), **_EPS}, ((3,), (2, 3))),
    Function(
        "F.local_response_norm",
        [X, 2],
        {"alpha": _NUMBERS, "beta": (0.3, 2), "k": (0.7, 2)},
        _BATCHES,
    ),
    Function(
        "F.normalize", [X], {"p": _ORDERS, "dim": (0, -1), "eps": (3.3, 0.1)}, ((2, 3), (2, 1))
    ),
    Function("F.cosine_similarity", [X, Y], {"dim": (0, -1), "eps": (3.3, 0.1)}, _MATRICES),
    Function("F.pairwise_distance", [X, Y], {"p": _ORDERS, "keepdim": _FLAG, **_EPS}, _MATRICES),
    Function("F.pdist", [X], {"p": _ORDERS}, _MATRICES),
    Function("torch.cdist", [X, Y], {"p": _ORDERS}, _MATRICES),
    *(
        Function(
            call,
            [X],
            {"p": (*_ORDERS, "fro"), "dim": (-1, None), "keepdim": _FLAG},
            ((2, 2), (), (1,)),
        )
        for call in ("torch.norm", ".norm()")
    ),
)


def _in_turn(function: Function, case: Builder, turn: int) -> None:
    _call(function, case, function.shapes[0], function.options_in(turn))


def _crossed(function: Function, case: Builder, shape: Shape, *values: Given) -> None:
    _call(function, case, shape, dict(zip(function.options, values, strict=True)))


def _call(function: Function, case: Builder, shape: Shape, options: Mapping[str, Given]) -> None:
    input = case.given(function.input(case.dtype, shape))
    function.write(case, shape, options)(input)


for _function in FUNCTIONS:
    _form = SNAPSHOT.forms[_function.call]
    _op = _form.op.name
    _turns = range(1 + min(max(map(len, _function.options.values()), default=0), 2))
    feed(_op, dtypes=[FLOAT32], weight=0.2, turn=choice(*_turns))(partial(_in_turn, _function))
    feed(
        _op,
        dtypes=[FLOAT64, BFLOAT16] if _form.op.handwritten else [FLOAT64],
        required=STANDARD,
        weight=0.03,
        whole="",
        shape=choice(*_function.shapes),
        **{f"its_{name}": choice(*values) for name, values in _function.options.items()},
    )(partial(_crossed, _function))


@feed("batch_norm", dtypes=[FLOAT32], weight=0.03)
def of_one_value(case: Builder) -> None:
    case.call("F.batch_norm", case.given(X.tensor(case.dtype, (1, 2))), None, None, training=True)


@feed("softsign", dtypes=[INT8, UINT8], weight=0.03)
def at_the_ends(case: Builder) -> None:
    ends = case.dtype.lowest, 3, case.dtype.highest
    case.call("F.softsign", case.given(listed(case.dtype, (3,), ends)))
