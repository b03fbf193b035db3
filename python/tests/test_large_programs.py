"""Large programs take other paths through the judge than small ones. Each passes XLA, and fails a small fault."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import normal
from jax import lax

import hloracle


def solve(a):
    return jnp.linalg.solve(a + 20 * jnp.eye(len(a), dtype=a.dtype), a[:, :4])


def cholesky(a):
    return jax.scipy.linalg.cho_solve(
        jax.scipy.linalg.cho_factor(a @ a.conj().T + len(a) * jnp.eye(len(a), dtype=a.dtype)), a[0]
    )


PROGRAMS = {
    "cumsum": (lambda x: jnp.cumsum(x, 1), (64, 16384)),
    "softmax": (jax.nn.log_softmax, (3, 100_000)),
    "minimum": (lambda x: jnp.tanh(x).min(0), (200, 300)),
    "sort": (lambda x: jnp.sort(x * 3, 0), (300, 40)),
    "top_k": (lambda x: lax.top_k(x * 3, 5)[0], (20, 3000)),
    "segment_sum": (lambda x: jax.ops.segment_sum(x, jnp.arange(len(x)) % 70, 100), (700, 30)),
    "spectrum": (lambda x: jnp.abs(jnp.fft.rfft(x) / (2 + 1j)), (8, 3000)),
    "eigvalsh": (lambda a: jnp.linalg.eigvalsh(a @ a.T), (48, 48)),
    "projector": (lambda a: (lambda v: v[:, :5] @ v[:, :5].T)(jnp.linalg.eigh(a)[1]), (40, 40)),
    "singular": (lambda a: jnp.linalg.svd(a, compute_uv=False), (36, 50)),
    "polar": (lambda a: (lambda u, _, v: u @ v)(*jnp.linalg.svd(a, full_matrices=False)), (36, 50)),
    "solve": (solve, (130, 130)),
    "cholesky": (cholesky, (130, 130)),
    "complex_cholesky": (lambda a: cholesky(a + 1j * a.T), (100, 100)),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", PROGRAMS)
def test_xla_passes_and_a_fault_of_a_few_checked_bits_fails(name, dtype):
    function, shape = PROGRAMS[name]
    with jax.enable_x64(True):
        x = np.random.default_rng(0).standard_normal(shape, dtype)
        actual = np.array(jax.jit(function)(x))
        check = {"contract": "xla-cpu", "reference": "estimated", "min_bits": np.finfo(dtype).nmant - 12}
        result = hloracle.assert_conforms(function, x, actual=actual, **check)
        actual += 2 ** (2 - result.checked_bits) * np.sqrt(np.mean(np.abs(actual) ** 2))
        assert hloracle.check(function, x, actual=actual, **check).verdict == "fail"


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32"])
def test_sorts_by_a_key_keep_ties_in_order_as_numpy_does(dtype):
    x = jnp.asarray(np.round(normal(100, 400) * 20), dtype)  # with many ties, and zeros of both signs
    wide = np.asarray(x, np.float64)
    for function, wanted in (
        (lambda x: jnp.argsort(x, 0), np.argsort(wide, 0, kind="stable")),
        (lambda x: jnp.argsort(-jnp.abs(x)), np.argsort(-np.abs(wide), kind="stable")),
        (lambda x: jnp.argmax(jnp.minimum(x, 30), 0), np.argmax(np.minimum(wide, 30), 0)),
        (lambda x: jnp.argmin(jnp.abs(x), 1), np.argmin(np.abs(wide), 1)),
        (lambda x: lax.top_k(x, 7)[1], np.argsort(-wide, kind="stable")[:, :7]),
    ):
        assert hloracle.check(function, x, actual=wanted.astype(np.int32), reference="estimated")
