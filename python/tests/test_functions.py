"""Functions as people write them."""

import collections
import functools
import pickle
from fractions import Fraction

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from conftest import normal
from jax.experimental import pallas
from jax.sharding import Mesh, NamedSharding, PartitionSpec

import hloracle
from hloracle import _device

X, W = normal(8, 16), normal(16, 4)
Pair = collections.namedtuple("Pair", ["low", "high"])


def tf32(x):
    return jax.lax.reduce_precision(x, 8, 10)


def test_pytrees_go_in_and_outputs_are_named_by_their_paths():
    def f(params, batch):
        y = batch["x"] @ params.low + params.high
        return {"loss": (y * y).mean(), "aux": [None, Pair(y.argmax(1), y)]}

    result = hloracle.check(f, Pair(W, 0.25), {"x": X, "unused": np.zeros(3)})
    assert result.verdict == "pass" and result.contract == "xla-cpu" and result.backend == "xla:cpu"
    assert [output.path for output in result.outputs] == ["['aux'][1].low", "['aux'][1].high", "['loss']"]
    assert result.outputs[0].checked_bits is None and result.outputs[2].checked_bits > 14
    exact = hloracle.exact(f, Pair(W, 0.25), {"x": X, "unused": np.zeros(3)})
    assert exact["aux"][0] is None and exact["loss"].shape == () and exact["loss"].dtype == np.float32
    np.testing.assert_array_equal(exact["aux"][1].high, (X.astype(float) @ W + 0.25).astype(np.float32))


def scaled(x, power, y, *, mode="sum", scale=1.0):
    return getattr(jnp, mode)(x**power * scale - y, axis=0)


@pytest.mark.parametrize("jitted", [False, True])
def test_keyword_and_static_arguments(jitted):
    static = {"static_argnums": 1, "static_argnames": "mode"}
    f, options = (jax.jit(scaled, **static), {}) if jitted else (scaled, static)
    x = np.array([[1, 2], [3, 4]], np.float32)
    assert hloracle.exact(
        f, x, 3, 5, mode="rounded", kwargs={"mode": "max"}, scale=2, **options
    ).tolist() == [49, 123]
    assert hloracle.check(f, X, 3, y=X, mode="max", scale=0.3, **options)


def test_a_keyword_that_is_a_setting_is_static_by_itself():
    assert hloracle.check(jax.nn.softmax, X, axis=(0, 1))
    total = hloracle.exact(
        jnp.sum, np.int8([[100, 100]]), axis=1, dtype=jnp.int32, keepdims=True, initial=0.0
    )
    assert total.tolist() == [[200]]


def test_a_transformation_of_a_jitted_function_has_no_static_arguments_of_its_own():
    inner = jax.jit(lambda x, n: (x**n).sum(), static_argnums=1)
    gradient = hloracle.exact(jax.grad(inner), np.float32([2, 3]), 3, static_argnums=1)
    assert gradient.tolist() == [12, 27]


@pytest.mark.parametrize("rows", [16, 40_000])
def test_closed_over_weights(rows):
    weights = jnp.asarray(normal(rows, 8))

    def f(x):
        return jnp.tanh(weights[:16] @ x)

    result = hloracle.assert_conforms(f, X, min_bits=14)
    assert "f32[40000,8]{1,0} constant" not in result.hlo
    failed = hloracle.check(f, X, actual=tf32(f(X)))
    assert failed.verdict == "fail"


@pytest.mark.parametrize("make_key", [jax.random.key, jax.random.PRNGKey])
def test_random_keys_go_in_and_come_out(make_key):
    def f(key, x):
        key, used = jax.random.split(key)
        return key, jnp.where(jax.random.bernoulli(used, 0.8, x.shape), x * 2, 0)

    key = make_key(7)
    hloracle.assert_conforms(f, key, X)
    (exact_key, exact), (own_key, own) = hloracle.exact(f, key, X), f(key, X)
    assert exact_key.dtype == own_key.dtype and (exact_key == own_key).all()
    np.testing.assert_array_equal(exact, own)


@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16, jnp.float8_e4m3fn, jnp.float8_e5m2, jnp.int4])
def test_narrow_types(dtype):
    x = (2 * X).astype(dtype)
    assert hloracle.check(lambda x: x.astype(np.float32) @ W, x)
    exact = hloracle.exact(jnp.transpose, x)
    assert exact.dtype == dtype
    np.testing.assert_array_equal(exact.astype(float), x.T.astype(float))


