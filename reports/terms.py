"""The words that a user must know. The HTML report and docs/reports.md define them."""

from zerodim.reports.results import Basis, Outcome

TERMS = {
    "Case": "A few PyTorch calls with their inputs.",
    "Target": "Where cases run: a device, a compiler, a transform or a kind of tensor.",
    "Rule": "What a call must do, with the source that says so.",
    "Reference": "The part of zerodim that applies the rules, without PyTorch.",
    "Finding": "The cases that fail alike on one target, shown by the smallest.",
    "Condition": "What a case needs in order to fail so.",
    "Defect": "One cause of wrong answers. It has one or more findings, on any target and release.",
    "New": "Wrong, and neither known nor baselined. It fails the run.",
    "Known": "PyTorch is wrong, by a defect that zerodim lists. It fails only under --strict.",
    "Baselined": "Wrong, and accepted for now in your baseline file.",
}

COUNT_MEANINGS: dict[str, str] = {
    Basis.VALUE: "The call returned what the reference computes.",
    Basis.METADATA: "The dtype, shape and strides were right, on a target that has no values.",
    Basis.REFUSAL: "The call raised, and a rule says that it must or may.",
    Basis.AGREEMENT: "No right value is known. The call gave what plainer calls of the same "
    "operator give, and they may all be wrong.",
    Basis.REFUSED_ALIKE: "The call raised, as its plainer calls do or may. No rule says that it "
    "should.",
    Outcome.UNSPECIFIED: "The rules allow any value there.",
    Outcome.UNSUPPORTED: "The target lacks the call or the dtype, as it may. It neither passes nor "
    "fails.",
    Outcome.NOT_RUN: "The target or the reference could not take the case, or the target fell "
    "back. The report says why.",
}
