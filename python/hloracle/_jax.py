"""A JAX function as a program. Only this, `_lowering` and its imports know JAX's private attributes."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import jax
import jax.extend.source_info_util
import numpy as np
from jaxlib import _jax

from hloracle import _arrays, _device, _lowering
from hloracle._derivatives import Derivatives
from hloracle._jax_derivatives import Differentiated, is_float, trace
from hloracle._loading import _native
from hloracle._program import Backend, Program
from hloracle._staging import Staged, is_setting, restored
from hloracle._work import on_callers_thread, work
from hloracle.errors import InputError, Unsupported
from hloracle.options import Options
from hloracle_runners import xla_program

# Closed-over arrays beyond this many bytes are judged as arguments, since HLO text holds them in decimal.
MOST_EMBEDDED_BYTES = 1 << 20

# Otherwise `check(jnp.tanh, x)` would blame a line of this package.
jax.extend.source_info_util.register_exclusion(f"{Path(__file__).parent}{os.sep}")


def _is_key(dtype: Any) -> bool:
    return bool(jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key))


def _on_host(leaf: Any, dtype: Any = None) -> Any:
    """As the lowered function sees it: a key is its bits, and the tangent of an integer is false."""
    leaf = _arrays.on_host(leaf) if _arrays.is_tensor(leaf) else leaf
    own = getattr(leaf, "dtype", None)
    if own is not None and _is_key(own):
        return np.asarray(jax.random.key_data(leaf))
    if own is not None and own == jax.dtypes.float0:
        return np.zeros(leaf.shape, bool)
    return np.asarray(leaf) if dtype is None else np.asarray(leaf).astype(dtype, copy=False)


def _copies_on_host(leaf: Any) -> list[Any]:
    """The whole array, once for each copy that the devices hold if any differs."""
    whole = _on_host(leaf)
    if not isinstance(leaf, jax.Array) or len(leaf.sharding.device_set) == 1:
        return [whole]
    copies = [whole]
    for shard in (jax.random.key_data(leaf) if _is_key(leaf.dtype) else leaf).addressable_shards:
        if np.asarray(shard.data).tobytes() != whole[shard.index].tobytes():
            copies += [whole.copy() for _ in range(len(copies), max(shard.replica_id, 1) + 1)]
            copies[max(shard.replica_id, 1)][shard.index] = shard.data
    return copies


def _is_unreduced(value: Any) -> bool:
    return bool(getattr(getattr(getattr(value, "sharding", None), "spec", None), "unreduced", None))


def _dynamic(jitted: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> tuple[Any, Any]:
    info = jitted._jit_info
    static = {number + len(args) if number < 0 else number for number in info.static_argnums}
    return (
        tuple(arg for number, arg in enumerate(args) if number not in static),
        {name: arg for name, arg in kwargs.items() if name not in info.static_argnames},
    )


def _parameters(lowered: Any, leaves: list[Any]) -> list[Any]:
    """What the module takes: JAX may put closed-over arrays in front, and leaves out what is not used."""
    lowering = lowered._lowering
    if lowering.compile_args["mut"] is not None:
        raise Unsupported(
            "the function closes over a jax.Ref, or is jitted and takes one; pass it to a plain function"
        )
    given = [*lowering.const_args, *leaves]
    kept = [given[number] for number in sorted(lowering.compile_args["kept_var_idx"])]
    return [
        _on_host(leaf, aval.dtype)
        for leaf, aval in zip(kept, lowering.compile_args["global_in_avals"], strict=True)
    ]


class Function(Program):
    """It is traced, lowered and run on the caller's thread, where JAX's context managers hold."""

    def __init__(
        self, source: Any, args: Sequence[Any], options: Options, settings: _native.Settings
    ) -> None:
        super().__init__(source, args, options, settings)
        jitted, kwargs, self._staged = source, dict(options.kwargs or {}), None
        static = {"static_argnums": options.static_argnums, "static_argnames": options.static_argnames}
        names_statics = any(value is not None for value in static.values())
        # The meaning of expm goes with a call of it.
        is_expm = (getattr(source, "__module__", ""), getattr(source, "__name__", "")) == (
            "jax._src.scipy.linalg",
            "expm",
        )
        if names_statics or is_expm or not isinstance(source, _jax.PjitFunction):
            fixed = {
                name: kwargs.pop(name)
                for name in list(kwargs)
                if not names_statics and is_setting(kwargs[name])
            }
            self._staged = Staged(partial(source, **fixed) if fixed else source, args, kwargs)
            jitted, args, kwargs = (
                jax.jit(self._staged.function, **static),
                self._staged.args,
                self._staged.kwargs,
            )
        self._traced = jitted.trace(*args, **kwargs)
        self._leaves, self._in_tree = jax.tree.flatten(_dynamic(jitted, args, kwargs))
        positions = _dynamic(jitted, range(len(args)), {})[0]
        self._positions = [
            n for n in positions for _ in jax.tree.leaves(args[n])
        ]  # of the leaves before the keywords

        for leaf in self._leaves:
            if isinstance(leaf, jax.core.Tracer | jax.ShapeDtypeStruct):
                raise InputError(f"a check needs values, and an argument is a {type(leaf).__name__}")
        outputs, self._out_tree = jax.tree.flatten_with_path(
            self._traced.out_info[0] if self._staged else self._traced.out_info
        )
        self.paths = [jax.tree_util.keystr(path) for path, _ in outputs] + (
            self._staged.updated if self._staged else []
        )
        self._out_types = [output for _, output in outputs]
        try:
            self.device = self._lowered._lowering._device_list[0]
        except Unsupported:  # It is raised again where it becomes a verdict.
            self.device = _device.default_device()
        self.default_backend = _device.name_of(self.device)

    @cached_property
    def _lowered(self) -> Any:
        return _lowering.for_judging(self._traced)

    def _text_and_parameters(self) -> tuple[str, list[Any]]:
        traced, lowered, leaves, closed = self._traced, self._lowered, self._leaves, self._traced.jaxpr
        explains = self.settings.for_explaining

        embedded = sum(getattr(const, "nbytes", 0) for const in closed.consts)
        hoisted = lowered._lowering.const_args
        opens = embedded > MOST_EMBEDDED_BYTES and not self.keeps_signature and not hoisted
        drops = len(lowered._lowering.compile_args["kept_var_idx"]) < len(hoisted) + len(leaves)
        if opens or (drops and self.keeps_arguments):

            def opened(closed_over: Any, arguments: Any) -> Any:
                return jax.core.eval_jaxpr(closed.jaxpr, closed_over or closed.consts, *arguments)

            opened.__name__ = self._traced.fun_name
            closed_over = list(closed.consts) if opens else []
            traced = jax.jit(opened, keep_unused=self.keeps_arguments).trace(closed_over, leaves)
            leaves = [*closed_over, *leaves]
        if explains or traced is not self._traced:
            lowered = _lowering.for_judging(traced, library_lines=explains)
        with jax.transfer_guard("allow"):
            return _lowering.hlo_text(traced, lowered, library_lines=explains), _parameters(lowered, leaves)

    def _harness_of(self, text: str, parameters: list[Any]) -> _native.Harness:
        own = {id(leaf) for leaf in self._leaves}  # JAX's arrays never change
        arguments = [
            self.borrow(array, f"argument {n}", may_change=id(array) in own)
            for n, array in enumerate(parameters)
        ]
        return work(_native.open_text, text, arguments, settings=self.settings)

    def derivatives(self, argnums: set[int] | None) -> Derivatives:
        closed, first = self._traced.jaxpr, len(self._traced.jaxpr.consts)

        def function(arrays: Sequence[Any]) -> list[Any]:
            return self.judged(jax.core.eval_jaxpr(closed.jaxpr, arrays[:first], *arrays[first:]))

        def harness(traced: Any, arrays: list[Any], *, marks: bool = False) -> _native.Harness:
            lowered = _lowering.for_judging(traced, marks_derivatives=marks, library_lines=marks)
            text = _lowering.hlo_text(traced, lowered, library_lines=marks)
            with jax.transfer_guard("allow"):
                return self._harness_of(text, _parameters(lowered, arrays))

        arrays = [*closed.consts, *self._leaves]
        names = [""] * first + list(closed.jaxpr.debug_info.arg_names or [""] * len(self._leaves))
        chosen = {n for n, position in enumerate(self._positions) if position in (argnums or ())}
        varied = [
            first + n
            for n, aval in enumerate(closed.in_avals)
            if is_float(aval) and (not argnums or n in chosen)
        ]

        if argnums is not None and not varied:
            raise InputError("argnums names no argument that holds a float")
        made = Differentiated(function, arrays, self.judged(list(closed.out_avals)), varied, harness)
        if varied and not made.modes:
            reason = str(made.refusals["reverse"]).partition("\n")[0]
            raise Unsupported(f"JAX has no derivative of it: {reason}") from made.refusals["reverse"]
        whole = harness(*trace(function, self._traced.fun_name, arrays), marks=True)
        own = len(whole.arguments) - len(arrays)
        notes = [f"JAX has no derivative by {names[number]}" for number in made.refused]
        for mode, error in made.refusals.items():
            if "forward-mode autodiff (jvp) to a custom_vjp" not in str(error):
                notes.append(f"JAX has no {mode} derivative of it: {str(error).splitlines()[0]:.120}")
        varied = [own + number for number in made.varied]
        return Derivatives(
            whole,
            made.modes.get("reverse"),
            made.modes.get("forward"),
            varied,
            [""] * own + names,
            notes=notes,
        )

    def argument_count(self) -> int:
        return len(self._leaves)

    def _compiled(self) -> Any:
        return _lowering.for_device(self._traced).compile()

    @cached_property
    def whole_harness(self) -> _native.Harness:
        if any(map(_is_unreduced, [*self._leaves, *jax.tree.leaves(self._traced.out_info)])):
            raise Unsupported("an argument or a result is unreduced; reduce it inside the function")
        return self._harness_of(*self._text_and_parameters())

    def _own_answer(self) -> _native.DeviceAnswer:
        # The caller keeps its arrays, and the judge still needs them.
        donated = [info.donated for info in jax.tree.leaves(self._lowered.args_info)]
        leaves = [
            leaf.copy() if gives and isinstance(leaf, jax.Array | np.ndarray) else leaf
            for leaf, gives in zip(self._leaves, donated, strict=True)
        ]
        args, kwargs = self._in_tree.unflatten(leaves)
        try:
            with xla_program.refusals():
                compiled = self._compiled()
            with jax.debug_nans(False), jax.debug_infs(False), jax.transfer_guard("allow"):
                self.answer, *others = self._answers(jax.tree.leaves(compiled(*args, **kwargs)))
        except (jax.errors.JaxRuntimeError, xla_program.Unsupported) as error:
            return _device.failure(error)
        text = xla_program.compiled_text(compiled.runtime_executable())
        return _native.DeviceAnswer(self.answer, text, other_copies=others)

    def backend(self, *, may_crash: bool = False) -> Backend:
        if self.options.backend:
            return self.options.backend
        as_written = self.options.precision == Options.precision
        self.harness  # noqa: B018 (what cannot be judged is refused before it runs)
        return _device.in_this_process(
            self.device, on_callers_thread(self._own_answer) if as_written else None, may_crash=may_crash
        )

    def backend_for_edits(self) -> Backend:
        return self.options.backend or _device.apart_if_possible(self.device)

    def compiled_text(self) -> str:
        if self.options.backend or self.options.precision != Options.precision:
            return super().compiled_text()
        if text := xla_program.compiled_text(self._compiled().runtime_executable()):
            return text
        raise Unsupported(f"{self.default_backend} does not show what it compiles")

    def compiler_contract(self) -> str:
        return _device.contract_of(self.device)

    def contract_for(self, actual: Any) -> str:
        arrays = [leaf for leaf in jax.tree.leaves(actual) if isinstance(leaf, jax.Array)]
        return _device.contract_of(next(iter(arrays[0].devices())) if arrays else self.device)

    def _answers(self, leaves: list[Any]) -> list[list[_native.Array]]:
        with jax.transfer_guard("allow"):
            copies = [
                [
                    self.borrow(copy, f"actual{path}", may_change=copy is leaf)
                    for copy in _copies_on_host(leaf)
                ]
                for leaf, path in self.judged(list(zip(leaves, self.paths, strict=False)))
            ]
        count = max(map(len, copies), default=1)
        return [[each[number if number < len(each) else 0] for each in copies] for number in range(count)]

    def answers_in(self, actual: Any) -> list[list[_native.Array]]:
        leaves, tree = jax.tree.flatten(self._staged.without_statics(actual) if self._staged else actual)
        returned = self._out_tree.num_leaves
        # A kernel often gives a list where the function gives a tuple, or an array in place of a 1-tuple.
        is_flat = tree.num_nodes <= tree.num_leaves + 1 and not isinstance(actual, dict)
        if tree != self._out_tree and not (is_flat and len(leaves) == returned):
            raise InputError(f"actual is {tree}, and the function returns {self._out_tree}")
        if any(map(_is_unreduced, leaves)):
            raise Unsupported("actual is unreduced; reduce it first")
        if lacking := [path for path in self.judged(self.paths) if path in self.paths[returned:]]:
            raise InputError(
                f"the function also updates {lacking[0]}, which actual lacks; choose with outputs="
            )
        return self._answers(leaves)

    def unflatten(self, outputs: list[Any]) -> Any:
        def typed(array: Any, wanted: Any) -> Any:
            if _is_key(wanted.dtype):
                return jax.random.wrap_key_data(array, dtype=wanted.dtype)
            return np.zeros(array.shape, wanted.dtype) if wanted.dtype == jax.dtypes.float0 else array

        return restored(self._out_tree.unflatten(map(typed, outputs, self._out_types)))