@pytest.mark.parametrize(("x64", "dtype", "bits"), [(False, np.float32, 24), (True, np.float64, 53)])
def test_x64_decides_what_a_double_means(x64, dtype, bits):
    x = normal(50, dtype=np.float64)
    with jax.enable_x64(x64):
        exact, result = hloracle.exact(jnp.exp, x), hloracle.check(jnp.exp, x, trace=True)
    assert exact.dtype == dtype and result and bits - 8 < result.checked_bits <= bits + 1
    with mpmath.workprec(bits):
        assert exact.tolist() == [float(mpmath.exp(float(value))) for value in x.astype(dtype)]


def test_exact_rounds_once():
    x = np.float32([1e8, 1.25, -1e8, 3e-8])
    assert hloracle.exact(jnp.sum, x) == np.float32(sum(map(Fraction, x.tolist())))
    assert hloracle.exact(lambda a, b: (a + b) - a, x[0], x[1]) == 1.25
    assert hloracle.exact(lambda a, b: (a + b) - a, x[0], x[1], mode="rounded") == 0


def test_exact_says_when_a_tie_is_not_certified():
    with pytest.warns(hloracle.UncertifiedWarning, match="1 of the elements"):
        hloracle.exact(lambda x: jnp.floor(jnp.exp(jnp.log(x))), np.float32(3), max_bits=256)


def test_the_gradient_of_an_integer():
    f = jax.grad(lambda x, n: (x * n).sum(), (0, 1), allow_int=True)
    assert hloracle.check(f, X, 3).verdict == "pass"
    assert hloracle.exact(f, X, 3)[1].dtype == jax.dtypes.float0


def test_sharded_arrays_and_shard_map():
    mesh = Mesh(np.array(jax.devices()).reshape(2, 2), ("a", "b"))
    x = jax.device_put(X, NamedSharding(mesh, PartitionSpec("a", "b")))
    result = hloracle.assert_conforms(lambda x, w: jnp.tanh(x @ w), x, W, min_bits=14)
    assert result.layout.copies > 0  # the all-reduce
    specs = {"in_specs": PartitionSpec("a", "b"), "out_specs": PartitionSpec("a")}
    summed = jax.shard_map(lambda x: jax.lax.psum(x, "b"), mesh=mesh, **specs)
    hloracle.assert_conforms(summed, x, trace=True)
    np.testing.assert_array_equal(hloracle.exact(summed, x), X[:, :8] + X[:, 8:])
    assert hloracle.check(summed, x, actual=2 * X[:, :8]).verdict == "fail"


def test_donated_buffers_stay_with_the_caller():
    step, x = jax.jit(lambda x: jnp.sin(x) * 3, donate_argnums=0), jnp.array(X)
    hloracle.assert_conforms(step, x, trace=True)
    np.testing.assert_array_equal(x, X)


def test_the_chosen_device_runs_it(monkeypatch):
    used, run = [], _device._run
    monkeypatch.setattr(_device, "_run", lambda device, *rest: used.append(device) or run(device, *rest))
    with jax.default_device(jax.devices()[2]):
        assert hloracle.check(lambda x: jnp.exp(x) + 1, X, precision="highest", trace=True).trace
    assert set(used) == {jax.devices()[2]}


def test_printing_and_debug_nans_do_not_get_in_the_way(capfd):
    def f(x):
        jax.debug.print("seen {}", x[0, 0], ordered=True)
        return jnp.log(x)

    with jax.debug_nans(True):
        result = hloracle.check(f, X, trace=True)
    assert result.origin.cause == "program" and [step.opcode for step in result.trace] == ["log"]
    jax.effects_barrier()
    assert capfd.readouterr().out.count("seen") == 1
    assert hloracle.check(lambda x: f(x * x) @ W, X, precision="highest")
    assert hloracle.check(f, X * X, backend="xla")


