"""Branches, calls, names and memory."""

import pytest

from cuda_runtime.tests.driver import LaunchError, low

FACTORIAL = """
.func (.param .b64 result) factorial(.param .b64 n);
.func (.param .b64 result) factorial(.param .b64 n)
{
  .local .align 8 .b8 depot[8];
  .reg .b64 %r<3>;
  .reg .pred %p<2>;
  ld.param.u64 %r0, [n];
  st.local.u64 [depot], %r0;
  mov.u64 %r1, 1;
  setp.eq.u64 %p1, %r0, 0;
  @%p1 bra DONE;
  sub.u64 %r0, %r0, 1;
  { // callseq 0
    .param .b64 param0;
    .param .b64 retval0;
    st.param.b64 [param0+0], %r0;
    call.uni (retval0),
    factorial,
    (
    param0
    );
    ld.param.b64 %r1, [retval0+0];
  }
  ld.local.u64 %r2, [depot];
  mul.lo.u64 %r1, %r1, %r2;
DONE:
  st.param.b64 [result], %r1;
  ret;
}
"""
CALL = """.param .b64 in; .param .b64 out; st.param.b64 [in], a; mov.u64 %r1, 77;
          call (out), factorial, (in); ld.param.b64 d, [out]; mov.u64 f, %r1;"""


def test_each_call_has_its_own_registers_and_local_memory(gpu):
    kernel = gpu.compile(CALL, FACTORIAL)
    assert gpu.pairs(kernel, [(0,), (5,), (10,)], threads=3) == [(1, 77), (120, 77), (3628800, 77)]


def test_endless_recursion_runs_out_of_stack_and_spares_the_host(gpu):
    with pytest.raises(LaunchError):
        gpu.run(gpu.compile(CALL, FACTORIAL), [(-1,)])
    assert b"stack" in gpu.skipped.value


def test_a_loop_and_a_negated_guard(gpu):
    body = "AGAIN: add.u32 d, d, a; sub.u32 a, a, 1; setp.eq.u32 p, a, 0; @!p bra AGAIN;"
    assert gpu.run(body, [(1,), (100,)], 32) == [1, 5050]


@pytest.mark.parametrize("declaration", ["%r1", "%r<2>", "other, %r1"])
def test_inline_assembly_hides_a_register_of_the_function(gpu, declaration):
    body = f"mov.u64 %r1, 1; {{ .reg .b64 {declaration}; mov.u64 %r1, 2; mov.u64 f, %r1; }}"
    assert gpu.pairs(f"{body} mov.u64 d, %r1;", [()]) == [(1, 2)]


def test_two_scopes_may_have_the_same_label(gpu):
    assert gpu.run("{ bra SKIP; add.u32 d, d, 100; SKIP: add.u32 d, d, 1; }" * 2, [()], 32) == [2]


def test_comments_and_line_numbers_are_passed_over(gpu):
    body = '// mov.u32 d, 1; }\n .loc 1 2 3\n /* exit; */ .pragma "nounroll"; add.u32 d, d, 2;'
    assert gpu.run(body, [()], 32) == [2]


@pytest.mark.parametrize(
    "constant, expected",
    [("-2", -2), ("0x1FU", 31), ("0f3F800000", 0x3F80_0000), ("0dC000000000000000", 3 << 62)],
)
def test_a_constant(gpu, constant, expected):
    assert gpu.run(f"mov.b64 d, {constant};", [()]) == [low(expected, 64)]


def test_a_variable_starts_from_its_initializer_and_outlasts_a_launch(gpu):
    module = ".global .u32 table_size = 9;\n.global .align 2 .s16 table[4] = {1, -2, 3};"
    body = "ld.global.u64 d, [table]; atom.global.add.u32 f, [table_size], 1;"
    kernel = gpu.compile(body, module)
    assert gpu.pairs(kernel, [()]) == [(0x3_FFFE_0001, 9)]
    assert gpu.pairs(kernel, [()]) == [(0x3_FFFE_0001, 10)]


def test_a_load_extends_by_its_type(gpu):
    body = (
        "ld.global.nc.s8 d, [row+1]; add.u64 c, row, 4; ld.global.L1::evict_last.u8 f, [ c + -3 ];"
    )
    assert gpu.pairs(body, [(0x8000,)], 32) == [(0xFFFF_FF80, 0x80)]


def test_a_store_writes_only_its_own_bytes(gpu):
    body = "st.global.v2.u8 [row+2], {b, c}; ld.global.u64 d, [row];"
    assert gpu.run(body, [(-1, 0x111, 0x222)]) == [0xFFFF_FFFF_2211_FFFF]


def test_a_generic_address_may_be_local(gpu):
    body = """.local .b64 depot; mov.u64 c, depot; cvta.local.u64 c, c; st.u64 [c], a;
              ld.local.u64 d, [depot]; isspacep.local p, c; isspacep.local q, row;
              @p add.u64 f, f, 1; @q add.u64 f, f, 2;"""
    assert gpu.pairs(body, [(42,)]) == [(42, 1)]
