"""A kernel's first call, which loads the machine code of its unit, or else compiles it."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from llvmlite import binding
from numba import _dynfunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target

from factorgraph.kernels.compilation import store
from factorgraph.kernels.compilation.levels import usable_levels
from factorgraph.kernels.compilation.signatures import Signature, entry_name, signature_for
from factorgraph.kernels.compilation.units import check_unedited, unit_of
from factorgraph.util import clock


class Kernel(CPUDispatcher):  # type: ignore[misc]
    """Numba's dispatcher, which finds code by the arguments' types. We give it that code."""

    def __init__(self, function: Callable[..., Any]) -> None:
        check_unedited(function.__module__)
        super().__init__(function, targetoptions={"nopython": True})
        self._entries: dict[Signature, Any] = {}

    def _compile_for_args(self, *arguments: Any) -> Any:
        """Numba calls this for arguments of types that are new to it, and then what it returns."""
        with global_compiler_lock, clock.stopped():
            given = tuple(map(self.typeof_pyval, arguments))
            if given not in self._entries:  # another thread may have come first
                entry = self._entries[given] = _entry(self.py_func, given)
                self._insert([each._code for each in given], entry, False)
            return self._entries[given]


def _entry(function: Callable[..., Any], given: Signature) -> Any:
    """A built-in function that runs the kernel's machine code on arguments of these types."""
    module, name = sys.modules[function.__module__], function.__name__
    symbol = entry_name(function, signature_for(function, given))
    engine = _loaded(unit_of(module.__name__))
    address = engine.get_function_address(symbol)
    if not address:
        raise ImportError(f"the kernel {name} needs its source as a file in factorgraph/kernels")
    environment = _dynfunc.Environment(vars(module))
    return _dynfunc.make_function(module, name, "", address, environment, engine)


@cache
def _loaded(unit: str) -> Any:
    """Numba's execution engine, with the unit's code in it."""
    engine = cpu_target.target_context.codegen()._engine._ee
    engine.add_object_file(binding.ObjectFileRef.from_data(_stored(unit) or _compiled(unit)))
    engine.finalize_object()
    return engine


def _stored(unit: str) -> bytes | None:
    for level in usable_levels():
        for folder in (store.BUILT, store.cache_folder()):
            if code := store.read(store.path_of(folder, unit, level)):
                return code
    return None


def _compiled(unit: str) -> bytes:
    _explain_the_wait()
    # This import is slow, and an install with built kernels never needs it.
    from factorgraph.kernels.compilation.compiler import compile_unit

    level = usable_levels()[0]
    code = compile_unit(unit, level)
    with contextlib.suppress(OSError):  # then each process compiles for itself
        store.write(store.path_of(store.cache_folder(), unit, level), code)
    return code


@cache
def _explain_the_wait() -> None:
    print(
        "factorgraph: compiling kernels for first use, since no built ones fit this install; "
        "`factorgraph compile` builds them all at once",
        file=sys.stderr,
    )