def test_the_default_matmul_precision_is_respected():
    one_pass = jnp.matmul(X.astype(jnp.bfloat16), W.astype(jnp.bfloat16), preferred_element_type=np.float32)
    assert hloracle.check(jnp.matmul, X, W, actual=one_pass, contract="tpu")
    assert hloracle.check(jnp.matmul, X, W, actual=one_pass).verdict == "fail"  # a CPU's contract
    with jax.default_matmul_precision("highest"):
        assert hloracle.check(jnp.matmul, X, W, actual=one_pass, contract="tpu").verdict == "fail"
        simulated = hloracle.check(jnp.matmul, X, W, backend="sim:tpu")
    assert simulated.simulation and simulated.correct_bits > 20
    assert hloracle.check(jnp.matmul, X, W, backend="sim:tpu").correct_bits < 10
    assert hloracle.check(jnp.matmul, X, W, precision="highest").precision == "highest"


@pytest.mark.parametrize(("accumulator", "verdict"), [(np.float32, "pass"), (jnp.bfloat16, "fail")])
def test_a_pallas_kernel_stands_in_for_a_plain_function(accumulator, verdict):
    def kernel(x, w, out):
        halves = (x[:, k : k + 8] @ w[k : k + 8, :] for k in (0, 8))
        out[...] = sum(half.astype(accumulator) for half in halves).astype(np.float32)

    actual = pallas.pallas_call(kernel, jax.ShapeDtypeStruct((8, 4), np.float32), interpret=True)(X, W)
    assert hloracle.check(jnp.matmul, X, W, actual=actual).verdict == verdict


def test_flax_models():
    pytest.importorskip("flax")
    from flax import linen, nnx

    model = linen.Sequential([linen.Dense(12), linen.RMSNorm(), linen.gelu, linen.Dense(3)])
    variables = model.init(jax.random.key(0), X)
    hloracle.assert_conforms(model.apply, variables, X, min_bits=14)
    gradient = hloracle.assert_conforms(jax.grad(lambda v: (model.apply(v, X) ** 2).mean()), variables)
    assert "['params']['layers_0']['kernel']" in [output.path for output in gradient.outputs]
    layer = nnx.Linear(16, 4, rngs=nnx.Rngs(0))
    hloracle.assert_conforms(layer, X, min_bits=14)
    hloracle.assert_conforms(lambda layer, x: layer(x), layer, X, min_bits=14)


def test_what_the_oracle_cannot_run_is_no_pass():
    def f(x):
        return jax.pure_callback(np.sin, jax.ShapeDtypeStruct(x.shape, x.dtype), x)

    result = hloracle.check(f, X)
    assert result.verdict == "unsupported" and "callback" in result.message and not result
    with pytest.raises(AssertionError, match="^unsupported: .*callback"):
        hloracle.assert_conforms(f, X)
    with pytest.raises(hloracle.Unsupported, match="callback"):
        hloracle.exact(f, X)


def test_a_result_can_be_kept_and_shown(tmp_path):
    result = hloracle.check(lambda x: {"</pre><script>": jnp.exp(x), "b": x + 1}, X)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)
    shown = result._repr_html_()
    assert "<script" not in shown and "out[&#x27;&lt;/pre&gt;&lt;script&gt;&#x27;]" in shown
    result.write(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text().lower().startswith("<!doctype html>")


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: hloracle.check(3, X), TypeError, "function, HLO text or a path"),
        (lambda: hloracle.check(jnp.sin, X, min_bit=3), TypeError, "min_bit"),
        (lambda: hloracle.check(jnp.sin, "text"), TypeError, "str"),
        (lambda: hloracle.check(jnp.sin, jax.ShapeDtypeStruct((2,), np.float32)), ValueError, "needs values"),
        (lambda: jax.jit(functools.partial(hloracle.check, jnp.sin))(X), ValueError, "needs values"),
        (lambda: hloracle.check(jnp.sin, X, actual=None), ValueError, "actual is None"),
        (lambda: hloracle.check(jnp.sin, X, actual=X[0]), ValueError, r"f32\[16\].*f32\[8,16\]"),
        (lambda: hloracle.check(jnp.sin, X, actual=X.astype(float)), ValueError, r"f64\[8,16\].*f32"),
        (lambda: hloracle.check(jnp.sin, X, actual={"a": X}), ValueError, "the function returns"),
        (lambda: hloracle.check(jnp.sin, X, actual=X, trace=True), ValueError, "neither backend nor trace"),
        (lambda: hloracle.check(jnp.dot, X, W, precision=jax.lax.Precision.HIGH), TypeError, "kwargs="),
        (lambda: hloracle.reduce(jnp.sin, X, backend="cpu"), ValueError, "does not fail"),
    ],
)
def test_bad_input_names_its_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()
