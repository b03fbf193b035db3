"""CPU seconds of `hloracle.check(f, ..., actual=...)`, over those of XLA's rerun in f64 with its compilation.

usage: verdict_cost.py [NAME...]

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


def rotary(x: Any) -> Any:
    angles = jnp.outer(jnp.arange(x.shape[0]), 1e4 ** -jnp.linspace(0, 1, x.shape[-1] // 2))[:, None]
    cos, sin = (f(angles).astype(x.dtype) for f in (jnp.cos, jnp.sin))
    a, b = jnp.split(x, 2, -1)
    return jnp.concatenate([a * cos - b * sin, b * cos + a * sin], -1)


def routed(x: Any, router: Any) -> Any:
    return jax.nn.softmax(lax.top_k(x @ router / 32, 4)[0])


def depthwise(x: Any, w: Any) -> Any:
    return jax.nn.silu(lax.conv_general_dilated(x, w, (1, 1), "SAME", feature_group_count=len(w)))


def recurrence(xs: Any, w: Any) -> Any:
    def step(h: Any, x: Any) -> Any:
        return (jnp.tanh(h @ w / 32 + x),) * 2

    return lax.scan(step, xs[0], xs)[1]


def contrastive(a: Any, b: Any) -> Any:
    a, b = (x / jnp.linalg.norm(x, axis=-1, keepdims=True) for x in (a, b))
    return -jnp.trace(jax.nn.log_softmax(10 * a @ b.T))


def logistic_loss(w: Any, x: Any) -> Any:
    return jax.nn.softplus(x @ w / 16).mean()


def gravity(x: Any) -> Any:
    gaps = x[:, None] - x
    return (gaps * ((gaps**2).sum(-1, keepdims=True) + 0.01) ** -1.5).sum(1)


def adam(w: Any, g: Any, m: Any, v: Any) -> Any:
    m, v = 0.9 * m + 0.1 * g, 0.999 * v * v + 0.001 * g * g
    return w - 1e-3 * m / (jnp.sqrt(v) + 1e-8), m, v


def segment_sum(x: Any, keys: Any) -> Any:
    return jax.ops.segment_sum(x, (abs(keys) * 100).astype("i4") % 256, 256)


def fp8_product(x: Any, w: Any) -> Any:
    return lax.dot(x.astype("float8_e4m3fn"), w.astype("float8_e4m3fn"), preferred_element_type="f4")


def int8_product(x: Any, w: Any) -> Any:
    a, b = (jnp.clip(jnp.round(each * 32), -127, 127).astype("i1") for each in (x, w))
    return lax.dot(a, b, preferred_element_type="i4").astype(x.dtype) / 1024


def dropout(x: Any) -> Any:
    return jnp.where(jax.random.bernoulli(jax.random.key(0), jnp.float32(0.9), x.shape), x / 0.9, 0)


# The first size of the first shape is the one that is scaled, in each shape that has it.
PROGRAMS: dict[str, tuple[Any, str, list[tuple[int, ...]]]] = {
    "rotary-bf16": (rotary, "bfloat16", [(2000, 16, 128)]),
    "layer-norm-f16": (jax.nn.standardize, "float16", [(3000, 1024)]),
    "router-f32": (routed, "float32", [(8000, 1024), (1024, 64)]),
    "depthwise-f32": (depthwise, "float32", [(10, 96, 56, 56), (96, 1, 3, 3)]),
    "recurrence-f32": (recurrence, "float32", [(200, 32, 256), (256, 256)]),
    "contrastive-f32": (jax.grad(contrastive), "float32", [(1500, 256), (1500, 256)]),
    "cumsum-f32": (lambda x: jnp.cumsum(x, 1), "float32", [(500, 4096)]),
    "singular-f32": (lambda a: jnp.linalg.svd(a, compute_uv=False), "float32", [(500, 200)]),
    "log-det-f64": (lambda a: jnp.linalg.slogdet(a @ a.T)[1], "float64", [(300, 600)]),
    "gradient-f64": (lambda x, w: jax.grad(logistic_loss)(w, x), "float64", [(4000, 256), (256, 64)]),
    "adam-f32": (adam, "float32", [(2048, 2048)] * 4),
    "segment-sum-f32": (segment_sum, "float32", [(16384, 256), (16384,)]),
    "fp8-product": (fp8_product, "bfloat16", [(1024, 2048), (2048, 1024)]),
    "qr-f32": (jnp.linalg.qr, "float32", [(512, 256)]),
    "erf-gelu-f32": (lambda x: jax.nn.gelu(x, approximate=False), "float32", [(2048, 2048)]),
    "int8-product": (int8_product, "float32", [(1000, 1024), (1024, 1024)]),
    "dropout-bf16": (dropout, "bfloat16", [(2048, 2048)]),
    "gravity-f64": (gravity, "float64", [(700, 3)]),
}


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
        sys.exit(not is_within_target(sys.argv[1:] or list(PROGRAMS)))
