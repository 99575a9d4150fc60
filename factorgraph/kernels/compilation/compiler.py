"""Compiling the kernels of a unit into one object file, for a level of processor.

Numba optimises each function and turns it into machine code, and does both again within each of
its callers. Here Numba only writes each function as LLVM IR. Then LLVM takes the whole unit once.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from functools import cache
from types import FunctionType, SimpleNamespace
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.callwrapper import PyCallWrapper
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.compiler_lock import global_compiler_lock
from numba.core.llvm_bindings import create_pass_builder
from numba.core.registry import CPUDispatcher, cpu_target

from factorgraph.kernels.compilation.levels import LEVELS
from factorgraph.kernels.compilation.signatures import entry_name, signatures_of
from factorgraph.kernels.compilation.units import modules_of

# Python enters a kernel by way of `_entry`, so Numba need not write its own wrappers.
_NO_WRAPPERS = {"nopython": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def compile_unit(unit: str, level: str) -> bytes:
    """An object file, with an entry for each signature of each of the unit's kernels."""
    with global_compiler_lock:
        translator = _translator(level)
        library, entries = translator.codegen.create_library(unit), set()
        for kernel in kernels_of(unit):
            for number, result in enumerate(translator.dispatcher(kernel).overloads.values()):
                name = entry_name(kernel.py_func, number)
                entries.add(name)
                library.add_ir_module(_entry(result, name))
                library.add_linking_library(result.library)
        return _object_file(library.linked(), entries, translator.codegen._tm)


def kernels_of(unit: str) -> list[Any]:
    return [
        value
        for name in modules_of(unit)
        for value in vars(importlib.import_module(name)).values()
        if isinstance(value, CPUDispatcher) and value.py_func.__module__ == name
    ]


class _Translator:
    """Turns our functions into LLVM IR for one level, each once for the types that it gets."""

    def __init__(self, level: str) -> None:
        host = cpu_target.target_context
        host.refresh()  # Numba sets up its runtime on the first refresh, which must be the host's
        self.codegen = _Codegen(level)
        self._target = SimpleNamespace(
            options=cpu_target.options,
            typing_context=cpu_target.typing_context,
            target_context=host.subtarget(_internal_codegen=self.codegen),
        )
        self._dispatchers: dict[Any, _Dispatcher] = {}

    def dispatcher(self, callee: Any) -> _Dispatcher:
        """For a kernel, which takes only its declared types, or for an inlined function."""
        if callee not in self._dispatchers:
            is_kernel = isinstance(callee, CPUDispatcher)
            function = callee.py_func if is_kernel else callee
            dispatcher = _Dispatcher(self._rebound(function), function.numba_options, self._target)
            if is_kernel:
                for signature in signatures_of(function):
                    dispatcher.compile(signature)
                dispatcher.disable_compile()
            self._dispatchers[callee] = dispatcher
        return self._dispatchers[callee]

    def _rebound(self, function: Any) -> Callable[..., Any]:
        """A copy of the function that calls dispatchers in place of our functions."""
        names = dict(function.__globals__)
        for name in function.__code__.co_names:
            if hasattr(names.get(name), "numba_options"):
                names[name] = self.dispatcher(names[name])
        return FunctionType(function.__code__, names, argdefs=function.__defaults__)


_translator = cache(_Translator)


class _Dispatcher(CPUDispatcher):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], options: dict[str, Any], target: Any) -> None:
        self.targetdescr = target
        super().__init__(function, targetoptions=options | _NO_WRAPPERS)

    def get_call_template(self, given: Any, named: Any) -> Any:
        """Numba would compile it again for each constant argument, which inlining folds anyway."""
        return super().get_call_template(tuple(map(types.unliteral, given)), named)


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """It only keeps a function's IR and the libraries that it calls, and compiles nothing."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.modules: list[Any] = []

    def add_llvm_module(self, module: Any) -> None:
        self.modules.append(module)

    def finalize(self) -> None:
        self._finalized = True

    def linked(self) -> Any:
        """One module with this code, and with all that it calls."""
        libraries = [self]
        for library in libraries:
            if isinstance(library, _Library):
                callees = dict.fromkeys(library._linking_libraries)
                libraries += [callee for callee in callees if callee not in libraries]
                modules = library.modules
            else:  # one of Numba's own, such as that of `max`
                modules = [library._get_module_for_linking()]
            for module in modules:
                self._final_module.link_in(module, preserve=True)
        return self._final_module


class _Codegen(JITCPUCodegen):  # type: ignore[misc]
    """Numba's code generator, for a level in place of this very processor."""

    _library_class = _Library

    def __init__(self, level: str) -> None:
        self._level = level
        super().__init__("factorgraph")

    def _get_host_cpu_name(self) -> str:
        return self._level

    def _get_host_cpu_features(self) -> str:
        return ",".join(f"+{feature}" for feature in LEVELS[self._level])

    def set_env(self, name: str, environment: Any) -> None:
        """There is no machine code yet to tell."""


class _Wrapper(PyCallWrapper):  # type: ignore[misc]
    def get_env(self, api: Any, builder: Any) -> None:
        """An environment holds constants that are Python objects, and no kernel has any."""


def _entry(result: Any, name: str) -> Any:
    """A module whose function of this name unpacks Python's arguments, and calls a kernel."""
    context, described = result.target_context, result.fndesc
    module = context.create_module(name)
    kind = context.call_conv.get_function_type(described.restype, described.argtypes)
    kernel = ir.Function(module, kind, described.llvm_func_name)
    entry, _ = _Wrapper(context, module, kernel, described, None, None, release_gil=True).build()
    entry.name = name
    return module


def _object_file(module: Any, entries: set[str], machine: Any) -> bytes:
    """Optimise as Numba does by default. Only the entries keep names, so that units can't clash."""
    for value in (*module.functions, *module.global_variables):
        if not value.is_declaration and value.name not in entries:
            value.linkage = "private"
    passes = create_pass_builder(machine, opt=3, loop_vectorize=True, slp_vectorize=False)
    passes.getModulePassManager().run(module, passes)
    return bytes(machine.emit_object(module))
