"""Each known failure in the xla baselines, shown without hloracle: with JAX, NumPy and mpmath."""

import os
import re
import signal
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT

jax = pytest.importorskip("jax")
mpmath = pytest.importorskip("mpmath")
lax, jnp = jax.lax, jax.numpy
BASELINES = {"0.10.2": "xla.txt", "0.12.2": "xla-0.12.2.txt"}
pytestmark = pytest.mark.skipif(
    jax.__version__ not in BASELINES or jax.default_backend() != "cpu",
    reason="these faults are those of the pinned releases",
)
f4 = np.float32


def known_faults(version, folder=""):
    """The names that the reasons in a release's baseline begin with."""
    text = (ROOT / "golden/baselines" / BASELINES[version]).read_text()
    return set(re.findall(rf'^(?!#){folder}.* known="([^:]*):', text, re.MULTILINE))


def name_of_test(fault):
    return "test_" + re.sub(r"\W", "_", fault)


@pytest.fixture(autouse=True)
def only_where_the_fault_is(request):
    name = request.node.originalname
    if "every" not in name and name not in map(name_of_test, known_faults(jax.__version__)):
        pytest.skip("this release does not have that fault")


@pytest.fixture(autouse=True)
def with_f64():
    with jax.enable_x64(True):
        yield


def jitted(function, *arguments):
    return np.asarray(jax.jit(function)(*arguments))


def test_log1p():
    x = -0.41416834130640406
    with mpmath.workprec(200):
        assert abs(float(jitted(lax.log1p, np.float64(x))) - mpmath.log1p(x)) > 100 * 2**-53


@pytest.mark.parametrize(
    ("padding", "only_padding"), [([(0, 0), (-3, 2)], np.s_[0, :11, 4:]), ([(-2, 1), (0, 0)], np.s_[0, 10])]
)
def test_negative_padding(padding, only_padding):
    def convolve(x, k):
        return lax.conv_general_dilated(x, k, (1, 1), padding, dimension_numbers=("NHWC", "HWIO", "NHWC"))

    assert jitted(convolve, np.ones((2, 12, 7, 8), f4), np.ones((1, 1, 8, 8), f4))[only_padding].any()


def test_crop_into_convolution():
    def convolve(x, k):
        cropped = lax.pad(x, f4(0), [(0, 0, 0), (0, 0, 1), (-2, 0, 0), (0, 0, 0)])
        return lax.conv_general_dilated(
            cropped, k, (1, 1), [(0, 0), (2, 0)], dimension_numbers=("NHWC", "HWIO", "NHWC")
        )

    # The first window holds two zeros and one column of two features.
    assert jitted(convolve, np.ones((1, 1, 9, 2), f4), np.ones((1, 3, 2, 2), f4))[0, 0, 0, 0] != 2


def test_dot_then_sum():
    x = np.random.default_rng(0).normal(size=(16640, 3))
    got = jitted(lambda w, x: jnp.sum(jnp.einsum("ij,kj->ik", w, x) ** 2, axis=0), np.eye(3), x)
    right = np.isclose(got, (x**2).sum(axis=1))
    assert right[:16384].all() and not right[16384:].all()


def test_integer_square():
    x = np.full(8, 182, np.int16)
    assert (x * x < 0).all()
    assert (jitted(lambda x: lax.abs(x * x), x) < 0).all()
    assert (jitted(lambda x: jnp.where(x * x < 0, np.int16(-1), x * x), x) != -1).all()


def test_regrouped_quotient():
    x, y = f4(1e30), f4(1e20)
    assert x / y / y > 0 == jitted(lambda x, y: x / y / y, x, y)


def test_narrow_scatter_index():
    numbers = lax.ScatterDimensionNumbers((), (0,), (0,))
    arguments = np.zeros(129, f4), np.int8([[0]]), f4([1])
    assert not jitted(lambda *operands: lax.scatter_add(*operands, numbers), *arguments).any()


def test_nested_slices():
    def twice(x, i, j):
        return lax.dynamic_slice(lax.dynamic_slice(x, (i,), (7,)), (j,), (3,))

    x = np.arange(20, dtype=f4)
    assert jitted(twice, x, 0, 11).tolist() != x[:7][4:].tolist()


def test_folded_atan2():
    def angle(x):
        zero = jnp.logical_xor(x > 1, x > 1).astype(f4)
        return lax.atan2(zero, zero)

    assert np.isnan(jitted(angle, np.ones(4, f4))).all()


