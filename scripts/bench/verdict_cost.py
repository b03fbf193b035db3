"""CPU seconds of `hloracle.check(f, ..., actual=...)`, over those of XLA's rerun in f64 with its compilation.

usage: verdict_cost.py [NAME...]     by default, the ten programs that nothing was tuned on

Each program has a process of its own, and another at a tenth of its size.
It exits with 1 if a target is missed.
"""

import json
import resource
import statistics
import subprocess
import sys
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

import hloracle


def alibi_attention(q: Any, k: Any, v: Any) -> Any:
    places = jnp.arange(q.shape[1])
    bias = -abs(places[:, None] - places) * 2.0 ** -jnp.arange(1, len(q) + 1)[:, None, None]
    return jax.nn.softmax(q @ k.mT / 8 + bias.astype(q.dtype)) @ v


def patch_embedding(images: Any, w: Any) -> Any:
    return jax.nn.standardize(lax.conv(images, w / 28, (16, 16), "VALID"), 1)


def focal_loss(logits: Any, labels: Any) -> Any:
    signed = jnp.where(labels > 1, logits, -logits)
    return -(jax.nn.sigmoid(-signed) ** 2 * jax.nn.log_sigmoid(signed)).mean()


def blur(images: Any) -> Any:
    taps = jax.nn.softmax(-(jnp.arange(-4, 5, dtype=images.dtype) ** 2) / 8)
    rows = lax.conv(images[:, None], taps.reshape(1, 1, 9, 1), (1, 1), "SAME")
    return lax.conv(rows, taps.reshape(1, 1, 1, 9), (1, 1), "SAME")


def gru(xs: Any, w: Any) -> Any:
    def step(h: Any, x: Any) -> Any:
        update, reset, new = jnp.split(h @ w / 16, 3, -1)
        gate = jax.nn.sigmoid(update + x)
        return (gate * h + (1 - gate) * jnp.tanh(x + jax.nn.sigmoid(reset) * new),) * 2

    return lax.scan(step, xs[0], xs)[1]


def kepler(mean: Any) -> Any:
    return lax.fori_loop(0, 6, lambda _, e: e - (e - 0.3 * jnp.sin(e) - mean) / (1 - 0.3 * jnp.cos(e)), mean)


def whiten(x: Any) -> Any:
    x -= x.mean(0)
    return jax.scipy.linalg.solve_triangular(jnp.linalg.cholesky(x.T @ x / len(x)), x.T, lower=True)


def neighbours(queries: Any, points: Any) -> Any:
    return lax.top_k(2 * queries @ points.T - (points**2).sum(1), 10)


def low_pass(images: Any) -> Any:
    rows, columns = jnp.fft.fftfreq(256, dtype=images.dtype), jnp.fft.rfftfreq(256, dtype=images.dtype)
    return jnp.fft.irfft2(jnp.fft.rfft2(images) * jnp.exp(-20 * (rows[:, None] ** 2 + columns**2)))


def orthogonalise(x: Any) -> Any:
    x /= jnp.linalg.norm(x)
    for _ in range(3):
        gram = x.T @ x
        x = 3.4445 * x + x @ (2.0315 * gram @ gram - 4.775 * gram)
    return x


def segment_max(x: Any, keys: Any) -> Any:
    return jax.ops.segment_max(x, (abs(keys) * 300).astype("i4"), 1000)


# The first size of the first shape is the one that is scaled, in each shape that has it.
Programs = dict[str, tuple[Any, str, list[tuple[int, ...]]]]
UNTUNED: Programs = {
    "alibi-bf16": (alibi_attention, "bfloat16", [(10, 1024, 64)] * 3),
    "patches-f32": (patch_embedding, "float32", [(20, 3, 224, 224), (768, 3, 16, 16)]),
    "focal-f32": (jax.grad(focal_loss), "float32", [(4000, 1000)] * 2),
    "blur-f32": (blur, "float32", [(10, 512, 512)]),
    "gru-bf16": (gru, "bfloat16", [(100, 32, 256), (256, 768)]),
    "kepler-f64": (kepler, "float64", [(300_000,)]),
    "whiten-f32": (whiten, "float32", [(4000, 256)]),
    "neighbours-f32": (neighbours, "float32", [(1000, 128), (8192, 128)]),
    "low-pass-f32": (low_pass, "float32", [(20, 256, 256)]),
    "muon-bf16": (orthogonalise, "bfloat16", [(2000, 512)]),
}
# The costliest that are known, among about a hundred.
COSTLIEST: Programs = {
    "sum-f32": (lambda x: (x * x).sum(), "float32", [(4096, 4096)]),
    "segment-max-f32": (segment_max, "float32", [(50_000, 64), (50_000,)]),
    "normal-cdf-f64": (jax.scipy.special.ndtr, "float64", [(1000, 1000)]),
}
PROGRAMS = UNTUNED | COSTLIEST


def measure(name: str, scale: float) -> dict[str, Any]:
    """The seconds and the peak GiB, after the rerun and after the check."""
    jax.config.update("jax_enable_x64", True)
    function, dtype, shapes = PROGRAMS[name]
    random = np.random.default_rng(0)
    sizes = [(int(n * scale) if n == shapes[0][0] else n, *rest) for n, *rest in shapes]
    args = [jnp.asarray(random.standard_normal(size), dtype) for size in sizes]
    wide, actual = jax.block_until_ready(([each.astype("f8") for each in args], jax.jit(function)(*args)))

    def cost_of(work: Any) -> tuple[Any, list[float]]:
        start = time.process_time()
        return work(), [
            time.process_time() - start,
            resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        ]

    _, rerun = cost_of(lambda: jax.block_until_ready(jax.jit(lambda *each: function(*each))(*wide)))
    result, check = cost_of(lambda: hloracle.check(function, *args, actual=actual, min_bits=1))
    return {"costs": [rerun, check], "verdict": f"{result.verdict}, {result.checked_bits} bits"}


def measured(name: str, scale: float) -> Any:
    return json.loads(subprocess.check_output([sys.executable, __file__, "--child", name, str(scale)]))


def is_within_target(names: list[str]) -> bool:
    ratios, growths = [], []
    for name in names:
        whole, tenth = measured(name, 1), measured(name, 0.1)
        (rerun, _), (seconds, peak) = whole["costs"]
        ratios.append(seconds / rerun)
        growths.append(np.divide(whole["costs"], tenth["costs"]))
        print(
            f"{name:16} {ratios[-1]:4.1f} times, {seconds:.1f} s, {peak:.1f} GiB: {whole['verdict']}",
            flush=True,
        )
    mean = statistics.geometric_mean(ratios)
    of_rerun, of_check = np.exp(np.log(growths).mean(0))
    print(f"geometric mean: {mean:.1f}")
    for what, check, rerun in zip(["time", "memory"], of_check, of_rerun, strict=True):
        print(f"from a tenth of the size, {what} grows {check:.2f} times, and the rerun's {rerun:.2f}")
    return bool(mean <= 8 and max(ratios) <= 25 and all(of_check <= of_rerun))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        print(json.dumps(measure(sys.argv[2], float(sys.argv[3]))))
    else:
        sys.exit(not is_within_target(sys.argv[1:] or list(UNTUNED)))
