"""`make cuda-faults`: a wrong value planted in CUDA's dispatch must turn `smoke` red.

The arguments go to each `zerodim run`, and name the interpreter under test.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

ON_CUDA = "_on_cuda"

FOR_CUDA = {
    "complex_memset_looks_at_the_real_part": "fill_",
    "long_fill_takes_negative_zero_for_memset": "fill_",
    "fill_skips_the_vector_tail": "fill_",
    "masked_fill_double_through_float": "masked_fill_",
    "index_fill_narrows_imaginary_part": "index_fill_",
    "scatter_int32_through_float": "scatter_",
    "tail_of_add_ignores_alpha": "add",
    "mul_ignores_the_offset_of_a_zero_dim": "mul",
    "zero_dim_expm1_subtracts_one_from_exp": "expm1",
    "gelu_of_one_element_is_never_approximate": "gelu",
    "hypot_with_a_scalar_squares_it_first": "hypot",
    "zero_dim_var_is_nan_whatever_the_correction": "var",
}
"""Faults that give wrong values, each with the operation to run."""


def run(name, ops, arguments):
    """The exit status of `smoke`, and the symptoms of its new findings."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "zerodim.conformance", "run", "--target", "cuda"]
        command += ["--import", f"faults.planted.{name}{ON_CUDA}", "--op", ",".join(ops)]
        done = subprocess.run([*command, "--out", folder, *arguments], capture_output=True)
        if done.returncode == 2:
            sys.exit(done.stderr.decode())
        findings = json.loads(Path(folder, "results.json").read_bytes())["findings"]
    return done.returncode, {each["kind"] for each in findings if each["status"] == "new"}


def main(arguments):
    status, _ = run("control", dict.fromkeys(FOR_CUDA.values()), arguments)
    print(f"control: {'green' if status == 0 else f'EXIT STATUS {status}'}", flush=True)
    caught = 0
    for name, op in FOR_CUDA.items():
        own, symptoms = run(name, [op], arguments)
        is_caught = own == 1 and not symptoms.isdisjoint({"wrong-value", "rounding"})
        caught += is_caught
        print(f"{name}: {'caught' if is_caught else 'MISSED'}", flush=True)
    print(f"Of {len(FOR_CUDA)} faults in CUDA's dispatch, smoke catches {caught}.")
    return int(status != 0 or caught < len(FOR_CUDA))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
