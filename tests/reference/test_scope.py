"""Every number that an operator takes has an oracle, or a stated reason why not."""

from zerodim.reference.operators.catalogue import SNAPSHOT
from zerodim.reference.operators.scope import (
    OUT_OF_SCOPE,
    WITHOUT_EFFECT,
    why_out_of_scope,
    without_oracle,
)
from zerodim.reference.operators.tags import Tag
from zerodim.reference.signature import NUMBER_KINDS


def test_every_operator_with_a_number_has_a_model_a_formula_or_a_reason():
    assert [name for name in without_oracle(SNAPSHOT) if not why_out_of_scope(name)] == []


def test_every_lawful_pointwise_operator_has_a_formula():
    pointwise = [op for op in SNAPSHOT.ops.values() if op.is_lawful and Tag.POINTWISE in op.tags]
    assert len(pointwise) > 150
    assert [op.name for op in pointwise if Tag.FORMULA not in op.tags] == []


def test_each_reason_is_needed():
    assert set(map(why_out_of_scope, without_oracle(SNAPSHOT))) >= OUT_OF_SCOPE.keys()


def test_each_number_without_effect_exists():
    for name, parameter in WITHOUT_EFFECT:
        owns = (own.by_name.get(parameter) for own in SNAPSHOT.operators[name].overloads)
        assert any(own and own.takes & NUMBER_KINDS for own in owns), (name, parameter)
