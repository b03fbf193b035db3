"""The package on JAX's default device. That is the CPU, unless HLORACLE_TEST_DEVICE is set."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import normal
from jax import lax

import hloracle

DEVICE = jax.devices()[-1]
TYPES = [jnp.float32, jnp.bfloat16, jnp.float16]


def placed(*shape, dtype=np.float32, seed=0):
    return jax.device_put(normal(*shape, dtype=dtype, seed=seed), DEVICE)


def block(x, w):
    hidden = jax.nn.gelu(jax.nn.standardize(x) @ w / 8)
    return jax.nn.softmax(hidden @ hidden.T / 8) @ x


def convolve(x, w):
    return lax.conv_general_dilated(x, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))


@pytest.mark.parametrize("dtype", TYPES)
def test_a_block_passes_and_each_step_is_traced(dtype):
    result = hloracle.assert_conforms(
        block, placed(16, 64, dtype=dtype), placed(64, 64, dtype=dtype), trace=True
    )
    assert result.backend == f"xla:{DEVICE.platform}"
    assert [step.verdict for step in result.trace if step.opcode == "dot"] == ["pass"] * 3


@pytest.mark.parametrize("dtype", TYPES)
def test_a_convolution_and_its_gradients_pass(dtype):
    x, w, g = (
        placed(*shape, dtype=dtype, seed=n)
        for n, shape in enumerate([(2, 8, 8, 32), (3, 3, 32, 32), (2, 8, 8, 32)])
    )
    hloracle.assert_conforms(
        lambda x, w, g: (convolve(x, w), jax.vjp(convolve, x, w)[1](g)), x, w, g, min_bits=5
    )


def test_highest_precision_is_checked_closely():
    x = placed(64, 64)
    assert hloracle.assert_conforms(lambda x: x @ x, x, precision="highest", min_bits=19).correct_bits > 21


def test_a_product_in_bf16_fails_as_an_answer_in_f32():
    x = placed(64, 64)
    sloppy = (x.astype(jnp.bfloat16) @ x.astype(jnp.bfloat16)).astype(jnp.float32)
    assert hloracle.check(lambda x: jnp.dot(x, x, precision="highest"), x, actual=sloppy).verdict == "fail"


@pytest.mark.parametrize("terms", [256, 4096])
def test_a_long_f8_product_passes(terms):
    a, b = (placed(16, terms, dtype=jnp.float8_e4m3fn, seed=seed) for seed in (0, 1))
    hloracle.assert_conforms(lambda a, b: jnp.dot(a, b.T, preferred_element_type=jnp.float32), a, b)


@pytest.mark.parametrize("function", [jnp.sort, jnp.argsort], ids=["keys", "pairs"])
def test_the_compiled_module_of_a_long_sort_is_the_same_function(function):
    x = placed(30000)
    assert hloracle.compare(function, jax.jit(function).lower(x).compile(), x).verdict == "pass"


def test_a_sweep_stays_within_the_budget():
    sweep = hloracle.sweep("tanh", jnp.float32, samples=20000)
    assert sweep and 0 < sweep.max_ulp <= sweep.budget
