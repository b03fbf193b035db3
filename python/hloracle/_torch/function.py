"""A PyTorch function or module as a program."""

from __future__ import annotations

import contextlib
import os
import re
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch

from hloracle import _arrays
from hloracle._derivatives import Derivatives
from hloracle._loading import _native
from hloracle._program import Backend, Program
from hloracle._torch import printer, steps
from hloracle._torch.derivatives import Differentiated
from hloracle._torch.replay import Replay
from hloracle._torch.running import run
from hloracle._torch.state import State
from hloracle._torch.tensors import arrays_in, mapped, to_tensor
from hloracle._torch.trace import Trace, Untraceable
from hloracle._work import on_callers_thread, work
from hloracle.errors import InputError, Unsupported
from hloracle.options import Options

# A call changes the caller's modules and PyTorch's global settings for a while.
_ONE_AT_A_TIME = threading.RLock()
_STANDS_FOR_CUDA = re.compile(r"cuda|cublas|sim:[abh]\d")


def _answer(compute: Callable[[], Sequence[Any]]) -> _native.DeviceAnswer:
    try:
        with _ONE_AT_A_TIME:
            return _native.DeviceAnswer([_arrays.borrow(output, "an output") for output in compute()])
    except Exception as error:
        return _failure(error)


def _failure(error: Exception) -> _native.DeviceAnswer:
    if isinstance(error, Unsupported):
        return _native.DeviceAnswer(refusal=str(error))
    return _native.DeviceAnswer(
        error=" ".join([f"{type(error).__name__}:", *str(error).strip().splitlines()[:2]])
    )


