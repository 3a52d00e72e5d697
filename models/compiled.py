"""How the kernels are compiled, and the version of the code that they make up."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs

Function = TypeVar("Function", bound=Callable[..., Any])

_sources = sorted(Path(__file__).parent.rglob("*.py"))
FOLD_VERSION = hashlib.sha256(b"".join(path.read_bytes() for path in _sources)).hexdigest()[:16]

# Numba's cache misses changes to a callee in another file, so each version gets its own folder.
_cache = numba.config.CACHE_DIR or platformdirs.user_cache_dir("thetatrack")  # type: ignore[attr-defined]
numba.config.CACHE_DIR = str(Path(_cache, FOLD_VERSION))  # type: ignore[attr-defined]


_OPTIONS: dict[str, Any] = {
    "cache": True,
    "nogil": True,
    "forceinline": True,
    "error_model": "numpy",
    "fastmath": {"contract", "arcp", "nsz"},  # not "nnan": NaN marks an undated answer
    "_nrt": False,
}


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, and so needs no reference counting."""
    return cast(Function, numba.njit(**_OPTIONS)(function))


def vector_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that they run in SIMD lanes."""
    options = _OPTIONS | {"fastmath": _OPTIONS["fastmath"] | {"reassoc"}}
    return cast(Function, numba.njit(**options)(function))
