"""Faults planted in PyTorch's kernels, to measure what zerodim catches. See docs/detection.md."""
