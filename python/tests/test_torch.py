"""PyTorch functions and modules as programs."""

import copy
import dataclasses
import functools
import random

import jax
import jax.numpy as jnp
import mpmath
import numpy as np
import pytest
from conftest import python
from torch_helpers import faulty_kernel, line_of, network, randn, torch

import hloracle
from hloracle import _arrays

nn, F = torch.nn, torch.nn.functional
pytestmark = pytest.mark.filterwarnings(
    "ignore::UserWarning", "ignore::DeprecationWarning", "ignore::FutureWarning"
)


def paths_of(result):
    return [output.path for output in result.outputs]


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.bfloat16, torch.float16])
def test_a_module_passes_and_a_small_error_fails(dtype):
    model, x = network().eval().to(dtype), randn(32, 8, dtype=dtype)
    result = hloracle.assert_conforms(model, x)
    assert (result.backend, result.contract) == ("torch:cpu", "torch-cpu")
    assert hloracle.check(model, x, actual=model(x))
    wrong = model(x) * (1 + 2.0 ** (1 - result.checked_bits))
    assert hloracle.check(model, x, actual=wrong, contract="torch-cpu").verdict == "fail"


def test_no_jax_is_needed():
    code = "import sys, torch, hloracle; sys.modules['jax'] = None; print(hloracle.check(torch.tanh, torch.ones(3)).verdict)"
    assert python("-c", code).split() == ["pass"]


@dataclasses.dataclass
class Batch:
    x: object
    scale: float


def test_trees_come_and_go():
    def f(batch, named, *, power):
        return {"top": batch.x.max(1), "both": [named["b"] ** power * batch.scale, None, "text"]}

    args = Batch(randn(3, 4), 0.5), {"b": randn(2), "a": randn(1)}
    assert paths_of(hloracle.assert_conforms(f, *args, power=2)) == [
        "['both'][0]",
        "['top'].values",
        "['top'].indices",
    ]
    exact = hloracle.exact(f, *args, power=2)
    assert torch.equal(exact["top"].indices, args[0].x.argmax(1)) and exact["both"][1:] == [None, "text"]
    assert paths_of(hloracle.check(f, *args, power=2, outputs="both")) == ["['both'][0]"]


def test_exact_values_are_mpmaths():
    x = randn(64) * 2
    gelu = [float(mpmath.mpf(v) * mpmath.ncdf(v)) for v in x.tolist()]
    assert torch.equal(hloracle.exact(F.gelu, x), torch.tensor(gelu, dtype=torch.float64).float())


def test_exact_rounds_only_where_the_function_asks():
    a, b = torch.tensor([256.0]).bfloat16(), torch.tensor([1.0]).bfloat16()
    cancel = lambda a, b: F.softplus(a + b) - a  # noqa: E731
    assert (hloracle.exact(cancel, a, b).item(), hloracle.exact(cancel, a, b, mode="rounded").item()) == (
        1,
        0,
    )
    assert hloracle.exact(lambda x: x.bfloat16().float(), torch.tensor([257.0])).item() == 256


def test_only_a_compiled_function_may_skip_a_cast():
    f, x = lambda x: x.bfloat16().float(), randn(64)
    assert hloracle.check(f, x, actual=x, contract="torch-cpu").verdict == "fail"
    compiled = torch.compile(f, backend="eager")
    assert hloracle.check(compiled, x, actual=x, contract="torch-cpu-inductor")
    assert hloracle.check(compiled, x).contract == "torch-cpu-inductor"


@pytest.mark.parametrize(
    "dtype",
    [torch.float32, torch.bfloat16, torch.float8_e4m3fn, torch.float8_e5m2, torch.complex64, torch.bool],
)
def test_tensors_cross_without_a_copy(dtype):
    x = randn(4, 4).to(dtype)
    assert _arrays.view(_arrays.borrow(x, "x")).ctypes.data == x.data_ptr()
    assert np.array_equal(_arrays.on_host(x).astype(complex), x.to(torch.complex128).numpy())
    assert hloracle.exact(torch.t, x).dtype == dtype


@pytest.mark.parametrize("dtype", [torch.float8_e4m3fn, torch.float8_e5m2])
def test_a_quantiser(dtype):
    x = torch.cat([randn(64) * 100, torch.tensor([1e6, -1e6])])
    hloracle.assert_conforms(lambda x: x.to(dtype).float(), x)
    assert hloracle.check(lambda x: x.to(dtype).float(), x[:64], actual=x[:64]).verdict == "fail"


