"""Flax NNX, Equinox, Diffrax and Optax, as their users write them."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from conftest import normal

import hloracle

X, Y = normal(8, 4), normal(8, 2)


def library(name):
    """Each release of these imports on some releases of JAX only."""
    try:
        return __import__(name, fromlist=["_"])
    except (ImportError, AttributeError) as error:
        pytest.skip(f"{name} does not import: {error}")


def paths(result):
    return [output.path for output in result.outputs]


def training(rate):
    nnx, optax = library("flax.nnx"), library("optax")
    model = nnx.Linear(4, 2, rngs=nnx.Rngs(0))

    def step(model, optimizer, x, y):
        loss, gradients = nnx.value_and_grad(lambda model: ((model(x) - y) ** 2).mean())(model)
        optimizer.update(model, gradients)
        return loss

    return step, model, nnx.Optimizer(model, optax.sgd(rate), wrt=nnx.Param)


@pytest.mark.parametrize("jitted", [False, True])
def test_flax_the_weights_of_a_training_step_are_judged_and_the_callers_stay(jitted):
    step, model, optimizer = training(0.1)
    before = np.array(model.kernel[...])
    result = hloracle.assert_conforms(
        library("flax.nnx").jit(step) if jitted else step, model, optimizer, X, Y
    )
    assert {"model['kernel']", "model['bias']", "optimizer['step']"} <= set(paths(result))
    assert np.array_equal(model.kernel[...], before) and optimizer.step[...] == 0


def test_flax_a_step_that_writes_nan_into_its_weights_is_found():
    step, model, optimizer = training(np.nan)
    result = hloracle.check(step, model, optimizer, X, Y, finite=True)
    assert result.verdict == "fail" and result.message.startswith("model['bias']: a NaN")
    assert result.outputs[0].verdict == "pass" and np.isfinite(model.kernel[...]).all()


def test_flax_a_fault_that_only_the_state_shows_fails(degrade):
    step, model, optimizer = training(0.1)
    degrade("dot_general")
    assert hloracle.check(step, model, optimizer, X, Y, outputs="model['kernel']").verdict == "fail"


def test_flax_a_module_that_is_the_function_has_its_statistics_judged():
    nnx = library("flax.nnx")
    norm = nnx.BatchNorm(4, rngs=nnx.Rngs(0))
    assert paths(hloracle.assert_conforms(norm, X)) == ["", "self['mean']", "self['var']"]
    assert not norm.mean[...].any()


def test_flax_shared_weights_stay_shared():
    nnx = library("flax.nnx")
    first, second = (nnx.Linear(4, 4, use_bias=False, rngs=nnx.Rngs(seed)) for seed in (0, 1))
    second.kernel = first.kernel

    def double_then_read(first, second):
        first.kernel[...] *= 2
        return second.kernel[...]

    assert np.array_equal(hloracle.exact(double_then_read, first, second), 2 * first.kernel[...])


def test_a_dict_or_a_ref_that_is_updated_in_place():
    def count(state, total, x):
        state["sum"] = state["sum"] + x
        total[...] += x.sum()

    state, total = {"sum": X, "other": Y}, jax.new_ref(jnp.float32(1))
    assert paths(hloracle.assert_conforms(count, state, total, X)) == ["state['sum']", "total"]
    assert state["sum"] is X and total[...] == 1


def test_equinox_modules_as_the_function_as_arguments_and_as_results():
    eqx = library("equinox")
    model = eqx.nn.MLP(4, 2, 8, 2, activation=jnp.tanh, key=jax.random.key(0))
    assert hloracle.assert_conforms(model, X[0]).checked_bits > 15

    @eqx.filter_jit
    def descend(model, x, rows):
        gradients = eqx.filter_grad(lambda model: (jax.vmap(model)(x[:rows]) ** 2).mean())(model)
        return eqx.apply_updates(model, jax.tree.map(lambda g: -0.1 * g, gradients))

    assert ".layers[0].weight" in paths(hloracle.assert_conforms(descend, model, X, 5))
    assert hloracle.check(descend, model, X, 5, actual=descend(model, X, 5)).verdict == "pass"
    assert hloracle.check(descend, model, X, 5, actual=descend(model, X, 6)).verdict == "fail"
    assert hloracle.exact(descend, model, X, 5).activation is jnp.tanh


def test_equinox_a_guard_matters_only_if_it_is_reached():
    eqx = library("equinox")

    def root(x):
        return jnp.sqrt(eqx.error_if(x, x.min() < 0, "negative"))

    assert hloracle.assert_conforms(root, abs(X), trace=True).trace
    with pytest.raises(hloracle.Unsupported, match=r"from \S+\.py:\d+ calls .*custom_calls="):
        hloracle.exact(root, X)


@pytest.mark.parametrize("adaptive", [False, True])
@pytest.mark.parametrize("backend", [None, "xla", "cpu"])
def test_diffrax_with_its_defaults(adaptive, backend):
    diffrax = library("diffrax")
    control = {"stepsize_controller": diffrax.PIDController(1e-3, 1e-6)} if adaptive else {}

    def solve(y):
        term = diffrax.ODETerm(lambda t, y, _: -y)
        return diffrax.diffeqsolve(term, diffrax.Tsit5(), 0, 1, 0.125, y, **control).ys[0]

    hloracle.assert_conforms(solve, X[0], backend=backend, min_bits=10)
    assert np.allclose(hloracle.exact(solve, X[0]), X[0] * np.exp(-1), rtol=1e-3)


def test_optax_a_step_of_adamw():
    optax = library("optax")
    optimiser, weights = optax.chain(optax.clip_by_global_norm(1), optax.adamw(1e-2)), {"w": normal(4, 2)}

    def step(weights, state):
        gradients = jax.grad(lambda weights: ((X @ weights["w"] - Y) ** 2).mean())(weights)
        updates, state = optimiser.update(gradients, state, weights)
        return optax.apply_updates(weights, updates), state

    assert hloracle.assert_conforms(step, weights, optimiser.init(weights), min_bits=12).correct_bits > 18
