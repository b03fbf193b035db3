"""Blame, reduce, explain, advise and compare on PyTorch programs."""

import copy
import functools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from torch_helpers import faulty_kernel, line_of, network, randn, torch

import hloracle

nn, F = torch.nn, torch.nn.functional
pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning", "ignore::DeprecationWarning", "ignore::FutureWarning"
)


def test_a_failure_is_blamed_on_its_module_and_replays(cases):
    model, x = network().eval(), randn(32, 8)
    with (
        faulty_kernel("gelu", lambda x, approximate="none": x * (1.702 * x).sigmoid()),
        pytest.raises(AssertionError) as caught,
    ):
        hloracle.assert_conforms(model, x)
    assert caught.value.result.blame.scope == "act"
    replayed = subprocess.run(
        [sys.executable, "-m", *caught.value.result.replay.split()], capture_output=True
    )
    assert replayed.returncode == 1 and b"outside what the contract allows" in replayed.stdout


def test_a_reduced_failure_is_a_few_lines_of_pytorch(tmp_path):
    def f(x, w):
        y = (x.t() @ w).exp()[1:]
        return F.layer_norm(torch.tanh(y - 1) * 3 + y, (6,))

    with faulty_kernel("tanh", torch.sin):
        found = hloracle.reduce(f, randn(4, 5), randn(4, 6), out=tmp_path / "case")
        assert "torch.tanh(x0)" in found.script and len(found.script.splitlines()) < 15
        assert [array.size for array in found.arguments] == [1]
        with pytest.raises(AssertionError, match="not close"):
            exec(found.script, {})
    exec((tmp_path / "case/repro.py").read_text(), {})
    assert (
        "torch:cpu"
        not in (tmp_path / "case/README.md").read_text().partition("hloracle check")[2].splitlines()[0]
    )


def test_explain_and_advise():
    def entropy(p):
        return -(p * p.log()).sum()

    origin = hloracle.explain(entropy, torch.tensor([0.5, -0.1])).origin
    assert (origin.opcode, origin.source, origin.cause) == ("log", line_of(entropy, "log"), "program")
    explained = hloracle.explain(lambda x: (1 + x).log(), randn(16).abs() * 1e-6)
    assert "log1p" in str(explained)
    advice = hloracle.advise(network().eval(), randn(32, 8), bits=14)
    assert advice.correct_bits >= 14 and [each.scope for each in advice.products] == ["up", "down"]


def test_compare_names_the_module():
    model, x = network().eval().bfloat16(), randn(32, 8, dtype=torch.bfloat16)
    other = copy.deepcopy(model)
    assert hloracle.assert_equivalent(model, other, x).formula_bits > 40
    other.norm.eps = 1e-3
    result = hloracle.compare(model, other, x)
    assert (result.evidence, result.blame.scope) == ("formula", "norm")
    assert result.blame.should_be == pytest.approx(1e-5)


@pytest.mark.parametrize("make", [torch.as_tensor, np.asarray, jnp.asarray])
def test_compare_takes_one_side_from_each_framework(make):
    def ours(batch, scale):
        assert isinstance(batch["x"], torch.Tensor)
        y = batch["x"][batch["at"]].softmax(-1) * scale
        return {"y": y, "best": y.argmax(-1)}

    def theirs(batch, scale, axis=-1):
        y = jax.nn.softmax(batch["x"][batch["at"]], axis) * scale
        return {"best": y.argmax(-1), "y": y}

    batch = {"x": make(randn(5, 7).numpy()), "at": make(np.array([4, 0, 2]))}
    assert hloracle.compare(ours, theirs, batch, 0.3) and hloracle.compare(theirs, ours, batch, 0.3)
    assert hloracle.compare(ours, functools.partial(theirs, axis=0), batch, 0.3).evidence == "formula"
