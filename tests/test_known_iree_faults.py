"""Each known fault of IREE, shown without hloracle or JAX: with iree-compile and iree-run-module."""

import importlib.metadata
import math
import re
import signal
import subprocess
import sys

import pytest
from conftest import ROOT

TARGET = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
]


@pytest.fixture
def tool():
    compiler = pytest.importorskip("iree.compiler.tools.binaries")
    if importlib.metadata.version("iree-base-compiler") != "3.14.0":
        pytest.skip("these faults are those of the pinned release")
    commands = {
        "compile": [compiler.find_tool("iree-compile"), *TARGET, "-"],
        "run": [sys.executable, "-m", "iree._runtime.scripts.iree_run_module", "--device=local-sync"],
    }
    return lambda name, *words, **options: subprocess.run(
        [*commands[name], *map(str, words)], capture_output=True, text=True, **options
    )


@pytest.fixture
def run(tool, tmp_path):
    """Runs a body on inputs such as 2xf32=1,2, which it knows as %0, %1 and so on. Its result is %r."""

    def run(body, result, *inputs, status=0):
        parameters = ", ".join(f"%{n}: tensor<{text.partition('=')[0]}>" for n, text in enumerate(inputs))
        text = (
            f"func.func @main({parameters}) -> tensor<{result}> {{\n{body}\nreturn %r : tensor<{result}>\n}}"
        )
        compiled = tool("compile", "-o", tmp_path / "m.vmfb", input=text)
        assert compiled.returncode == 0, compiled.stderr
        done = tool("run", f"--module={tmp_path / 'm.vmfb'}", *[f"--input={text}" for text in inputs])
        assert (done.returncode == 0) == (status == 0), done.stderr
        return [float(word) for word in re.findall(r"[^][ \n]+", done.stdout.partition("=")[2])]

    return run


def test_large_angle(run):
    assert abs(run("%r = stablehlo.cosine %0 : tensor<1xf32>", "1xf32", "1xf32=1e10")[0]) > 1e19


def test_cube_root(run):
    assert math.isnan(run("%r = stablehlo.cbrt %0 : tensor<1xf32>", "1xf32", "1xf32=inf")[0])


def test_arcsine(run):
    body = """%s = chlo.asin %0 : tensor<1xf32> -> tensor<1xf32>
        %r = stablehlo.subtract %s, %1 : tensor<1xf32>"""
    assert abs(run(body, "1xf32", "1xf32=0.545", f"1xf32={math.asin(0.545)}")[0]) > 1.9e-6


def test_masked_product(run):
    body = """%p = stablehlo.compare NE, %1, %2 : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi1>
        %m = stablehlo.convert %p : (tensor<1xi1>) -> tensor<1xf32>
        %r = stablehlo.multiply %m, %0 : tensor<1xf32>"""
    assert run(body, "1xf32", "1xf32=nan", "1xi32=0", "1xi32=0") == [0]


def test_selection_ties(run):
    body = """%zero = stablehlo.constant dense<0.0> : tensor<f32>
        %r = "stablehlo.select_and_scatter"(%0, %1, %zero) ({ ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %c = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
          stablehlo.return %c : tensor<i1>
        }, { ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %c = stablehlo.add %a, %b : tensor<f32>
          stablehlo.return %c : tensor<f32>
        }) {window_dimensions = array<i64: 2>, window_strides = array<i64: 2>}
          : (tensor<2xf32>, tensor<1xf32>, tensor<f32>) -> tensor<2xf32>"""
    assert run(body, "2xf32", "2xf32=1,1", "1xf32=7") == [0, 7]


def test_power(run):
    assert math.isnan(run("%r = stablehlo.power %0, %1 : tensor<1xf32>", "1xf32", "1xf32=0", "1xf32=0")[0])


def test_atan2(run):
    got = run("%r = stablehlo.atan2 %0, %1 : tensor<2xf32>", "2xf32", "2xf32=-1,0", "2xf32=-inf,0")
    assert got[0] == pytest.approx(-math.atan2(-1, -math.inf), abs=1e-4) and math.isnan(got[1])