def test_a_training_step_is_judged_and_leaves_no_mark():
    model, x = network(), randn(32, 8).requires_grad_()
    model.up.bias = None  # Its gradient is zero, and Adam would magnify what rounding leaves of it.
    optimiser = torch.optim.AdamW(model.parameters())

    def step(x):
        optimiser.zero_grad()
        loss = model(x).square().mean() * (1 + random.random())
        loss.backward()
        optimiser.step()
        return loss

    before, generators = copy.deepcopy(model.state_dict()), (torch.get_rng_state(), random.getstate())
    pending = model.down.weight.square().sum()
    paths = paths_of(hloracle.assert_conforms(step, x))
    assert {"", "x.grad", "model.up.weight", "model.up.weight.grad", "model.norm.running_var"} <= set(paths)
    assert sum("exp_avg_sq" in path for path in paths) == 5
    assert all(torch.equal(before[name], tensor) for name, tensor in model.state_dict().items())
    assert x.grad is None and not optimiser.state and all(each.grad is None for each in model.parameters())
    assert torch.equal(torch.get_rng_state(), generators[0]) and random.getstate() == generators[1]
    pending.backward()  # Autograd has seen no write.


def test_a_wrong_gradient_or_buffer_fails():
    def gradient(x):
        return torch.autograd.grad(x.tanh().sum(), x)

    x = randn(64).requires_grad_()
    assert hloracle.check(gradient, x) and hloracle.check(torch.func.grad(lambda x: x.tanh().sum()), x)
    with faulty_kernel("tanh_backward", lambda g, y: g * (1 - y * y) * 1.0001):
        result = hloracle.check(gradient, x)
    assert result.verdict == "fail" and result.blame.source == line_of(gradient, "tanh")

    class Counter(nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("total", torch.zeros(64))

        def forward(self, x):
            self.total = self.total + x.sin()
            return x

    with faulty_kernel("sin", torch.cos):
        result = hloracle.check(Counter(), x.detach())
    assert [(each.path, each.verdict) for each in result.outputs] == [("", "pass"), ("self.total", "fail")]


def test_writes_through_views():
    def f(x, cache):
        y = x.clone()
        rows = y[1:]
        y[:, 1:3] *= 2
        y.t()[0] = 1
        y[::2, ::3].add_(cache[0, :3])
        y.diagonal().neg_()
        y[y > 1] = 7
        cache[1] = rows.sum(0)
        return rows, y.unfold(1, 3, 2), y.view(torch.int32), torch.view_as_complex(y.view(4, 4, 2)).conj()

    x, cache = (randn(8, 8) * 4).round()[::2], torch.ones(2, 8)
    result = hloracle.assert_conforms(f, x, cache)
    assert paths_of(result)[-1] == "cache" and cache.eq(1).all()
    for exact, theirs in zip(hloracle.exact(f, x, cache), f(x, cache.clone()), strict=True):
        assert torch.equal(exact, theirs)
    assert "shares its memory" in hloracle.check(lambda a, b: a.add_(1) + b, cache, cache[0]).message


def test_a_cache_of_tables_gets_real_tensors():
    class Masked(nn.Module):
        @staticmethod
        @functools.cache
        def mask(size):
            return torch.ones(size, size).tril_()[None]

        def forward(self, x):
            return (x * self.mask(len(x))).exp()

    x = randn(4, 4)
    assert hloracle.assert_conforms(Masked(), x, trace=True).step_bits > 16
    assert torch.equal(Masked()(x), x.tril().exp()[None])


def test_autocast_is_respected():
    model, x = network().eval(), randn(32, 8)
    with torch.autocast("cpu", torch.bfloat16):
        result = hloracle.assert_conforms(model, x, trace=True)
    assert result.outputs[0].shape.startswith("bf16") and len(result.trace) >= 4
    with torch.inference_mode():
        assert hloracle.assert_conforms(model, x).outputs[0].shape.startswith("f32")


def tf32(x):
    return (x.view(torch.int32) & ~0x1FFF).view(torch.float32)


@pytest.fixture(params=["ieee", "tf32"])
def setting(request):
    libraries = torch.backends.cuda.matmul, torch.backends.cudnn.conv
    before = [each.fp32_precision for each in libraries]
    for each in libraries:
        each.fp32_precision = request.param
    yield request.param
    for each, was in zip(libraries, before, strict=True):
        each.fp32_precision = was


def test_tf32_is_allowed_only_where_it_is_set(setting):
    for f, a, b in [(torch.mm, randn(16, 32), randn(32, 16)), (F.conv1d, randn(2, 8, 16), randn(4, 8, 1))]:
        result = hloracle.check(f, a, b, actual=f(tf32(a), tf32(b)), contract="torch-cuda")
        assert result.verdict == ("pass" if setting == "tf32" else "fail")
        assert hloracle.check(f, a, b, backend="sim:h100", contract="torch-cuda")


@pytest.mark.parametrize("dtype, name", [(torch.bfloat16, "bf16"), (torch.float16, "fp16")])
@pytest.mark.parametrize("is_allowed", [True, False])
def test_narrow_partial_sums_are_allowed_only_where_they_are_set(dtype, name, is_allowed, request):
    flag = torch.backends.cuda.matmul, f"allow_{name}_reduced_precision_reduction"
    was = getattr(*flag)
    request.addfinalizer(lambda: setattr(*flag, was))
    setattr(*flag, is_allowed)
    a, b = randn(16, 2048, dtype=dtype), randn(2048, 16, dtype=dtype)
    in_parts = sum(x @ y for x, y in zip(a.chunk(8, 1), b.chunk(8), strict=True))
    result = hloracle.check(torch.mm, a, b, actual=in_parts, contract="torch-cuda")
    assert result.verdict == ("pass" if is_allowed else "fail")
    assert hloracle.check(torch.mm, a, b, actual=a[:, 32:] @ b[32:], contract="torch-cuda").verdict == "fail"


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("settings", [{"is_causal": True}, {"scale": 0.2, "attn_mask": randn(8, 8) > -0.5}])
def test_attention_and_its_gradients(dtype, settings):
    g = randn(1, 4, 8, 16, dtype=dtype)
    randn_ = lambda heads, seed: randn(1, heads, 8, 16, dtype=dtype, seed=seed).requires_grad_()  # noqa: E731

    def f(q, k, v):
        out = F.scaled_dot_product_attention(q, k, v, enable_gqa=True, **settings)
        return out, torch.autograd.grad(out, (q, k, v), g)

    hloracle.assert_conforms(f, randn_(4, 1), randn_(2, 2), randn_(2, 3))


@pytest.mark.parametrize("kernel", ["flash", "efficient", "cudnn"])
def test_cudas_attention_ops_mean_what_the_cpus_does(kernel):
    op = getattr(torch.ops.aten, f"_scaled_dot_product_{kernel}_attention")
    q, rest = randn(1, 2, 8, 16, dtype=torch.bfloat16), [] if kernel == "flash" else [None, True]
    exact = hloracle.exact(lambda q: op(q, q, q, *rest, is_causal=True)[0], q)
    assert torch.equal(exact, F.scaled_dot_product_attention(*[q.double()] * 3, is_causal=True).bfloat16())


def test_another_program_may_leave_out_a_cast():
    def norm(x, gain, dtype=torch.bfloat16):
        y = x.float()
        return (gain * (y * y.square().mean(-1, keepdim=True).rsqrt()).to(dtype)).bfloat16()

    x, gain = randn(64, 64, dtype=torch.bfloat16), randn(64, dtype=torch.bfloat16)
    hloracle.assert_conforms(norm, x, gain, actual=norm(x, gain, torch.float32))


def test_the_framework_goes_by_globals_and_not_by_attributes():
    names = {"softmax": jax.nn.softmax}
    assert hloracle.check(eval("lambda x: x.softmax(-1)", names), randn(4)).backend == "torch:cpu"
    assert hloracle.check(eval("lambda x: softmax(x)", names), randn(4)).backend == "xla:cpu"


def test_ops_that_take_functions():
    from torch.nn.attention.flex_attention import flex_attention

    def biased(q):
        return flex_attention(q, q, q, score_mod=lambda score, b, h, i, j: score - 0.1 * (i - j).abs())

    hloracle.assert_conforms(biased, randn(1, 2, 8, 16))
    hloracle.assert_conforms(lambda x: torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)), randn(8))


