"""Large programs at the ends of their type's range, where XLA flushes and overflows in orders of its own."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import normal

import hloracle

TINY = 2.0**-126
W = normal(16, 16) / 4


def ramp(dtype):
    """Its rows go from subnormal numbers up to about 1e-33."""
    return jnp.asarray(normal(1100, 1024) * TINY * 2 ** np.linspace(-6, 16, 1100)[:, None], dtype)


FLUSHED = {
    "cumsum": (lambda x: jnp.cumsum(x[300:400], 1), "float32"),
    "dot": (lambda x: x.reshape(-1, 16) @ W.astype(x.dtype), "float32"),
    "fft": (lambda x: jnp.fft.rfft(x.reshape(-1, 16)), "float32"),
    "argmax": (lambda x: (jnp.vstack([x, x * 2.0**110]).reshape(-1, 16) @ W).argmax(1), "float32"),
    "threshold": (lambda x: x + 0.3 * (x[:, ::-1] - x) + 0.25 * jnp.roll(x, 1, 1), "bfloat16"),
    "scaled-up": (lambda x: x * 3 / 7 * 1e-3 * 2000, "bfloat16"),
    "variance": (lambda x: jax.nn.standardize(x[500:600]), "float32"),
}


@pytest.mark.parametrize("name", FLUSHED)
def test_a_flush_that_no_sample_makes_is_no_fault(name):
    function, dtype = FLUSHED[name]
    assert hloracle.check(function, ramp(dtype), min_bits=0).verdict == "pass"


def test_more_than_flushes_can_lose_is_a_fault():
    function, x = FLUSHED["dot"][0], ramp("float32")
    actual = np.array(jax.jit(function)(x))
    actual[40_000, 3] += 4096 * TINY
    assert hloracle.check(function, x, actual=actual, contract="xla-cpu").verdict == "fail"


@pytest.mark.parametrize(
    "function",
    [lambda x: jnp.cumsum(x * 5000, 1), lambda x: jnp.cumprod(2 * jnp.tanh(300 * x.reshape(-1, 64)), 1)],
    ids=["cumsum", "cumprod"],
)
def test_a_scan_may_overflow_on_the_way(function):
    result = hloracle.check(function, normal(200, 1024, dtype=np.float16), min_bits=0, trace=False)
    assert result.verdict in ("pass", "inconclusive")


def test_an_svd_may_refuse_a_nan_with_a_negative_status():
    x = normal(6, 8)
    x[0, 5] = np.nan
    assert hloracle.check(jnp.linalg.svdvals, x).verdict == "inconclusive"