def test_f8_nan(run):
    body = """%f = stablehlo.bitcast_convert %0 : (tensor<1xi8>) -> tensor<1xf8E4M3FN>
        %r = stablehlo.convert %f : (tensor<1xf8E4M3FN>) -> tensor<1xf32>"""
    assert run(body, "1xf32", "1xi8=-1") == [-480]


def test_f8_rounding(run):
    body = """%f = stablehlo.convert %0 : (tensor<3xf32>) -> tensor<3xf8E4M3FN>
        %r = stablehlo.bitcast_convert %f : (tensor<3xf8E4M3FN>) -> tensor<3xi8>"""
    assert run(body, "3xi8", "3xf32=0.014,0.0155,0.016") == [7, 0, 8]


def test_scatter(run):
    body = """%r = "stablehlo.scatter"(%0, %1, %2) ({
        ^bb0(%old: tensor<f32>, %new: tensor<f32>): stablehlo.return %new : tensor<f32>
        }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0, 1],
        scatter_dims_to_operand_dims = [0, 1], index_vector_dim = 1>}
        : (tensor<2x2xf32>, tensor<1x2xi32>, tensor<1xf32>) -> tensor<2x2xf32>"""
    assert run(body, "2x2xf32", "2x2xf32=1,2,3,4", "1x2xi32=0,2", "1xf32=9") == [1, 2, 9, 4]


def test_gather(run):
    body = """%r = "stablehlo.gather"(%0, %1) {dimension_numbers = #stablehlo.gather<offset_dims = [1],
        collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 2>}
        : (tensor<2x2xf32>, tensor<1x1xi32>) -> tensor<1x2xf32>"""
    assert run(body, "1x2xf32", "2x2xf32=1,2,3,4", "1x1xi32=1") == [3, 4]
    assert run(body, "1x2xf32", "2x2xf32=1,2,3,4", "1x1xi32=-2147483648", status=1) == []


def test_s8_start(run):
    body = """%r = stablehlo.dynamic_update_slice %0, %1, %2
        : (tensor<3xf32>, tensor<1xf32>, tensor<i8>) -> tensor<3xf32>"""
    assert run(body, "3xf32", "3xf32=1,2,3", "1xf32=9", "i8=-1") == [1, 2, 9]


def test_top_k_ties(run):
    body = """%v, %i = chlo.top_k(%0, k = 2) : tensor<1x3xi32> -> (tensor<1x2xi32>, tensor<1x2xi32>)
        %r = stablehlo.concatenate %v, %i, dim = 0 : (tensor<1x2xi32>, tensor<1x2xi32>) -> tensor<2x2xi32>"""
    assert run(body, "2x2xi32", "1x3xi32=1,1,2") == [2, 1, 2, 1]


def test_unsigned_dot(run):
    body = """%u = stablehlo.convert %0 : (tensor<2x2xi32>) -> tensor<2x2xui8>
        %r = stablehlo.dot_general %u, %u, contracting_dims = [1] x [0]
        : (tensor<2x2xui8>, tensor<2x2xui8>) -> tensor<2x2xi32>"""
    assert run(body, "2x2xi32", "2x2xi32=1,255,0,0") == [1, -1, 0, 0]


def test_accumulator(run):
    body = """%r = stablehlo.dot_general %0, %1, contracting_dims = [1] x [0], algorithm = <
        lhs_precision_type = f16, rhs_precision_type = f16, accumulation_type = f32, lhs_component_count = 1,
        rhs_component_count = 1, num_primitive_operations = 1, allow_imprecise_accumulation = false>
        : (tensor<2x3xf16>, tensor<3x2xf16>) -> tensor<2x2xf16>"""
    assert run(body, "2x2xf16", "2x3xf16=2048,1,-2048,2048,1,-2048", "3x2xf16=1") == [0] * 4


