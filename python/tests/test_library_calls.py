"""The calls into jaxlib's kernels: exact values against SciPy and mpmath, and verdicts on LAPACK's own answers."""

import functools
import os

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from conftest import normal
from jax import lax
from jax.scipy import linalg

import hloracle

scipy_linalg = pytest.importorskip("scipy.linalg")
MATRICES = int(os.environ.get("HLORACLE_MATRICES", 6))
TYPES = [np.float32, np.complex64]


def matrix(*shape, dtype=np.float32, seed=0):
    real, imaginary = normal(2, *shape, dtype=np.float64, seed=seed)
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def wide(array):
    return array.astype(np.result_type(array, np.float64))


def assert_rounded(exact, reference):
    """Within the rounding of an f32, where the reference has an f64's error."""
    assert np.all(abs(exact - reference) <= 2**-23 * abs(reference) + 1e-12)


def call(target, x):
    shape = f"{'f32' if x.dtype == np.float32 else 'f64'}[{x.size}]"
    return f'x = {shape} parameter(0)\ny = {shape} custom-call(x), custom_call_target="{target}"'


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("name", "function"), [("lgamma", lambda x: mpmath.re(mpmath.loggamma(x))), ("digamma", mpmath.digamma)]
)
def test_gamma_functions_are_correctly_rounded(name, function, dtype):
    x = np.r_[normal(200) * 6, np.exp(normal(50) * 12), 1.4616321449683623, -2.4570247382208006].astype(dtype)
    with mpmath.workprec(300):
        values = [function(mpmath.mpf(float(each))) for each in x]
    with mpmath.workprec(np.finfo(dtype).nmant + 1):
        assert list(hloracle.exact(text := call(f"cpu_{name}_ffi", x), x)) == [
            float(+value) for value in values
        ]
    hloracle.assert_conforms(text, x, min_bits=np.finfo(dtype).nmant - 3)
    assert (
        hloracle.check(text, x, actual=hloracle.exact(text, x) * (1 + 8 * np.finfo(dtype).eps)).verdict
        == "fail"
    )


def test_gamma_functions_at_their_poles():
    x = np.float32([0.0, -0.0, -3, np.inf, -np.inf])
    assert str(hloracle.exact(call("cu_lgamma_ffi", x), x).tolist()) == "[inf, inf, inf, inf, inf]"
    assert str(hloracle.exact(call("cu_digamma_ffi", x), x).tolist()) == "[-inf, inf, nan, inf, nan]"


@pytest.mark.parametrize("dtype", TYPES)
def test_hessenberg_and_tridiagonal_forms_are_lapacks(dtype):
    a = matrix(6, 6, dtype=dtype)
    for got, wanted in zip(
        hloracle.exact(linalg.hessenberg, a, calc_q=True),
        scipy_linalg.hessenberg(wide(a), calc_q=True),
        strict=True,
    ):
        assert_rounded(got, wanted)
    [routine] = scipy_linalg.get_lapack_funcs(["hetrd" if dtype == np.complex64 else "sytrd"], [wide(a)])
    for lower in (True, False):
        for got, wanted in zip(
            hloracle.exact(lax.linalg.tridiagonal, a, lower=lower),
            routine(wide(a), lower=lower)[:4],
            strict=True,
        ):
            assert_rounded(got, wanted)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(7, 4), (3, 6), (1, 1)])
def test_pivoted_qr_is_lapacks(dtype, shape):
    a = matrix(*shape, dtype=dtype)
    for got, wanted in zip(
        hloracle.exact(linalg.qr, a, pivoting=True), scipy_linalg.qr(wide(a), pivoting=True), strict=True
    ):
        assert_rounded(got, wanted)


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("left", [True, False])
@pytest.mark.parametrize("transpose", [True, False])
def test_products_with_q(dtype, left, transpose):
    (reflectors, taus), _ = scipy_linalg.qr(matrix(5, 3, dtype=dtype), mode="raw")
    q = np.eye(5)
    for j, tau in enumerate(wide(taus)):
        v = np.r_[np.zeros(j), 1, wide(reflectors)[j + 1 :, j]]
        q = q @ (np.eye(5) - tau * np.outer(v, v.conj()))
    q, c = q.conj().T if transpose else q, matrix(5, 5, dtype=dtype, seed=1)
    assert_rounded(
        hloracle.exact(lax.linalg.ormqr, reflectors, taus, c, left=left, transpose=transpose),
        q @ c if left else c @ q,
    )


@pytest.mark.filterwarnings("ignore::hloracle.UncertifiedWarning")
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("seed", range(3))
def test_a_schur_form_is_one(dtype, seed):
    a = matrix(6, 6, dtype=dtype, seed=seed)
    t, z = hloracle.exact(lax.linalg.schur, a)
    assert np.allclose(z @ t @ z.conj().T, a, atol=2e-6) and np.allclose(z.conj().T @ z, np.eye(6), atol=1e-6)
    blocks = np.flatnonzero(np.diag(t, -1))
    assert (
        not np.tril(t, -2).any()
        and len(blocks) == (dtype == np.float32) * (np.linalg.eigvals(a).imag > 0).sum()
    )
    assert all(t[j, j] == t[j + 1, j + 1] and t[j, j + 1] * t[j + 1, j] < 0 for j in blocks)


