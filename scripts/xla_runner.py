#!/usr/bin/env python3
"""Runs HLO on real XLA through JAX, for hloracle's `xla` and `xla:PLATFORM` backends.

usage: xla_runner.py [PLATFORM[:DEVICE]]

It speaks the runner protocol of docs/runners.md.
"""

from __future__ import annotations

import functools
import itertools
import os
import sys
from pathlib import Path
from typing import Any

import runner_protocol

# Crashes are told apart by the first words on standard error, which must not be a warning that every run has.
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "2")

try:
    import jax
    import numpy as np
    import xla_devices
    import xla_passes
    from xla_program import (
        Configure,
        Program,
        Unsupported,
        compile_for_one_device,
        describe,
        execute,
        refusals,
    )
except ImportError as error:
    runner_protocol.leave(runner_protocol.lacking(f"usable JAX ({error})", "'jax>=0.10.2'"))


def save_output(path: Path, buffer: Any) -> None:
    array = np.asarray(buffer, order="C")
    np.save(path, array if array.dtype.type.__module__ == "numpy" else array.view(f"V{array.itemsize}"))


# A module often comes again with other inputs.
compile_or_recall = functools.lru_cache(maxsize=128)(compile_for_one_device)


def run_on_one_device(text: str, folder: Path, device: Any, configure: Configure) -> tuple[list[Any], Any]:
    program, executable = (
        compile_for_one_device(text, device, configure) if configure else compile_or_recall(text, device)
    )
    arrays = (np.load(folder / f"arg{number}.npy") for number in itertools.count())
    return execute(program, executable, arrays, device), executable


def run_on_devices(
    program: Program, folder: Path, platform: str, configure: Configure
) -> tuple[list[Any], Any]:
    try:
        with refusals():
            compiled = xla_devices.Compiled(program.module, folder, platform, configure)
    except xla_devices.TooFewDevices as error:
        raise Unsupported(str(error)) from error
    return compiled.run(program.parameters, program.results), compiled.executable


def run_case(folder: Path, device: Any, configure: Configure = None) -> None:
    text = (folder / "module.hlo").read_text(encoding="utf-8", errors="replace")
    if (folder / "devices.json").exists():
        copies, executable = run_on_devices(Program(text), folder, device.platform, configure)
    else:
        outputs, executable = run_on_one_device(text, folder, device, configure)
        copies = [outputs]
    for copy, outputs in enumerate(copies):
        (place := folder / f"copy{copy}" if copy else folder).mkdir(exist_ok=True)
        for number, output in enumerate(outputs):
            save_output(place / f"out{number}.npy", output)
    try:
        (folder / "optimized.hlo").write_text(executable.hlo_modules()[0].to_string(), encoding="utf-8")
    except jax.errors.JaxRuntimeError as error:
        print(f"this platform does not give its optimised HLO: {error}", file=sys.stderr)


def open_device(place: str) -> Any:
    platform, _, number = place.partition(":")
    try:
        devices = jax.local_devices(backend=platform or None)
    except RuntimeError as error:
        cure = f"Install its PJRT plugin for {sys.executable}."
        raise runner_protocol.Unavailable(f"JAX cannot open the platform: {error} {cure}") from error
    if number and not (number.isdecimal() and int(number) < len(devices)):
        raise runner_protocol.Unavailable(
            f"{platform} has devices 0 to {len(devices) - 1}, and no {number!r}"
        )
    return devices[int(number or 0)]


def handle(request: runner_protocol.Message, place: str) -> None:
    asks_more = "dump" in request or "flags" in request
    configure = functools.partial(xla_passes.configure, request=request) if asks_more else None
    run_case(Path(request["case"]), open_device(place), configure)  # a CPU may have been opened again


def start(place: str) -> tuple[runner_protocol.Message, runner_protocol.Handler]:
    # Each job has a runner of its own, and by default the first would take most of a GPU's memory.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax.config.update("jax_enable_x64", True)
    device = open_device(place)
    greeting = {"name": "xla", **describe(device), "devices": True} | xla_passes.greeting(device.platform)
    return greeting, functools.partial(handle, place=place)


def serve(place: str) -> None:
    runner_protocol.serve(functools.partial(start, place))


if __name__ == "__main__":
    serve(sys.argv[1] if len(sys.argv) > 1 else "")
