"""Loads the native module into someone else's process."""

import ctypes
import importlib
import sys
from pathlib import Path
from typing import Any


def load_native() -> Any:
    # A process has one libstdc++, the first that is loaded. Conda's packages need conda's own, which is newer
    # than the system's, and they may be imported later.
    if (own := Path(sys.base_prefix, "lib", "libstdc++.so.6")).exists():
        ctypes.CDLL(str(own))
    native = importlib.import_module("hloracle._native")
    native.set_default_python(sys.executable)
    return native
