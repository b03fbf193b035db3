from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_Path = str | PathLike[str]
_Bytes = NDArray[np.uint8]

version: str

class Array:
    @staticmethod
    def borrow(type: str, shape: Sequence[int], content: _Bytes, /) -> Array: ...
    @property
    def type(self) -> str: ...
    @property
    def shape(self) -> list[int]: ...
    def bytes(self) -> _Bytes: ...
    def own_bytes(self) -> _Bytes: ...

class Settings:
    contract: str
    timeout: float | None
    seed: int
    for_judging: bool
    for_explaining: bool
    must_run: bool
    custom_calls: list[str]
    generate: bool
    seeds_further_inputs: bool
    finite: bool
    of_other_program: bool
    trace: bool
    steps: bool
    min_bits: float | None
    max_bits: int
    max_elements: int
    max_memory: int
    max_iterations: int
    max_steps: int
    def cancel(self) -> None: ...
    def set_precision(self, level: str, /) -> None: ...
    def set_inputs(self, kind: str, /) -> None: ...
    def set_reference(self, choice: int, /) -> None: ...
    def set_rounded(self) -> None: ...

class DeviceAnswer:
    def __init__(
        self,
        outputs: Sequence[Array] = ...,
        compiled: str = "",
        refusal: str = "",
        error: str = "",
        other_copies: Sequence[Sequence[Array]] = ...,
    ) -> None: ...

class Device:
    def __init__(
        self,
        name: str,
        version: str,
        contract: str,
        environment: Mapping[str, str],
        run: Callable[[str, list[Array], str, bool], DeviceAnswer],
        own: Callable[[], DeviceAnswer] | None,
        runner: str,
        steps: Callable[[], DeviceAnswer] | None = None,
    ) -> None: ...

class Harness:
    arguments: list[Array]
    recorded: list[Array] | None
    recorded_contract: str
    output_types: list[str]
    bare_formulas: list[str]
    returns_array: bool

class Reduction:
    hlo: str
    arguments: list[Array]
    symptom: str
    runs: int
    out_of_time: bool

class AdviseOptions:
    def __init__(
        self, bits: float, also: Sequence[Sequence[Array]], costs: str, levels: Sequence[str], by: int, /
    ) -> None: ...

class LayoutSummary:
    copies: int
    bytes: int
    fused_copies: int
    fused_bytes: int
    padding_bytes: int | None
    bytes_by_source: dict[str, int]

def open_text(text: str, arguments: Sequence[Array] | None, settings: Settings) -> Harness: ...
def open_file(path: _Path, arguments: Sequence[Array] | None, settings: Settings) -> Harness: ...
def with_outputs(harness: Harness, numbers: Sequence[int], settings: Settings, /) -> Harness: ...
def with_result_types(harness: Harness, types: Sequence[str], settings: Settings, /) -> Harness: ...
def save_with_arguments(harness: Harness, last: Sequence[Array], folder: _Path, /) -> None: ...
def save_case(harness: Harness, outputs: Sequence[Array], folder: _Path, /) -> None: ...
def exact(harness: Harness, settings: Settings, /) -> tuple[list[Array], int]: ...
def check(harness: Harness, backend: str | Device, settings: Settings, /) -> str: ...
def check_actual(harness: Harness, outputs: Sequence[Array], settings: Settings, /) -> str: ...
def explain(harness: Harness, backend: str | Device, settings: Settings, /) -> str: ...
def bisect(
    harness: Harness, backend: str | Device, out: _Path, reducing: float, flags: float, settings: Settings, /
) -> str: ...
def compare(
    before: Harness,
    after: Harness,
    more_inputs: Sequence[str] | None,
    search: bool,
    shared: int | None,
    backend: str | Device | None,
    settings: Settings,
) -> tuple[str, list[Array]]: ...
def check_gradient(
    function: Harness,
    derivatives: Sequence[tuple[bool, Harness]],
    varied: Sequence[int],
    names: Sequence[str],
    conjugates: bool,
    settings: Settings,
    /,
) -> str: ...
def reduce(
    harness: Harness, backend: str | Device, out: _Path, budget: float, copies: bool, settings: Settings, /
) -> Reduction: ...
def advise(
    harness: Harness, backend: str | Device, options: AdviseOptions, out: _Path, settings: Settings, /
) -> tuple[str, str, str]: ...
def sweep(
    op: str,
    type: str,
    program: Harness | None,
    backend: str | Device,
    samples: int | None,
    exhaustive: bool,
    domain: tuple[float, float] | None,
    settings: Settings,
    /,
) -> str: ...
def compiled_by(harness: Harness, backend: str | Device, settings: Settings, /) -> str: ...
def audit_copies(
    compiled: str, baseline: _Path | None, settings: Settings
) -> tuple[LayoutSummary, str, list[str]]: ...
def search_answers(
    before: Harness, after: str | Device, shared: int, settings: Settings, /
) -> tuple[str, list[Array], int]: ...
def run_text(json: str, /) -> str: ...
def run_html(json: str, /) -> str: ...
def rewrite_run(json: str, /) -> str: ...
def write_merged_runs(runs: Sequence[str], path: _Path, /) -> None: ...
def write_file(path: _Path, text: str, /) -> None: ...
def data_folder() -> Path: ...
def set_default_python(executable: str, /) -> None: ...
