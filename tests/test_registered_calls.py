"""Each custom call that jaxlib registers for a CPU or for CUDA has a meaning here, or is left out for a reason."""

import importlib
import re
import sys
from pathlib import Path

import pytest

jax = pytest.importorskip("jax")

LEFT_OUT = {
    r"(cu_)?tridiagonal_solve_perturbed(_ffi)?": "it is for singular systems, and how far it moves a pivot is not specified",
    r"cusparse_(coo|csr)_.*|cusolver_csrlsvqr_ffi": "only jax.experimental.sparse writes them: its primitives, its cuSPARSE option and spsolve",
    r"cudnn_rnn.*": "its weights and its workspace are in cuDNN's own layout",
    r"triton_kernel_call.*": "its meaning is the user's kernel, which --custom-call gives",
}


def cpu_targets():
    names = set(importlib.import_module("jaxlib._jax").custom_call_targets(jax.devices("cpu")[0].platform))
    for library in ("_lapack", "_sparse"):
        names |= importlib.import_module(f"jaxlib.cpu.{library}").registrations().keys()
    return names


def cuda_targets():
    folder = Path(sys.prefix, "cuda-plugin")
    if not folder.exists():
        pytest.skip("scripts/test.sh puts the CUDA plugin beside the newest JAX")
    sys.path.append(str(folder))
    names = set()
    for path in folder.glob("*_plugin/*.so"):
        if path.stem.startswith(("lib", "_mosaic", "_versions")):
            continue
        library = importlib.import_module(f"{path.parent.name}.{path.stem}")
        names |= (getattr(library, "registrations", None) or library.ffi_handlers)().keys()
    return names


@pytest.mark.parametrize("targets", [cpu_targets, cuda_targets])
def test_each_has_a_meaning_or_a_reason(hloracle, targets):
    names = targets()
    assert len(names) > 30
    module = 'x = f32[2,2] parameter(0)\ny = f32[2,2] custom-call(x), custom_call_target="{}"'
    unknown = {
        name
        for name in names
        if "does not define" in hloracle("run", "-", input=module.format(name), status=None).stderr
    }
    assert unknown == {name for name in names if any(re.fullmatch(pattern, name) for pattern in LEFT_OUT)}