class Function(Program):
    """It is traced and run on the caller's thread, where PyTorch's context managers hold."""

    runs_hlo = False
    backend_for_advice = "sim:h100"

    def __init__(
        self, source: Any, args: Sequence[Any], options: Options, settings: _native.Settings, *, has_x64: bool
    ) -> None:
        super().__init__(source, args, options, settings)
        if options.static_argnums is not None or options.static_argnames is not None:
            raise InputError(
                "in PyTorch all but tensors are static, so leave out static_argnums and static_argnames"
            )
        self._has_x64, given = has_x64, (args, dict(options.kwargs or {}))
        self._state = State(source, *given)
        self.device = self._state.device()
        if not all(map(torch.is_tensor, arrays_in(given).values())):
            self._state = State(source, *mapped(given, self._as_tensor))
        self.default_backend = f"torch:{self.device.type}"
        judged_as = f"{os.path.basename(options.contract or '')} {options.backend}"  # noqa: PTH119
        self._on_cuda = self.device.type != "cpu" or bool(_STANDS_FOR_CUDA.search(judged_as))

    def _as_tensor(self, _: str, array: Any) -> Any:
        if torch.is_tensor(array):
            return array
        tensor = to_tensor(array, self.device)
        return tensor.float() if tensor.dtype == torch.float64 and not self._has_x64 else tensor

    def _traced(self, **more: Any) -> Trace:
        with _ONE_AT_A_TIME:
            return Trace(self._state, on_cuda=self._on_cuda, has_x64=self._has_x64, **more)

    @cached_property
    def _trace_or_refusal(self) -> Trace | Unsupported:
        """Libraries avoid branches on data when they are exported, but some then call ops of their own."""
        try:
            return self._traced(is_exact=self.is_for_exact_values)
        except Unsupported as error:
            refusal = error
        if isinstance(refusal, Untraceable):
            self._run(None, [])  # The function's own errors pass through.
        with contextlib.suppress(Unsupported):
            return self._traced(is_exact=self.is_for_exact_values, as_export=False)
        return refusal

    @property
    def _trace(self) -> Trace:
        if isinstance(self._trace_or_refusal, Unsupported):
            raise self._trace_or_refusal
        return self._trace_or_refusal

    def why_it_has_no_hlo(self) -> str | None:
        return str(self._trace_or_refusal) if isinstance(self._trace_or_refusal, Unsupported) else None

    def _run(self, written: Sequence[Any] | None, updated: Sequence[str], **more: Any) -> list[Any]:
        with _ONE_AT_A_TIME:
            outputs = run(self._state, written, updated, **more)
        return [
            each.astype(np.int32) if each.dtype == np.int64 and not self._has_x64 else each
            for each in outputs
        ]

    def _harness_of(self, text: str) -> _native.Harness:
        arguments = [
            self.borrow(array, f"argument {number}", may_change=number >= len(self._trace.tracer.closed_over))
            for number, array in enumerate(self._trace.arrays())
        ]
        return work(_native.open_text, text, arguments, settings=self.settings)

    @cached_property
    def whole_harness(self) -> _native.Harness:
        trace, function = self._trace, getattr(self.source, "_orig_mod", self.source)
        if not trace.results:
            raise InputError("the function neither returns nor updates a tensor")
        self.paths = [*trace.returned, *trace.updated]
        name = getattr(function, "__name__", type(function).__name__)
        text = printer.module_text(name, trace.parameters, trace.results)
        if not self.settings.for_judging and re.search(r" (gather|scatter)\(", text):
            self._run(trace.written, [])  # HLO clamps an index for which PyTorch raises an error.
        return self._harness_of(text)

    def derivatives(self, argnums: set[int] | None) -> Derivatives:
        self.whole_harness  # noqa: B018 (it names the outputs)
        chosen = [n for n in self.judged(list(range(len(self.paths)))) if n < len(self._trace.returned)]

        def opened(text: str, arrays: Sequence[Any]) -> _native.Harness:
            arguments = [_arrays.borrow(array, "an argument") for array in arrays]
            return work(_native.open_text, text, arguments, settings=self.settings)

        with _ONE_AT_A_TIME:
            return Differentiated(self._trace, argnums, chosen, self._on_cuda).derivatives(opened)

    def argument_count(self) -> int:
        return len(arrays_in((self._state.args, self._state.kwargs)))

    @property
    def _is_compiled(self) -> bool:
        return self.why_it_has_no_hlo() is None and any(self._trace.tracer.compilers)

    def compiler_contract(self) -> str:
        return f"torch-{'cuda' if self._on_cuda else 'cpu'}" + "-inductor" * self._is_compiled

    def contract_for(self, actual: Any) -> str:
        """On a GPU, another program may well be in Triton, as Inductor's is."""
        is_on_gpu = any(getattr(each, "is_cuda", False) for each in arrays_in(actual).values())
        return "torch-cuda-inductor" if is_on_gpu or self._on_cuda else self.compiler_contract()

    def _device(self, run: Callable[[str, list[Any]], Sequence[Any]], own: Any = None) -> _native.Device:
        def answer(text: str, arguments: list[_native.Array], *_: Any) -> _native.DeviceAnswer:
            return _answer(lambda: run(text, list(map(_arrays.view, arguments))))

        is_cuda = self.device.type == "cuda"
        name = torch.cuda.get_device_name(self.device) if is_cuda else torch.backends.cpu.get_cpu_capability()
        environment = {
            "torch": str(torch.__version__),
            "device": name if is_cuda or self.device.type == "cpu" else "",
        }
        return _native.Device(
            self.default_backend,
            str(torch.__version__),
            self.compiler_contract(),
            environment,
            on_callers_thread(answer),
            own,
            "",
            on_callers_thread(self._steps),
        )

    def _refuse_hlo(self, *_: Any) -> Sequence[Any]:
        raise Unsupported(
            "PyTorch runs only the function itself; name a backend, such as 'cpu' or 'sim:h100'"
        )

    def _own_answer(self) -> _native.DeviceAnswer:
        try:
            outputs = self._run(self._trace.written, self._trace.updated)
        except torch._dynamo.exc.TorchDynamoException as error:
            return _failure(error)
        outputs = self.judged(outputs) if len(outputs) == len(self.paths) else outputs
        self.answer = [_arrays.borrow(output, "an output") for output in outputs]
        return _native.DeviceAnswer(self.answer)

    def backend(self, *, may_crash: bool = False) -> Backend:
        if self.options.backend:
            return self.options.backend
        self.harness  # noqa: B018 (what cannot be judged is refused before it runs)
        if self.options.precision != Options.precision:
            raise Unsupported(
                "PyTorch takes its precision from torch.backends; set it there, or name a backend"
            )
        answer = self._own_answer()
        return self._device(self._refuse_hlo, lambda: answer)

    def _steps(self) -> _native.DeviceAnswer:
        compilers, watchers = self._trace.tracer.compilers, []

        def watching(tracer: Any = None) -> Any:
            watchers.append(steps.Watcher(self._state, self._is_compiled, tracer))
            return watchers[-1].watching()

        is_whole = len(compilers) == 1 and self._is_compiled
        function = steps.compiled_anew(self.source, *compilers) if is_whole else None
        try:
            trace = self._traced(hooks=watching, as_export=self._trace.as_export)
            size = sum(each.size * _arrays.DTYPES[each.type].itemsize for _, each in watchers[0].events)
            if size > self.settings.max_memory // 4:
                raise Unsupported(
                    f"their values take {size >> 20} MiB, which is over a quarter of max_memory"
                )
            with _ONE_AT_A_TIME, watching():
                outputs = self.judged(self._run(trace.written, trace.updated, function=function))
            parameters = trace.with_parameters_of(self._trace)
            found, results = steps.steps_of(
                parameters, watchers[0], watchers[1], self.judged(trace.results), outputs
            )
        except Exception as error:
            return _failure(error)
        text = printer.module_text("steps", parameters, results, also=found.calls)
        return _native.DeviceAnswer(
            [_arrays.borrow(each, "a step") for each in [*outputs, *found.arrays]], text
        )

    @cached_property
    def _replay(self) -> Replay:
        self.whole_harness  # noqa: B018 (it names the outputs)
        return Replay(self._trace, self.judged(self._trace.results), self.device, self._on_cuda)

    def backend_for_edits(self) -> Backend:
        if self.options.backend:
            return self.options.backend
        self.harness = self._harness_of(self._replay.text)
        return self._device(self._replay.run)

    def script_for(self, text: str, arguments: Sequence[Any]) -> str:
        with _ONE_AT_A_TIME:
            return "" if self.options.backend else self._replay.script(text, arguments)

    def compiled_text(self) -> str:
        return super().compiled_text() if self.options.backend else str(self._refuse_hlo())

    def as_stand_in_for(self, reference: Program) -> tuple[Callable[[Any], list[_native.Array]], Backend]:
        reference.whole_harness  # noqa: B018 (it names the outputs)
        updated = [path for path in reference.paths if path and not path.startswith(("[", "."))]
        if isinstance(reference, Function):
            self._state.names = reference._state.names

        def outputs(_: str, arguments: list[Any] | None) -> list[Any]:
            own = arguments and map(to_tensor, arguments[len(arguments) - self.argument_count() :])
            found = self._run(None, updated, arguments=own or None)
            return reference.judged(found) if len(found) == len(reference.paths) else found

        def answer_to(arguments: list[_native.Array] | None) -> list[_native.Array]:
            found = outputs("", arguments and list(map(_arrays.view, arguments)))
            return [_arrays.borrow(output, "an output of the second") for output in found]

        return answer_to, self._device(outputs)

    def answers_in(self, actual: Any) -> list[list[_native.Array]]:
        self.whole_harness  # noqa: B018 (it names the outputs)
        found, returned = arrays_in(actual) or {"": actual}, self._trace.returned
        if len(found) != len(returned) or (isinstance(actual, dict) and set(found) != set(returned)):
            given, wanted = (", ".join(f"out{path}" for path in paths) for paths in (found, returned))
            raise InputError(f"actual has {given}, and the function returns {wanted}")
        if lacking := [path for path in self.judged(self.paths) if path not in returned]:
            raise InputError(
                f"the function also updates {lacking[0]}, which actual lacks; choose with outputs="
            )
        leaves = [found[path] for path in returned] if set(found) == set(returned) else list(found.values())
        pairs = self.judged(list(zip(leaves, returned, strict=True)))
        return [[self.borrow(leaf, f"actual{path}", may_change=True) for leaf, path in pairs]]

    def unflatten(self, outputs: list[Any]) -> Any:
        arrays = iter(outputs)
        return mapped(self._trace.result, lambda _, fake: to_tensor(next(arrays), fake.device))
