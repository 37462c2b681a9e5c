"""The machines on which the judge evaluates the reference. Tests hold them to the plain one."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import starmap

from zerodim.conformance.known.registry import DEVIATIONS, Twin
from zerodim.reference.case import Case
from zerodim.reference.editions import Edition
from zerodim.reference.interpreter import evaluate, start
from zerodim.reference.machine import Machine
from zerodim.reference.numeric.dtypes import DType
from zerodim.reference.operators.catalogue import SNAPSHOT, Catalogue
from zerodim.reference.rules import Implemented, Latitude, Returned, Rule
from zerodim.reference.tensor import NOTHING


class Quick(Machine):
    """Computes each distinct row of elements once. Equal elements are mostly the same object."""

    def each(self, function: Callable[..., Returned], *columns: Sequence[object]) -> list[Returned]:
        if len(columns[0]) < 4:
            return list(map(function, *columns))
        if len(columns) == 1:
            keys: list[object] = list(map(id, columns[0]))
            elements = dict(zip(keys, columns[0], strict=True))
            answers = dict(zip(elements, map(function, elements.values()), strict=True))
        else:
            keys = list(zip(*[map(id, column) for column in columns], strict=True))
            rows = dict(zip(keys, zip(*columns, strict=True), strict=True))
            answers = dict(zip(rows, starmap(function, rows.values()), strict=True))
        return list(map(answers.__getitem__, keys))


class Derailed(Exception):
    """A twin has given what the steps after it cannot take."""


class SearchMachine(Quick):
    """Takes the chosen latitudes and twins, and notes the others and what each rule decided."""

    def __init__(self, edition: Edition, device: str, default_dtype: DType) -> None:
        super().__init__(edition, device, default_dtype)
        self.twins: Mapping[Rule, Sequence[Twin]] = NOTHING
        self.chosen: Collection[str] = ()
        """The latitudes to take and the deviations whose twins to swap in."""
        self.offered: set[str] = set()
        """Those that could have been chosen, so that the judge knows what else to try."""
        self.decisions: list[tuple[Rule, tuple[object, ...], object]] = []
        self.has_later_steps = False
        self.derailed = False
        """Whether a twin has given a result of another type, which later steps cannot take."""

    @property
    def deviations(self) -> tuple[str, ...]:
        return tuple(name for name in self.chosen if name in DEVIATIONS)

    def chooses(self, latitude: Latitude) -> bool:
        self.offered.add(latitude.id)
        return latitude.id in self.chosen

    def intercept(
        self, rule: Implemented[..., object], args: tuple[object, ...], kwargs: dict[str, object]
    ) -> object:
        function = rule.right
        for twin in self.twins.get(rule, ()):
            if twin.applies(*args, **kwargs):
                if twin.deviation.id in self.chosen:
                    function = twin.function
                    self.derailed |= twin.deviation.ends_the_case
                    if self.derailed and self.has_later_steps:
                        raise Derailed
                    break
                self.offered.add(twin.deviation.id)
        result = function(*args, **kwargs)
        self.decisions.append((rule, args[1:], result))
        return result


def evaluated(
    case: Case, edition: Edition, device: str = "cpu", catalogue: Catalogue = SNAPSHOT
) -> Quick:
    return evaluate(start(Quick, case, edition, device, catalogue=catalogue), case.steps)
