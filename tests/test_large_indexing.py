"""The ways of indexing that only large arrays take, against NumPy. Small integers make every sum exact."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from reference import assert_same_floats, evaluate

ADD = "add {\na = f32[] parameter(0)\nb = f32[] parameter(1)\nROOT s = f32[] add(a, b)\n}"
pytestmark = pytest.mark.parametrize("mode", ["exact", "rounded"])


def integers(*shape):
    return np.random.default_rng(shape).integers(-9, 10, shape).astype(np.float32)


def test_many_window_sums_skip_their_padding(hloracle, tmp_path, mode):
    x = integers(260, 130)
    x[:2, :3] = -0.0
    body = """r = f32[130,130] reduce-window(x0, f32[] constant(-0)), to_apply=add,
              window={size=3x2 stride=2x1 pad=1_0x1_1 rhs_dilate=1x2}"""
    (sums,) = evaluate(hloracle, tmp_path, body, [x], "--mode", mode, callees=ADD)
    windows = sliding_window_view(np.pad(x, [(1, 0), (1, 1)], constant_values=-0.0), (3, 3))[::2, :, :, ::2]
    assert_same_floats(sums, windows.sum((2, 3), initial=-0.0))
    assert np.signbit(sums[0, 0])


def test_a_convolution_of_few_features(hloracle, tmp_path, mode):
    x, w = integers(2, 4, 40, 30), integers(6, 2, 3, 2)
    body = """r = f32[2,6,40,29] convolution(x0, x1), window={size=3x2 pad=1_1x0_0},
              dim_labels=bf01_oi01->bf01, feature_group_count=2"""
    (result,) = evaluate(hloracle, tmp_path, body, [x, w], "--mode", mode)
    windows = sliding_window_view(np.pad(x, [(0, 0), (0, 0), (1, 1), (0, 0)]), (3, 2), (2, 3))
    wanted = np.einsum(
        "bgihwyx,goiyx->bgohw", windows.reshape(2, 2, 2, 40, 29, 3, 2), w.reshape(2, 3, 2, 3, 2)
    )
    np.testing.assert_array_equal(result, wanted.reshape(result.shape))


@pytest.mark.parametrize("width", [3, 70])
def test_whole_rows_are_gathered_and_scattered(hloracle, tmp_path, mode, width):
    table, updates, keys = integers(7, 2, width), integers(20, 2, width), integers(20).astype(np.int32)
    body = f"""rows = f32[20,2,{width}] gather(x0, x2), offset_dims={{1,2}}, collapsed_slice_dims={{0}},
                   start_index_map={{0}}, index_vector_dim=1, slice_sizes={{1,2,{width}}}
               sums = f32[7,2,{width}] scatter(x0, x2, x1), update_window_dims={{1,2}}, inserted_window_dims={{0}},
                   scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply=add
               both = tuple(rows, sums)"""
    rows, sums = evaluate(hloracle, tmp_path, body, [table, updates, keys], "--mode", mode, callees=ADD)
    np.testing.assert_array_equal(rows, table[keys.clip(0, 6)])
    inside = (keys >= 0) & (keys < 7)
    np.add.at(table, keys[inside], updates[inside])
    np.testing.assert_array_equal(sums, table)
