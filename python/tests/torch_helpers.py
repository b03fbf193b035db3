"""What the tests of the PyTorch front share. Importing this skips a test file where PyTorch is missing."""

import collections
import contextlib
import importlib.util
import inspect

import pytest
from conftest import ROOT

torch = pytest.importorskip("torch", reason="PyTorch is not installed; scripts/test-torch.sh runs these")
torch.set_num_threads(1)


def randn(*shape, dtype=torch.float32, seed=0):
    generator = torch.Generator().manual_seed(hash((seed, *shape)) % 2**32)
    return torch.randn(shape, generator=generator).to(dtype)


def network():
    torch.manual_seed(0)
    layers = {
        "up": torch.nn.Linear(8, 16),
        "norm": torch.nn.BatchNorm1d(16),
        "act": torch.nn.GELU(),
        "down": torch.nn.Linear(16, 3),
    }
    return torch.nn.Sequential(collections.OrderedDict(layers))


def line_of(function, text):
    lines, first = inspect.getsourcelines(function)
    return (
        f"{inspect.getsourcefile(function)}:{first + next(n for n, line in enumerate(lines) if text in line)}"
    )


def load(path):
    spec = importlib.util.spec_from_file_location(path.rpartition("/")[2].removesuffix(".py"), ROOT / path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@contextlib.contextmanager
def faulty_kernel(name, wrong):
    """Replaces the CPU's kernel of an ATen op. The op's meaning, and so the program, stays as it is."""
    library = torch.library.Library("aten", "IMPL")
    try:
        library.impl(name, wrong, "CPU")
        yield
    finally:
        library._destroy()