def test_scatter_in_place(run):
    body = """%r = "stablehlo.scatter"(%0, %0, %1) ({{ ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %c = stablehlo.add %a, %b : tensor<i32>  stablehlo.return %c : tensor<i32>
    }}) {{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0],
      scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}} : ({0}, {0}, {0}) -> {0}""".format(
        "tensor<2x1xi32>"
    )
    assert run(body, "2x1xi32", "2x1xi32=1,1", "2x1xi32=1,1") == [1, 2]
    assert run(body.replace("(%0, %0, %1)", "(%0, %2, %1)"), "2x1xi32", *["2x1xi32=1,1"] * 3) == [1, 3]


def test_two_pads(run):
    body = """%z = stablehlo.constant dense<0.0> : tensor<f32>
    %p = stablehlo.pad %0, %z, low = [0], high = [0], interior = [1] : (tensor<2xf32>, tensor<f32>) -> tensor<3xf32>
    %r = stablehlo.pad %p, %z, low = [0], high = [1], interior = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<4xf32>"""
    assert run(body, "4xf32", "2xf32=1,2") == [1, 2, 0, 0]


def test_pad_before_dilation(run):
    body = """%z = stablehlo.constant dense<0.0> : tensor<f32>
    %p = stablehlo.pad %0, %z, low = [0, 1, 0], high = [0, 0, 0], interior = [0, 0, 0]
        : (tensor<1x1x1xf32>, tensor<f32>) -> tensor<1x2x1xf32>
    %r = stablehlo.convolution(%p, %0) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {lhs_dilate = [2]}
        {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
        : (tensor<1x2x1xf32>, tensor<1x1x1xf32>) -> tensor<1x3x1xf32>"""
    assert run(body, "1x3x1xf32", "1x1x1xf32=1") == [0, 1, 0]  # It should be 0, 0, 1.


def test_empty_dot(tool, tmp_path):
    text = """func.func @main(%a: tensor<3x0xf32>, %b: tensor<0x5xf32>) -> tensor<3x5xf32> {
        %r = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
            : (tensor<3x0xf32>, tensor<0x5xf32>) -> tensor<3x5xf32>
        return %r : tensor<3x5xf32>
    }"""
    assert tool("compile", "-o", tmp_path / "m.vmfb", input=text).returncode == -signal.SIGFPE


def test_complex_pad(tool, tmp_path):
    text = """func.func @main(%x: tensor<2xcomplex<f32>>) -> tensor<4xcomplex<f32>> {
        %z = stablehlo.constant dense<(0.0, 0.0)> : tensor<complex<f32>>
        %r = stablehlo.pad %x, %z, low = [1], high = [1], interior = [0]
            : (tensor<2xcomplex<f32>>, tensor<complex<f32>>) -> tensor<4xcomplex<f32>>
        return %r : tensor<4xcomplex<f32>>
    }"""
    assert tool("compile", "-o", tmp_path / "m.vmfb", input=text).returncode == -signal.SIGSEGV


def faults_in(baseline):
    text = (ROOT / "golden/baselines" / baseline).read_text()
    return set(re.findall(r'^(?!#).* known="([^:"]*)', text, re.MULTILINE)) - {"left open"}


def test_every_fault_in_a_baseline_is_in_the_table_and_iree_s_are_shown_here():
    _, device, h100, iree = (ROOT / "golden/compiler-faults.md").read_text().split("\n## ")
    for section, baseline in ((h100, "compiled-h100.txt"), (iree, "iree.txt")):
        assert set(re.findall(r"^\| ([^|]+) \| `", section, re.MULTILINE)) == faults_in(baseline)
    on_device = re.findall(r"^\| ([^|]+) \| `", device, re.M) + re.findall(
        r"^\| ([^|]+) .* yes \|$", h100, re.M
    )
    assert set(on_device) == faults_in("xla-gpu.txt")
    shown = {name for name in globals() if name.startswith("test_") and "every" not in name}
    assert shown == {"test_" + re.sub(r"\W", "_", fault.lower()) for fault in faults_in("iree.txt")}
