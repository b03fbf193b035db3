#!/usr/bin/env python3
"""Shows a fault in XLA, with nothing but JAX and the files beside this script.

It runs module.hlo on arg0.npy, arg1.npy and so on, and exits with 1 while the fault is there.
"""

import os
import re
import sys
from pathlib import Path
from typing import Any

PLATFORM, XLA_FLAGS = "cpu", ""
FAULT = "value"
OUTPUT, INDEX = 0, [0]
ALLOWED = ""

HERE = Path(__file__).resolve().parent
os.environ.setdefault("XLA_FLAGS", XLA_FLAGS)

import jax  # noqa: E402
import numpy as np  # noqa: E402
from jax.experimental.layout import Format, Layout  # noqa: E402
from jax.interpreters import mlir  # noqa: E402
from jaxlib import _hlo, _jax  # noqa: E402
from jaxlib.cpu import _lapack  # noqa: E402
from jaxlib.mlir import ir  # noqa: E402


def arrays(shapes: list[Any]) -> list[Any]:
    return [
        leaf for shape in shapes for leaf in (arrays(shape.tuple_shapes()) if shape.is_tuple() else [shape])
    ]


def minor_to_major(shape: Any) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", str(shape).partition("{")[2].partition(":")[0])]


def run() -> tuple[list[Any], str]:
    """The results, and the optimised HLO. jaxlib compiles StableHLO only, so the module goes through that."""
    _lapack.initialize()
    proto = _hlo.hlo_module_from_text((HERE / "module.hlo").read_text()).as_serialized_hlo_module_proto()
    signature = _hlo.XlaComputation(proto).program_shape()
    parameters, results = arrays(signature.parameter_shapes()), arrays([signature.result_shape()])
    with mlir.make_ir_context():
        module = ir.Module.parse(_jax.mlir.hlo_to_stablehlo(proto))
        if (HERE / "devices.json").exists():
            from xla_devices import Compiled

            compiled = Compiled(module, HERE, PLATFORM)
            answers = compiled.run(parameters, results)
            if len(answers) > 1:
                print("the devices hold different copies of an output, and the last is looked at")
            return answers[-1], compiled.executable.hlo_modules()[0].to_string()
        for name, shapes in (("arg_attrs", parameters), ("res_attrs", results)):
            modes = ["{" + ",".join(map(str, minor_to_major(shape))) + "}" for shape in shapes]
            ir.SymbolTable(module.operation)["main"].attributes[name] = ir.ArrayAttr.get(
                [ir.DictAttr.get({"mhlo.layout_mode": ir.StringAttr.get(mode)}) for mode in modes]
            )
    device = jax.local_devices(backend=PLATFORM)[0]
    executable = device.client.compile_and_load(module, _jax.DeviceList((device,)), _jax.CompileOptions())
    buffers = []
    for number, shape in enumerate(parameters):
        buffer = jax.device_put(np.load(HERE / f"arg{number}.npy").view(shape.numpy_dtype()), device)
        if (order := minor_to_major(shape)[::-1]) != sorted(order):
            buffer = jax.device_put(buffer, Format(Layout(tuple(order)), buffer.sharding))
        buffers.append(buffer)
    outputs = executable.execute_sharded(buffers).disassemble_into_single_device_arrays()
    return [np.asarray(output) for (output,) in outputs], executable.hlo_modules()[0].to_string()


def still_wrong(output: Any) -> bool:
    """Whether the element is outside its proven range or, lacking one, at least half as far off as it was."""
    got = output[tuple(INDEX)]
    want, then = (
        np.load(HERE / f"{stem}{OUTPUT}.npy").view(output.dtype)[tuple(INDEX)] for stem in ("want", "actual")
    )
    print(f"output {OUTPUT} at {INDEX}: XLA gives {got!s}, and the exact result is {want!s}")
    if str(got) in (str(want), str(then)):
        return str(got) != str(want)
    if ends := re.fullmatch(r"\[?([-+.\de]+)(?:, ([-+.\de]+)\])?", ALLOWED):
        return ends[2] is None or not float(ends[1]) <= got.item() <= float(ends[2])
    return not abs(got.item() - want.item()) < abs(then.item() - want.item()) / 2


if __name__ == "__main__":
    jax.config.update("jax_enable_x64", True)
    print(f"jax {jax.__version__} on {PLATFORM}", flush=True)
    values, optimised = run()  # a crash ends the script here
    moves = [
        line for line in optimised.splitlines() if FAULT == "copy" and re.search(r" (copy|transpose)\(", line)
    ]
    failed = still_wrong(values[OUTPUT]) if FAULT == "value" else bool(moves)
    print(*moves, "The fault is there." if failed else "The fault is gone.", sep="\n")
    sys.exit(failed)
