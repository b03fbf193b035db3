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


def grouped_attention(q: Any, k: Any, v: Any) -> Any:
    return jax.nn.dot_product_attention(q, k, v, is_causal=True, local_window_size=(128, 0))


def group_norm(x: Any, scale: Any) -> Any:
    groups = jax.nn.standardize(x.reshape(len(x), -1, 32, 4), (1, 3))
    return jax.nn.silu(groups.reshape(x.shape) * scale)


def contrastive_loss(a: Any, b: Any) -> Any:
    a, b = (each / jnp.linalg.norm(each, axis=1, keepdims=True) for each in (a, b))
    return -jnp.trace(jax.nn.log_softmax(10 * a @ b.T)) / len(a)


def lion(weights: Any, gradient: Any, momentum: Any) -> Any:
    step = jnp.sign(0.9 * momentum + 0.1 * gradient) + 0.01 * weights
    return weights - 1e-3 * step, 0.99 * momentum + 0.01 * gradient


def mel_spectrum(frames: Any, bank: Any) -> Any:
    return jnp.log(abs(jnp.fft.rfft(frames)) ** 2 @ jax.nn.softmax(4 * bank, 0) + 1e-5)


def forward_algorithm(emissions: Any, transitions: Any) -> Any:
    def step(alpha: Any, emission: Any) -> Any:
        return jax.nn.logsumexp(alpha[..., None] + jax.nn.log_softmax(transitions), 1) + emission, None

    return lax.scan(step, emissions[0], emissions)[0]


def waves(u: Any) -> Any:
    def step(_: Any, fields: Any) -> Any:
        now, before = fields
        around = sum(jnp.roll(now, shift, axis) for shift in (1, -1) for axis in (0, 1))
        return 2 * now - before + 0.2 * (around - 4 * now), now

    return lax.fori_loop(0, 30, step, (u, u))[0]


def mixture(x: Any, means: Any) -> Any:
    shares = jax.nn.softmax(x @ means.T / 4 - (means**2).sum(1) / 8)
    return shares.T @ x / shares.sum(0)[:, None]


def ridge(x: Any, y: Any) -> Any:
    return jax.scipy.linalg.solve(x.T @ x + jnp.eye(x.shape[1], dtype=x.dtype), x.T @ y, assume_a="pos")


def pooled_convolution(x: Any, w: Any) -> Any:
    features = jax.nn.relu(lax.conv(x, w / 12, (1, 1), "SAME"))
    return lax.reduce_window(features, -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")


# The first size of the first shape is the one that is scaled, in each shape that has it.
Programs = dict[str, tuple[Any, str, list[tuple[int, ...]]]]
UNTUNED: Programs = {
    "window-bf16": (grouped_attention, "bfloat16", [(10, 512, 8, 64), (10, 512, 2, 64), (10, 512, 2, 64)]),
    "group-norm-bf16": (group_norm, "bfloat16", [(10, 64, 64, 128), (128,)]),
    "contrastive-f32": (jax.grad(contrastive_loss), "float32", [(2000, 256)] * 2),
    "lion-f32": (lion, "float32", [(2000, 2048)] * 3),
    "mel-f32": (mel_spectrum, "float32", [(5000, 512), (257, 80)]),
    "hmm-f32": (forward_algorithm, "float32", [(100, 16, 64), (64, 64)]),
    "waves-f64": (waves, "float64", [(500, 512)]),
    "mixture-f64": (mixture, "float64", [(20_000, 32), (64, 32)]),
    "ridge-f32": (ridge, "float32", [(8000, 512), (8000, 16)]),
    "pooled-f32": (pooled_convolution, "float32", [(20, 16, 112, 112), (32, 16, 3, 3)]),
}
# The costliest that are known, among about 250.
COSTLIEST: Programs = {
    "gram-f32": (lambda x: x.T @ x, "float32", [(2_000_000, 3)]),
    "vdot-f64": (jnp.vdot, "float64", [(2_000_000,)] * 2),
    "some-nan-f32": (lambda x: 2 * jnp.sqrt(x + 3), "float32", [(2000, 2048)]),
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