LAYERS = {
    "lstm": (lambda: nn.LSTM(8, 8, 2), (5, 2, 8)),
    "gru": (lambda: nn.GRU(8, 8), (5, 2, 8)),
    "encoder": (lambda: nn.TransformerEncoderLayer(8, 2, 16, 0.0, batch_first=True), (2, 5, 8)),
    "convolution": (lambda: nn.Conv2d(4, 6, 3, 2, 1, 2, 2), (2, 4, 8, 9)),
    "transposed": (lambda: nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, 2), (2, 4, 5, 4)),
    "pools": (lambda: nn.Sequential(nn.MaxPool2d(3, 2, 1), nn.AvgPool2d(2, 1, 1, True, False)), (2, 2, 9, 8)),
    "adaptive": (lambda: nn.Sequential(nn.AdaptiveAvgPool2d(5), nn.AdaptiveMaxPool2d(3)), (2, 2, 9, 8)),
    "resampling": (
        lambda: nn.Sequential(nn.Upsample(7, mode="bilinear"), nn.Upsample(9), nn.GroupNorm(1, 2)),
        (2, 2, 4, 5),
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layers_and_their_gradients_agree_with_f64(name):
    def f(layer, x):
        y = layer(x)
        y = y[0] if isinstance(y, tuple) else y
        return y, torch.autograd.grad((y * y.detach().sin()).sum(), [x, *layer.parameters()][:2])

    torch.manual_seed(0)
    layer, x = LAYERS[name][0](), randn(*LAYERS[name][1]).requires_grad_()
    hloracle.assert_conforms(f, layer, x)
    torch.testing.assert_close(
        hloracle.exact(f, layer, x),
        f(copy.deepcopy(layer).double(), x.double()),
        check_dtype=False,
        rtol=2e-7,
        atol=1e-12,
    )
    with torch.no_grad():
        hloracle.assert_conforms(layer.eval(), x)


@torch.library.custom_op("tests::mystery", mutates_args=())
def mystery(x: torch.Tensor) -> torch.Tensor:
    return x.sin()


REFUSED = {
    "tests.mystery": lambda x: mystery(x),
    "shape of its result depends on data": lambda x: x[x > 0],
    "hands a tensor's data to Python": lambda x: x if x.sum() > 0 else -x,
    "random": lambda x: F.dropout(x),
    "NumPy reads the memory": lambda x: torch.from_numpy(np.tanh(x.numpy())),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_a_refusal_names_the_op_and_its_line(reason):
    result = hloracle.check(REFUSED[reason], randn(4))
    assert result.verdict == "unsupported" and reason in result.message
    assert f"{__file__}:{REFUSED[reason].__code__.co_firstlineno}" in result.message
    with pytest.raises(hloracle.Unsupported, match=reason):
        hloracle.exact(REFUSED[reason], randn(4))


def test_bad_input_is_an_error():
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        hloracle.check(torch.mm, randn(2, 3), randn(2, 3))
    with pytest.raises(IndexError):
        hloracle.exact(lambda x, i: x[i], randn(2), torch.tensor([2]))
    with pytest.raises(hloracle.InputError, match="meta device"):
        hloracle.check(torch.tanh, torch.ones(2, device="meta"))
    with pytest.raises(hloracle.InputError, match="actual has"):
        hloracle.check(torch.tanh, randn(2), actual=[randn(2)] * 2)


def test_a_tensor_may_answer_for_jax_or_hlo():
    x = randn(8, dtype=torch.bfloat16)
    text = "HloModule m\nENTRY e { x = bf16[8] parameter(0)\n ROOT y = bf16[8] tanh(x) }"
    for program in jnp.tanh, text:
        assert [hloracle.check(program, x, actual=y).verdict for y in (x.tanh(), x)] == ["pass", "fail"]


def test_a_modules_keywords_are_its_own():
    class Scaled(nn.Module):
        def forward(self, x, precision=2):
            return x * precision

    assert hloracle.exact(Scaled(), torch.ones(1), precision=3) == 3


def test_inductor():
    model, x = network().bfloat16(), randn(32, 8, dtype=torch.bfloat16)
    with torch.no_grad():
        assert hloracle.assert_conforms(torch.compile(model.eval()), x).contract == "torch-cpu-inductor"
        with torch._inductor.config.patch({"cpp.inject_relu_bug_TESTING_ONLY": "accuracy"}):
            model.act = nn.ReLU()
            result = hloracle.check(torch.compile(model), x)
    assert result.verdict == "fail" and result.blame.scope == "act"
