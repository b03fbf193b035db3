"""A device of this process's JAX as a backend."""

from __future__ import annotations

import functools
import shlex
import sys
from collections.abc import Callable
from typing import Any

import jax

from hloracle import _arrays
from hloracle._loading import _native
from hloracle_runners import protocol, xla_passes, xla_program

# A second process cannot open these while this one has them.
EXCLUSIVE_PLATFORMS = {"tpu"}


def name_of(device: Any) -> str:
    return f"xla:{device.platform}"


def contract_of(device: Any) -> str:
    return str(xla_program.describe(device)["contract"])


def failure(error: Exception) -> _native.DeviceAnswer:
    answer = protocol.failure(error)
    if answer["status"] == "unsupported":
        return _native.DeviceAnswer(refusal=answer["message"])
    return _native.DeviceAnswer(error=answer["message"])


def _run(
    device: Any, text: str, arguments: list[_native.Array], dump: str, every_pass: bool
) -> _native.DeviceAnswer:
    request = {"dump": dump, "dump_every_pass": every_pass}
    configure = functools.partial(xla_passes.configure, request=request) if dump else None
    try:
        with jax.enable_x64(True), jax.transfer_guard("allow"):  # for this thread alone
            program, executable = xla_program.compile_for_one_device(text, device, configure)
            outputs = xla_program.execute(program, executable, map(_arrays.view, arguments), device)
            arrays = [_arrays.borrow(output, "an output") for output in outputs]
        return _native.DeviceAnswer(arrays, xla_program.compiled_text(executable))
    except Exception as error:
        return failure(error)


def _place_of(device: Any) -> str:
    """As the runner takes it. CPU devices are all alike."""
    number = jax.local_devices(backend=device.platform).index(device)
    return f"{device.platform}:{number}" if number > 0 and device.platform != "cpu" else str(device.platform)


def in_this_process(
    device: Any, own: Callable[[], _native.DeviceAnswer] | None = None, *, may_crash: bool = False
) -> _native.Device:
    """If the work `may_crash`, pieces of the program go to a child process of this very Python."""
    command = [sys.executable, f"{_native.data_folder()}/backends/runners", "xla_runner", _place_of(device)]
    runner = f"exec {shlex.join(command)}" if may_crash and device.platform not in EXCLUSIVE_PLATFORMS else ""
    run = functools.partial(_run, device)
    return _native.Device(
        name=name_of(device), run=run, own=own, runner=runner, **xla_program.describe(device)
    )


def apart_if_possible(device: Any) -> _native.Device | str:
    """The `xla` runner is a child process, so a crash of the compiler costs one try."""
    return in_this_process(device) if device.platform in EXCLUSIVE_PLATFORMS else f"xla:{_place_of(device)}"


def default_device() -> Any:
    return jax.device_put(0).device
