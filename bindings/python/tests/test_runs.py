from pathlib import Path

import numpy as np
import pytest
import rjcheck

OBJECT = Path(__file__).parents[3] / "tests/objects/twins/hip_lds/b0.hsaco"


def test_rows_agree_with_numpy():
    random = np.random.default_rng(1)
    floats = random.standard_normal((3000, 2), dtype=np.float32)
    sums = rjcheck.run("v_add_f32 v10, v4, v5", floats.astype(">f4")[::-1], outs=1, dtype=np.float32)
    assert np.array_equal(sums[::-1, 0], floats[:, 0] + floats[:, 1])
    assert rjcheck.run("v_sub_nc_u32 v11, v4, v7", [[-1, 0, 0, 2]], dtype=np.int32)[0, :3].tolist() == [0, -3, 0]
    assert rjcheck.run("v_mov_b32 v10, v4", np.arange(5)).shape == (5, 16)


def test_mode_and_stepping_reach_the_emulator():
    assert rjcheck.run("v_add_f32 v10, v4, v4", [1], outs=1).tolist() == [[0]]
    assert rjcheck.run("v_add_f32 v10, v4, v4", [1], outs=1, mode={"denorm32": 3}).tolist() == [[2]]
    unpack = "v_cvt_f32_fp8 v10, v4 clamp"
    assert rjcheck.run(unpack, [0x78], outs=1, dtype=np.float32).tolist() == [[1.0]]
    with pytest.raises(ValueError, match="cannot run on A0"):
        rjcheck.run(unpack, [0x78], stepping="A0")
    with pytest.raises(NotImplementedError, match="no semantics"):
        rjcheck.run("s_rfe_i64 s[0:1]", [0])


def test_a_kernel_returns_its_buffers():
    matrix = np.arange(64 * 64, dtype=np.float32).reshape(64, 64).T
    blank = np.zeros_like(matrix)
    _, result, size = rjcheck.run_kernel(OBJECT, "transpose32", [matrix, blank, np.int32(64)], grid=(2, 2), workgroup=256)
    assert np.array_equal(result, matrix.T) and size == 64 and not blank.any()


def test_doubtful_results_warn():
    with pytest.warns(UserWarning, match="approximate"):
        rjcheck.run("v_sin_f32 v10, v4", np.float32([0.3]))
    with pytest.warns(UserWarning, match="nothing was stored"):
        rjcheck.run("s_endpgm", [1])


@pytest.mark.parametrize(
    "ask, message",
    [
        (lambda: rjcheck.run("v_nop", [[1.5]]), "float64"),
        (lambda: rjcheck.run("v_nop", [[1 << 32]]), "32 bits"),
        (lambda: rjcheck.run("v_nop", [[0] * 5]), "shape"),
        (lambda: rjcheck.run("v_nop", []), "shape"),
        (lambda: rjcheck.run("v_nop", [0], outs=17), "outs"),
        (lambda: rjcheck.run("v_nop", [0], dtype=float), "dtype"),
        (lambda: rjcheck.run("v_nop", [0], stepping="c0"), "c0"),
        (lambda: rjcheck.run("v_nop", [0], mode={"denorm32": 4}), "denorm32"),
        (lambda: rjcheck.run("v_nop", [0], lds=1 << 30), "lds"),
        (lambda: rjcheck.run("v_nop", [0], lds=-1), "lds"),
        (lambda: rjcheck.run("a: s_branch a", [0], step_limit=100), "loop forever"),
        (lambda: rjcheck.run_kernel(OBJECT, "transpose32", [None, None, 64], workgroup=256), "np.int32"),
        (lambda: rjcheck.run_kernel(OBJECT, "transpose32", [None, None, np.int32(64)], workgroup=256), "out of range"),
    ],
)
def test_bad_input_is_a_value_error(ask, message):
    with pytest.raises(ValueError, match=message):
        ask()