def rebuilt_from_schur(a):
    t, z = lax.linalg.schur(a)
    return z @ t @ z.conj().mT


def product_with_q(a):
    return lax.linalg.ormqr(a, (2 / (1 + (abs(jnp.tril(a, -1)) ** 2).sum(-2))).astype(a.dtype), a.mT)


FORMS = {
    "hessenberg": lax.linalg.hessenberg,
    "tridiagonal": functools.partial(lax.linalg.tridiagonal, lower=False),
    "pivoted-qr": lambda a: abs(lax.linalg.qr(a, pivoting=True)[1]),
    "product-with-q": product_with_q,
    "schur": rebuilt_from_schur,
}


@pytest.mark.parametrize("name", FORMS)
def test_lapacks_answers_raise_no_alarm_and_spoilt_ones_do(name):
    verdicts = []
    for seed in range(MATRICES):
        n, dtype = 2 + seed % 7, [*TYPES, np.float64][seed % 3]
        a = (matrix(2, n, n, dtype=dtype, seed=seed) / (4.0 if seed % 5 == 4 else 1) ** np.arange(n)).astype(
            dtype
        )
        with jax.enable_x64(True):
            result = hloracle.check(FORMS[name], a)
            spoilt = jax.tree.map(lambda x: x * (1 + 2**-8), FORMS[name](a))
            assert result.verdict != "fail", (seed, result)
            assert not result or hloracle.check(FORMS[name], a, actual=spoilt).verdict == "fail", seed
        verdicts.append(str(result.verdict))
    print(name, {verdict: verdicts.count(verdict) for verdict in set(verdicts)})
    assert verdicts.count("pass") >= 0.8 * MATRICES


def lowered_for(platform, function, *arguments):
    return jax.jit(function).trace(*arguments).lower(lowering_platforms=(platform,)).as_text("hlo")


def test_updates_that_only_a_gpu_has_a_kernel_for():
    a, w = normal(5, 5), normal(5)
    r = np.linalg.cholesky(a @ a.T + np.eye(5, dtype=np.float32)).T
    text = lowered_for("cuda", lax.linalg.cholesky_update, r, w)
    assert "cu_cholesky_update_ffi" in text
    assert_rounded(hloracle.exact(text, r, w), np.linalg.cholesky(wide(r).T @ r + np.outer(wide(w), w)).T)
    text = lowered_for("cuda", functools.partial(lax.linalg.symmetric_product, alpha=2.0, beta=0.5), a, r)
    assert "cusolver_syrk_ffi" in text
    assert_rounded(np.tril(hloracle.exact(text, a, r)), np.tril(2 * wide(a) @ a.T + r / 2))


def test_a_block_scaled_product():
    a, b = (normal(1, 4, 64, dtype=jnp.float8_e4m3fn, seed=seed) for seed in (0, 1))
    scales = [np.exp2(normal(1, 4, 2, seed=seed).round()).astype(jnp.float8_e8m0fnu) for seed in (0, 1)]
    text = lowered_for("cuda", jax.nn.scaled_matmul, a, b, *scales)
    x, y = (
        each.astype(float) * scale.astype(float).repeat(32, -1)
        for each, scale in zip((a, b), scales, strict=True)
    )
    assert "block_scaled_dot" in text
    assert_rounded(hloracle.exact(text, a, b, *scales), x @ y.mT)


@pytest.mark.parametrize("columns", [(), (3,)])
def test_a_sparse_product_with_empty_rows_and_padding(columns):
    from jax.experimental import sparse

    dense = normal(6, 5) * (normal(6, 5, seed=1) > 0) * np.float32([0, 1, 1, 0, 0, 1])[:, None]
    a, x = sparse.BCSR.fromdense(dense, nse=20), normal(5, *columns)
    assert_rounded(hloracle.exact(lambda a, x: a @ x, a, x), wide(dense) @ x)
    hloracle.assert_conforms(lambda a, x: a @ x, a, x, min_bits=18)


def test_a_ragged_dot_with_sizes_for_each_batch():
    x, w, sizes = normal(2, 6, 3), normal(2, 3, 3, 4), np.int32([[1, 0, 5], [2, 2, 1]])
    text = lowered_for("tpu", jax.vmap(lax.ragged_dot), x, w, sizes)
    wanted = np.zeros((2, 6, 4))
    for batch in range(2):
        for row, group in enumerate(np.repeat(range(3), sizes[batch])):
            wanted[batch, row] = wide(x[batch, row]) @ w[batch, group]
    assert "ragged-dot" in text
    assert_rounded(hloracle.exact(text, x, w, sizes), wanted)