def test_regrouped_square():
    assert np.isinf(jitted(lambda s: (s / 16) * (s / 16), np.float16(400)))
    assert (np.float16(400) / 16) ** 2 == 625


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("cbrt", [f4(4e-45)]),
        ("cbrt", [jnp.bfloat16.dtype.type(9.2e-41)]),
        ("power", [jnp.bfloat16.dtype.type(9.2e-41), jnp.bfloat16.dtype.type(-0.0187)]),
        ("power", [f4(1.344089e-39), f4(-0.729119)]),
        ("power", [np.float64(5e-324), np.float64(-0.0186568)]),
        ("arctan2", [f4(1.883e-42), f4(2.97e-43)]),
        ("arctan2", [np.float64(5e-324), np.float64(-1.15)]),
    ],
)
def test_subnormal_arguments(name, arguments):
    if name != "cbrt" and jax.__version__ != "0.10.2":
        pytest.skip("only cbrt still has it")
    got = jitted(getattr(jnp, name), *[np.full(8, value) for value in arguments])[0]
    tiny = float(jnp.finfo(got.dtype).tiny)
    # It is right neither for the argument itself, nor for zero or the least normal number in its place.
    for stand_in in (None, 0, tiny):
        values = [float(value if stand_in is None or abs(value) >= tiny else stand_in) for value in arguments]
        with np.errstate(all="ignore"):
            assert not np.isclose(float(got), getattr(np, name)(*values), rtol=0.01, atol=0)


@pytest.mark.parametrize(
    ("z", "part"), [(np.complex64(1.4e-12 - 5.77e-11j), "f32"), (np.complex128(6.7e-106 - 1.64e-24j), "f64")]
)
def test_complex_sine(z, part):
    t = f"tensor<complex<{part}>>"
    module = f"func.func @main(%z: {t}) -> {t} {{\n%r = stablehlo.sine %z : {t}\nreturn %r : {t}\n}}"
    # JAX's own sine avoids XLA's, so this goes to the compiler directly.
    device = jax.devices()[0]
    (got,) = device.client.compile_and_load(module, [device]).execute([jax.device_put(z)])
    assert complex(got).imag == 0
    assert float(mpmath.sin(complex(z)).imag) == pytest.approx(z.imag, rel=1e-6, abs=0)


def test_subnormal_log2():
    assert jitted(jnp.log2, np.full(8, 1e-38, f4)).tolist() == [-150] * 8


def test_subnormal_clamp():
    low, x, high = (np.full(131, value, jnp.bfloat16) for value in (-0.0, -9.2e-41, 0.25))
    assert (jitted(lax.clamp, low, x, high).astype(np.float64) < 0).any()


def test_step_past_the_bound():
    def double(state):
        return state[0] + 2, state[1] * 2

    assert jitted(lambda x: lax.while_loop(lambda state: state[0] < 1, double, (0, x))[1], f4(1)) == 1


def test_unsigned_countdown():
    def double(state):
        return state[0] - 4, state[1] * 2

    def final(part):
        return jitted(lambda x: lax.while_loop(lambda s: s[0] > 25, double, (np.uint32(33), x))[part], f4(1))

    # The counter is 33, then 29, then 25, so the results should be 25 and 4.
    assert (final(0), final(1)) == {"0.10.2": (29, 4), "0.12.2": (25, 2)}[jax.__version__]


def test_top_k_of_bf16():
    a, b = np.full(4, 0.30078125, jnp.bfloat16), np.full(4, 1.03125, jnp.bfloat16)
    assert jitted(lambda a, b: lax.top_k(a * b, 2)[0], a, b)[0] < (a * b)[0] == jitted(lax.mul, a, b)[0]


def test_padded_selection():
    module = """func.func @main(%x: {0}, %source: {0}, %zero: {1}) -> {0} {{
      %r = "stablehlo.select_and_scatter"(%x, %source, %zero) ({{ ^bb0(%a: {1}, %b: {1}):
        %c = stablehlo.compare GE, %a, %b : ({1}, {1}) -> tensor<i1>  stablehlo.return %c : tensor<i1>
      }}, {{ ^bb0(%a: {1}, %b: {1}): %c = stablehlo.add %a, %b : {1}  stablehlo.return %c : {1}
      }}) {{window_dimensions = array<i64: 3, 2>, padding = dense<[[2, 0], [0, 1]]> : tensor<2x2xi64>}}
        : ({0}, {0}, {1}) -> {0}
      return %r : {0} }}""".format("tensor<2x2xf32>", "tensor<f32>")
    # JAX pads by itself, so this goes to the compiler directly. Every window's first maximum is at (0, 1).
    device = jax.devices()[0]
    arguments = jax.device_put([f4([[-1, 0], [0, 0]]), np.ones((2, 2), f4), f4(0)])
    (got,) = device.client.compile_and_load(module, [device]).execute(arguments)
    assert got.tolist() == [[0, 3], [1, 0]]


