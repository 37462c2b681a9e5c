"""What threads do together: the grid, shuffles, votes, barriers and atomics."""

import itertools
import struct

import pytest

from cuda_runtime.tests.driver import LaunchError, low
from cuda_runtime.tests.floats import F32

LANES = [(100 + lane,) for lane in range(32)]


def test_each_thread_of_a_grid_runs_once_and_knows_its_place(gpu):
    names = [f"%{name}.{axis}" for name in ("ctaid", "tid", "nctaid", "ntid") for axis in "zyx"]
    stores = [f"mov.u32 value, {name}; st.u8 [to+{at}], value;" for at, name in enumerate(names)]
    kernel = gpu.load(f"""
        .global .u32 count;
        .entry kernel(.param .u64 out) {{
          .reg .b32 value; .reg .b64 to;
          ld.param.u64 to, [out];
          atom.global.add.u32 value, [count], 1;
          mad.wide.u32 to, value, 12, to;
          {" ".join(stores)}
        }}""")
    out = gpu.allocate(12 * 720)
    assert gpu.launch(kernel, out, blocks=(2, 3, 4), threads=(5, 3, 2)) == 0
    extents = (4, 3, 2, 2, 3, 5)
    expected = [(*place, *extents) for place in itertools.product(*map(range, extents))]
    assert sorted(struct.iter_unpack("12B", gpu.download(out, 12 * 720))) == expected


def test_a_lane_knows_the_lanes_below_it(gpu):
    results = gpu.pairs("mov.u32 d, %laneid; mov.u32 f, %lanemask_lt;", LANES * 2, 32, threads=64)
    assert results == [(lane, 2**lane - 1) for lane in range(32)] * 2


@pytest.mark.parametrize("width", [32, 8])
@pytest.mark.parametrize("way", ["up", "down", "bfly", "idx"])
def test_a_shuffle_stays_within_its_segment(gpu, way, width):
    clamp = (32 - width) << 8 | (0 if way == "up" else 31)
    body = f"shfl.sync.{way}.b32 a|p, a, 3, {clamp}, -1; mov.b32 d, a; selp.b32 f, 1, 0, p;"
    expected = []
    for lane in range(32):
        first = lane - lane % width
        source = {"up": lane - 3, "down": lane + 3, "bfly": lane ^ 3, "idx": first + 3}[way]
        expected.append((100 + source, 1) if first <= source < first + width else (100 + lane, 0))
    assert gpu.pairs(body, LANES, 32, threads=32) == expected


@pytest.mark.parametrize(
    "mode, expected", [("all", [0, 0, 1]), ("any", [0, 1, 1]), ("uni", [1, 0, 1])]
)
def test_a_vote_is_of_one_warp(gpu, mode, expected):
    rows = [(0,)] * 32 + [(lane % 2,) for lane in range(32)] + [(1,)] * 32
    body = f"""setp.ne.u32 p, a, 0; vote.sync.{mode}.pred q, p, -1; selp.b32 d, 1, 0, q;
               vote.sync.ballot.b32 f, !p, -1;"""
    by_warp = zip(expected, [0xFFFF_FFFF, 0x5555_5555, 0], strict=True)
    assert gpu.pairs(body, rows, 32, threads=96) == [each for each in by_warp for _ in range(32)]


def test_the_halves_of_a_warp_reduce_apart_under_their_own_masks(gpu):
    rows = [(lane - 20, 0xFFFF if lane < 16 else 0xFFFF_0000) for lane in range(32)]
    body = "redux.sync.add.s32 d, a, b; redux.sync.min.s32 f, a, b;"
    halves = [range(-20, -4), range(-4, 12)]
    expected = [(low(sum(half), 32), low(min(half), 32)) for half in halves for _ in half]
    assert gpu.pairs(body, rows, 32, threads=32) == expected


def test_nobody_waits_for_a_thread_that_has_exited(gpu):
    body = "setp.ge.u32 p, thread, 5; @p exit; bar.sync 0; activemask.b32 d; bar.warp.sync -1;"
    assert gpu.run(body, LANES * 2, 32, threads=64) == [0b11111] * 5 + [0] * 59


@pytest.mark.parametrize("tile", [".shared .align 4 .b8 tile[256];", ".extern .shared .b8 tile[];"])
def test_a_barrier_orders_shared_memory_and_keeps_each_threads_registers(gpu, tile):
    body = """mov.u32 %r0, %tid.x; mov.u32 %r1, tile;
              mad.lo.u32 %r2, %r0, 4, %r1; st.shared.u32 [%r2], a;
              bar.sync 0;
              mad.lo.s32 %r2, %r0, -4, %r1; ld.shared.u32 d, [%r2+252]; mov.u32 f, a;"""
    results = gpu.pairs(gpu.compile(body, tile), [(n,) for n in range(128)], 32, threads=64)
    assert results == [(n ^ 63, n) for n in range(128)]


def test_a_barrier_reduces_over_the_block(gpu):
    body = """setp.lt.u32 p, thread, 40; bar.red.popc.u32 d, 0, p;
              bar.red.and.pred q, 0, p; @q add.u32 f, f, 1;
              bar.red.or.pred q, 0, p; @q add.u32 f, f, 2;"""
    assert gpu.pairs(body, LANES * 2, 32, threads=64) == [(40, 2)] * 64


def test_a_deadlock_within_a_warp_is_not_run(gpu):
    with pytest.raises(LaunchError):
        gpu.run("setp.eq.u32 p, thread, 0; @p bar.sync 0; bar.warp.sync -1;", LANES, threads=32)
    assert b"deadlock" in gpu.skipped.value


@pytest.mark.parametrize(
    "operation, old, operands, new",
    [
        ("add.u32", 0xFFFF_FFFF, [2], 1),
        ("and.b32", 0b1100, [0b1010], 0b1000),
        ("or.b32", 0b1100, [0b1010], 0b1110),
        ("xor.b32", 0b1100, [0b1010], 0b0110),
        ("exch.b32", 1, [2], 2),
        ("min.s32", 1, [-1], 0xFFFF_FFFF),
        ("min.u32", 1, [-1], 1),
        ("max.s32", 1, [-1], 1),
        ("inc.u32", 4, [5], 5),
        ("inc.u32", 5, [5], 0),
        ("dec.u32", 5, [5], 4),
        ("dec.u32", 0, [5], 5),
        ("dec.u32", 6, [5], 5),
        ("cas.b32", 0xFFFF_FFFF, [-1, 9], 9),
        ("cas.b32", 5, [6, 9], 5),
        ("add.f32", F32.raw(1.5), [F32.raw(2.0)], F32.raw(3.5)),
        ("add.noftz.f16x2", 0x3C00_0001, [0x3C00_0001], 0x4000_0002),
    ],
)
def test_an_atomic_gives_the_old_value_and_leaves_its_neighbour(gpu, operation, old, operands, new):
    body = f"atom.global.{operation} d, [row], {', '.join('bc'[: len(operands)])}; ld.u64 f, [row];"
    [(given, stored)] = gpu.pairs(body, [(7 << 32 | old, *operands)])
    assert (low(given, 32), stored) == (old, 7 << 32 | new)


def test_an_atomic_sum_flushes_subnormals_in_global_memory_and_not_in_shared(gpu):
    body = """red.global.add.f32 [row], b; ld.u32 d, [row];
              red.shared.add.f32 [cell], b; ld.shared.u32 f, [cell];"""
    assert gpu.pairs(gpu.compile(body, ".shared .b32 cell;"), [(0, 5)], 32) == [(0, 5)]
