"""Makes one call on each of many values, with none of the cost of a case for each."""

from __future__ import annotations

from typing import Any

from zerodim.conformance.executor.calling import prepare
from zerodim.conformance.executor.eager import raised
from zerodim.conformance.executor.host import bytes_of, host_storage, view_of
from zerodim.conformance.executor.protocol import Raised
from zerodim.reference.case import Ref, Step, TensorInput


def sweep(call: str, values: Any, rows: TensorInput | None) -> tuple[list[Any], bytes, bytes]:
    """`values` is a list of numbers or a vector. With `rows`, each value goes into its own row.

    Returns each call's result (None for the row itself), and the bytes of `rows` and of `values`.
    """
    source = destination = b""
    if type(values) is TensorInput:
        source = host_storage(values.data)
        values = view_of(source, values).unbind()
    columns = [values]
    if rows:
        destination = host_storage(rows.data)
        columns.insert(0, view_of(destination, rows).unbind())
    function, _ = prepare(Step(call, tuple(map(Ref, range(len(columns))))), columns, "cpu")
    results = []
    for arguments in zip(*columns):
        try:
            result = function(*arguments)
        except Exception as error:
            result = raised(error)
        if type(result) not in (bool, int, float, complex, Raised):
            result = None if result is arguments[0] else type(result).__name__
        results.append(result)
    return results, bytes_of(destination), bytes_of(source)