def on_devices(expression, count=2):
    """Prints it. sharded(n) holds 10, 11 and so on. JAX needs its devices from the start."""
    script = f"""
import jax, numpy as np
from jax import lax
mesh = jax.sharding.Mesh(np.array(jax.devices()), "a")
def sharded(size): return jax.device_put(np.arange(10.0, 10 + size), jax.NamedSharding(mesh, jax.P("a")))
def cut(x, *axes): return lax.with_sharding_constraint(x, jax.NamedSharding(mesh, jax.P(*axes)))
print({expression}.tolist())"""
    variables = os.environ | {"XLA_FLAGS": f"--xla_force_host_platform_device_count={count}"}
    return subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True, text=True)


def test_sharded_slice():
    assert on_devices("jax.jit(lambda x: x[1::3])(sharded(2))").stdout == "[10.0]\n"


def test_sharded_update():
    update = "jax.jit(lax.dynamic_update_slice)(sharded(2), np.float32([7]), (5,))"
    assert on_devices(update).stdout == "[10.0, 11.0]\n"


def test_sharded_crop():
    done = on_devices("jax.jit(lambda x: lax.pad(x, 0.0, [(-1, 2, 1)]))(sharded(8))")
    assert done.returncode == -signal.SIGABRT and "spmd_partitioner.cc" in done.stderr


def test_sharded_window():
    window = "lax.reduce_window(x, np.inf, lax.min, (3, 1), (1, 1), 'VALID', (1, 2))"
    done = on_devices(f"jax.jit(lambda x: cut({window}, None, 'a'))(np.ones((3, 2), 'f4'))", 4)
    assert done.stdout == "[[1.0, 1.0, 1.0]]\n"  # The middle one should be inf.


def test_sharded_pad():
    done = on_devices("jax.jit(lambda x: cut(lax.pad(x, 0.0, [(3, 3, 1)]), 'a'))(np.ones(1, 'f4'))")
    assert "Failed after spmd-partitioning" in done.stderr


def test_sharded_shift():
    done = on_devices("jax.jit(lambda x: cut(lax.pad(cut(x), 0.0, [(-1, 1, 0)]), 'a'))(np.arange(4.0))")
    assert done.stdout == "[0.0, 1.0, 2.0, 3.0]\n"  # It should be 1, 2, 3, 0.


def test_sharded_maximum():
    assert on_devices("jax.jit(lambda x: (x * np.float32([np.nan, 1])).max())(sharded(2))").stdout == "11.0\n"


def test_sharded_kernel():
    x, kernel = "np.float32([[[1, 2, 3, np.inf]]])", "np.ones((1, 1, 3), 'f4')"
    product = "lax.conv(cut(x, None, None, 'a'), cut(w, None, None, 'a'), (2,), 'VALID')"
    assert on_devices(f"jax.jit(lambda x, w: {product})({x}, {kernel})").stdout == "[[[nan]]]\n"


def test_long_convert():
    assert [jitted(lambda x: x.astype(np.int8).max(), np.full(n, 0.75, f4)) for n in (1024, 4096)] == [0, 1]


def test_long_exponential():
    short, long = (jitted(lambda x: jnp.exp(x).max(), np.full(n, 88.5, f4)) for n in (1024, 4096))
    assert np.isfinite(short) and np.isinf(long)


def test_scatter_in_place():
    def add(x, indices):
        return lax.scatter_add(x, indices, jnp.ones_like(x), lax.ScatterDimensionNumbers((1,), (0,), (0,)))

    ones = np.ones((2, 1), np.int32)
    assert jitted(add, ones, ones).tolist() == [[1], [3]]
    assert jitted(lambda x: add(x, x), ones).tolist() == [[1], [2]]


def test_masked_product():
    assert jitted(lambda x, keep: x * keep.astype(f4), f4(np.nan), False) == 0


def test_every_known_failure_is_one_of_these():
    """But for some that the fuzzer found, which were confirmed with the script that `reduce` writes."""
    tests = {name for name in globals() if name.startswith("test_") and "every" not in name}
    needed, known = (
        {name_of_test(fault) for version in BASELINES for fault in known_faults(version, folder)}
        for folder in ("(?!found/)", "")
    )
    assert needed <= tests <= known


def test_the_table_says_which_release_has_every_fault():
    rows = re.findall(
        r"^\| ([^|]+) \| (yes|no) \| (yes|no) \|", (ROOT / "golden/xla-faults.md").read_text(), re.M
    )
    for column, version in enumerate(BASELINES, 1):
        assert {row[0] for row in rows if row[column] == "yes"} == known_faults(version)
