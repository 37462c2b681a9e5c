"""The words that a user must know. The HTML report and docs/reports.md define them."""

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
