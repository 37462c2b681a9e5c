"""torch.compile with its default backend."""

from __future__ import annotations

from unittest import mock

from zerodim.conformance.executor.protocol import NotRun, Raised
from zerodim.conformance.executor.series import Series
from zerodim.conformance.targets.budgets import Budget
from zerodim.conformance.targets.compiler import Compiler, Stopped, cause_of, leave_cached_graphs
from zerodim.conformance.targets.target import ReproStyle, quoted


def probe_processor() -> None:
    """Each fresh process would spend seconds on trial builds, whose outcomes Inductor keeps."""
    from torch._inductor.cpu_vec_isa import valid_vec_isa_list

    valid_vec_isa_list()
    # The choice among them depends on settings, which a user's import may yet change.
    valid_vec_isa_list.cache_clear()


class Inductor(Compiler):
    name = "inductor"
    summary = "torch.compile with its default backend. inductor@cuda runs it on a device."
    source = 'torch.compile({}, backend="inductor", fullgraph=True)'
    preloads = (
        *("torch._dynamo", "torch._inductor.compile_fx", "torch._inductor.codegen.cpp"),
        f"{__name__}:{probe_processor.__name__}",
    )
    stages = ("dynamo", "aot_eager", "decompositions")
    is_pytorchs = True
    shrinks_new = 4

    def budget(self, profile: str) -> Budget:
        """Each further graph costs a run of the C++ compiler."""
        return super().budget(profile)._replace(thinning=4 if profile == "smoke" else 1)

    def _parts(self, graph: list[Series]) -> list[list[Series]]:
        """Most errors come before the C++ compiler, which each sound part would have to run."""
        suspects = graph
        while suspects[1:]:
            first, second = suspects[: len(suspects) // 2], suspects[len(suspects) // 2 :]
            suspects = second if self._generates_code(first) else first
        if self._generates_code(suspects):
            return super()._parts(graph)
        return [suspects, [series for series in graph if series is not suspects[0]]]

    def _generates_code(self, graph: list[Series]) -> bool:
        from torch._inductor.codecache import PyCodeCache

        first_calls = [series._replace(calls=series.calls[:1], judged={0: 0}) for series in graph]
        try:
            with mock.patch.object(PyCodeCache, "load_by_key_path", side_effect=Stopped):
                seen = self._together(first_calls)[0]
        except Exception as error:
            return cause_of(error).type == Stopped.__name__
        if isinstance(seen, NotRun):
            return False
        return type(seen[0].result) is not Raised or seen[0].result.type == Stopped.__name__

    def repro_style(self) -> ReproStyle:
        style = super().repro_style()
        own_graphs = [*quoted(leave_cached_graphs), "leave_cached_graphs()"]
        return style._replace(setup=[*style.setup, *own_graphs])
