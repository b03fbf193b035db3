"""Makes a pure function of arrays from one that updates its arguments, or takes more than arrays."""

from __future__ import annotations

import enum
import functools
import inspect
import sys
import types
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

_MODULES = "hloracle_modules"  # the keyword that carries the state of all NNX objects


@jax.tree_util.register_static
@dataclass(frozen=True, eq=False)
class _Static:
    """A leaf that JAX cannot trace, such as a layer's activation."""

    value: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Static) and (self.value is other.value or bool(self.value == other.value))

    def __hash__(self) -> int:
        return hash(type(self.value))


@dataclass(frozen=True)
class _Module:
    """Stands for one of the NNX objects. They cross together, since they may share variables."""

    number: int


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Ref:
    value: Any


def is_setting(value: Any) -> bool:
    """As in axis=(0, 1), train=False, mode="clip" or dtype=jnp.float32."""
    if isinstance(value, tuple):
        return all(map(is_setting, value))
    return isinstance(value, int | str | type | np.dtype | enum.Enum | types.FunctionType | None)


def _is_nnx(value: Any) -> bool:
    nnx = sys.modules.get("flax.nnx")
    return nnx is not None and isinstance(value, nnx.Pytree | nnx.Variable)


def _is_equinox(value: Any) -> bool:
    equinox = sys.modules.get("equinox")
    return equinox is not None and isinstance(value, equinox.Module)


def _holds(tree: Any, is_wanted: Any) -> bool:
    return any(map(is_wanted, jax.tree.leaves(tree, is_leaf=is_wanted)))


def _as_pytree(function: Any) -> Any:
    """Shows what a method or a partial holds."""
    if inspect.ismethod(function):
        return jax.tree_util.Partial(function.__func__, function.__self__)
    if isinstance(function, functools.partial):
        return jax.tree_util.Partial(_call, _as_pytree(function.func), *function.args, **function.keywords)
    return function


def _call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    return function(*args, **kwargs)


def _named_arguments(function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
    try:
        return {"self": _as_pytree(function)} | dict(
            inspect.signature(function).bind(*args, **kwargs).arguments
        )
    except (TypeError, ValueError):
        return {"self": _as_pytree(function), "args": args, "kwargs": kwargs}


def _arrays_by_path(arguments: dict[str, Any]) -> dict[str, Any]:
    found = {}
    for name, argument in arguments.items():
        nnx = sys.modules.get("flax.nnx")
        state = jax.tree.map(lambda x: nnx.state(x) if nnx and _is_nnx(x) else x, argument, is_leaf=_is_nnx)  # noqa: B023
        for path, leaf in jax.tree.leaves_with_path(state):
            if isinstance(leaf, jax.Array | np.ndarray | np.generic | jax.Ref):
                value = leaf[...] if isinstance(leaf, jax.Ref) else leaf
                found[name + jax.tree_util.keystr(path).removesuffix(".value")] = value
    return found


class Staged:
    """`function(*args, **kwargs)` gives the original's result and a list of the arrays that it updated.

    It works on copies of the containers, so the caller's own stay as they are.
    """

    def __init__(self, original: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> None:
        # Equinox traces arrays alone, and its layers rely on that for their Python numbers.
        self._numbers_are_static = _holds((_as_pytree(original), args, kwargs), _is_equinox)
        self._modules: list[Any] = []
        self.updated: list[str] = []  # the paths of that list, once it has been traced
        holder = _as_pytree(original)
        self._original = self._frozen(holder) if _holds(holder, _is_nnx) else _Static(original)
        self.args, self.kwargs = self._frozen((tuple(args), kwargs))
        if self._modules:
            self._graph, self.kwargs[_MODULES] = sys.modules["flax.nnx"].split(self._modules)

        @functools.wraps(original, updated=())
        def function(*args: Any, **kwargs: Any) -> Any:
            return self._run(args, kwargs)

        while isinstance(original, functools.partial):
            original = original.func
        function.__name__ = getattr(original, "__name__", type(original).__name__)
        self.function = function

    def without_statics(self, tree: Any) -> Any:
        def wrapped(leaf: Any) -> Any:
            if isinstance(leaf, bool | int | float | complex) and not isinstance(leaf, np.generic):
                return _Static(leaf) if self._numbers_are_static else leaf
            return _Static(leaf) if is_setting(leaf) or callable(leaf) else leaf

        return jax.tree.map(wrapped, tree)

    def _frozen(self, tree: Any) -> Any:
        def frozen(leaf: Any) -> Any:
            if _is_nnx(leaf):
                self._modules.append(leaf)
                return _Static(_Module(len(self._modules) - 1))
            return _Ref(leaf[...]) if isinstance(leaf, jax.Ref) else leaf

        return self.without_statics(jax.tree.map(frozen, tree, is_leaf=_is_nnx))

    def _run(self, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        modules = sys.modules["flax.nnx"].merge(self._graph, kwargs.pop(_MODULES)) if self._modules else []
        original, args, kwargs = restored((self._original, args, kwargs), modules)
        arguments = _named_arguments(original, args, kwargs)
        before = _arrays_by_path(arguments)
        result = original(*args, **kwargs)
        after = _arrays_by_path(arguments)
        updated = {path: array for path, array in after.items() if array is not before.get(path)}
        self.updated = list(updated)
        return self.without_statics(result), list(updated.values())


def restored(tree: Any, modules: Sequence[Any] = ()) -> Any:
    def original(leaf: Any) -> Any:
        if isinstance(leaf, _Static):
            return modules[leaf.value.number] if isinstance(leaf.value, _Module) else leaf.value
        return jax.new_ref(leaf.value) if isinstance(leaf, _Ref) else leaf

    return jax.tree.map(original, tree, is_leaf=lambda leaf: isinstance(leaf, _Static | _Ref))
