"""Functions of jax.scipy, jax.nn, jax.random and jnp.linalg, each with ordinary f32 arguments."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy.cluster.vq
import jax.scipy.integrate
import jax.scipy.ndimage
import jax.scipy.signal
import jax.scipy.sparse.linalg
import numpy as np

Call = tuple[Callable[..., Any], tuple[Any, ...]]

_random = np.random.default_rng(0)
X, Y = _random.standard_normal((2, 6, 6), np.float32)
V, W = _random.standard_normal((2, 6), np.float32)
A, B, C = _random.uniform(1.5, 4, (3, 6, 6)).astype(np.float32)  # shape parameters
P = _random.uniform(0.1, 0.9, (6, 6)).astype(np.float32)  # probabilities
K = _random.integers(0, 5, (6, 6)).astype(np.float32)  # counts
DEFINITE = X @ X.T + 6 * np.eye(6, dtype=np.float32)
DOMINANT = X + 6 * np.eye(6, dtype=np.float32)
SIMPLEX = P[0] / P[0].sum()
KEY = np.array([0, 7], np.uint32)
SHAPE = {"shape": (6, 6)}

# For each module: the names, their arguments, and their static keywords.
_TABLE: dict[str, list[tuple[Any, ...]]] = {
    "nn": [
        ("celu elu gelu glu hard_sigmoid hard_silu hard_tanh leaky_relu log_sigmoid log_softmax", (X,)),
        ("logsumexp mish relu relu6 selu sigmoid silu soft_sign softmax softplus sparse_plus", (X,)),
        ("sparse_sigmoid squareplus standardize tanh", (X,)),
        ("log1mexp", (A,)),
        ("one_hot", (K.astype(np.int32),), {"num_classes": 5}),
        ("dot_product_attention", (X[:, None], Y[:, None], A[:, None]), {"is_causal": True}),
    ],
    "scipy.special": [
        ("erf erfc expit i0 i0e i1 i1e log_ndtr log_softmax logsumexp ndtr softmax", (X,)),
        ("digamma entr exp1 expi factorial gamma gammaln gammasgn spence sici fresnel", (A,)),
        ("erfinv logit ndtri", (P,)),
        ("beta betaln gammainc gammaincc kl_div poch rel_entr xlog1py xlogy zeta", (A, B)),
        ("betainc", (A, B, P)),
        ("hyp1f1", (A, B, P)),
        ("polygamma", (np.int32(2), A)),
        ("multigammaln", (A,), {"d": 2}),
    ],
    "scipy.stats": [
        ("norm.logpdf norm.cdf norm.logcdf cauchy.logpdf cauchy.cdf laplace.logpdf laplace.cdf", (X,)),
        ("logistic.logpdf logistic.cdf gumbel_r.logpdf sem rankdata", (X,)),
        ("expon.logpdf expon.cdf uniform.logpdf norm.ppf", (P,)),
        ("t.logpdf gennorm.logpdf vonmises.logpdf", (X, A)),
        ("gamma.logpdf gamma.cdf chi2.logpdf chi2.cdf", (A, B)),
        ("pareto.logpdf", (A, B)),
        ("beta.logpdf beta.cdf", (P, A, B)),
        ("poisson.logpmf poisson.cdf", (K, A)),
        ("binom.logpmf nbinom.logpmf", (K, K + 3, P)),
        ("betabinom.logpmf", (K, K + 3, A, B)),
        ("geom.logpmf", (K + 1, P)),
        ("bernoulli.logpmf", (K % 2, P)),
        ("truncnorm.logpdf", (P, -A, B)),
        ("dirichlet.logpdf", (SIMPLEX, A[0])),
        ("multivariate_normal.logpdf", (X, V, DEFINITE)),
    ],
    "scipy.linalg": [
        ("det inv lu lu_factor qr svd polar hessenberg schur expm", (DOMINANT,)),
        ("cholesky eigh sqrtm", (DEFINITE,)),
        ("solve solve_triangular solve_sylvester", (DOMINANT, Y)),
        ("toeplitz", (V,)),
        ("block_diag expm_frechet", (X / 4, Y)),
        ("eigh_tridiagonal", (V, W[1:]), {"eigvals_only": True}),
    ],
    "scipy": [
        ("fft.dct fft.idct fft.dctn integrate.trapezoid signal.detrend", (X,)),
        ("signal.convolve signal.convolve2d signal.correlate signal.fftconvolve cluster.vq.vq", (X, Y)),
        ("sparse.linalg.cg sparse.linalg.bicgstab", (DEFINITE, V), {"maxiter": 3}),
        ("ndimage.map_coordinates", (X, [A[0], B[0]]), {"order": 1}),
    ],
    "numpy.linalg": [
        ("cond det eig eigvals inv matrix_norm matrix_rank norm pinv qr slogdet svd svdvals", (DOMINANT,)),
        ("trace vector_norm diagonal matrix_transpose", (X,)),
        ("cholesky eigh eigvalsh", (DEFINITE,)),
        ("solve lstsq matmul tensordot vecdot", (DOMINANT, Y)),
        ("cross", (X[:, :3], Y[:, :3])),
        ("outer", (V, W)),
        ("multi_dot", ([X, Y, A],)),
        ("matrix_power", (X,), {"n": 3}),
        ("tensorinv", (DOMINANT,), {"ind": 1}),
        ("tensorsolve", (DOMINANT, V)),
    ],
    "random": [
        ("bits cauchy exponential gumbel laplace logistic maxwell normal rademacher uniform", (KEY,), SHAPE),
        ("chisquare gamma loggamma pareto poisson rayleigh t wald lognormal dirichlet", (KEY, A), SHAPE),
        ("bernoulli geometric", (KEY, P)),
        ("beta f", (KEY, A, B)),
        ("weibull_min", (KEY, A, B), SHAPE),
        ("binomial", (KEY, K + 3, P)),
        ("categorical permutation", (KEY, X)),
        ("choice", (KEY, V), {"shape": (3,)}),
        ("truncated_normal", (KEY, -A, B)),
        ("triangular", (KEY, -A, P, B)),
        ("multivariate_normal", (KEY, V, DEFINITE)),
        ("randint", (KEY,), SHAPE | {"minval": 0, "maxval": 100}),
        ("orthogonal", (KEY,), {"n": 4}),
        ("ball", (KEY,), {"d": 3}),
        ("split", (KEY,)),
        ("fold_in", (KEY, np.uint32(3))),
    ],
}
# What the table's form does not fit.
_OTHERS: dict[str, Call] = {
    "scipy.linalg.solve_sylvester": (jax.scipy.linalg.solve_sylvester, (DOMINANT, DEFINITE, Y)),
    "scipy.linalg.qr(pivoting)": (functools.partial(jax.scipy.linalg.qr, pivoting=True), (X,)),
    "scipy.linalg.cho_solve": (lambda a, b: jax.scipy.linalg.cho_solve((a, True), b), (DEFINITE, Y)),
    "scipy.linalg.qr_multiply": (lambda a, c: jax.scipy.linalg.qr_multiply(a, c), (DOMINANT, Y)),
    "scipy.linalg.funm": (lambda a: jax.scipy.linalg.funm(a, jnp.exp), (X,)),
    "random.dirichlet": (jax.random.dirichlet, (KEY, A)),
}


def _rows() -> Iterator[tuple[str, Call]]:
    for module, rows in _TABLE.items():
        for names, arguments, *keywords in rows:
            for name in names.split():
                function = operator.attrgetter(f"{module}.{name}")(jax)
                yield f"{module}.{name}", (functools.partial(function, **dict(*keywords)), arguments)


FUNCTIONS: dict[str, Call] = dict(_rows()) | _OTHERS
