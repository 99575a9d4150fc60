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

from llvmlite import binding, ir
from numba import types
from numba.core.callwrapper import PyCallWrapper
from numba.core.codegen import JITCodeLibrary, JITCPUCodegen
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher, cpu_target

from factorgraph.kernels.compilation.levels import LEVELS
from factorgraph.kernels.compilation.signatures import entry_name, signatures_of
from factorgraph.kernels.compilation.units import modules_of

_NO_WRAPPERS = {"nopython": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}


def compile_unit(unit: str, level: str) -> bytes:
    with global_compiler_lock:
        return _compiler(level).object_file(kernels_of(unit))


def kernels_of(unit: str) -> list[Any]:
    return [
        value
        for name in modules_of(unit)
        for value in vars(importlib.import_module(name)).values()
        if isinstance(value, CPUDispatcher) and value.py_func.__module__ == name
    ]


class _Library(JITCodeLibrary):  # type: ignore[misc]
    """It only keeps a function's IR and the libraries that it calls, and compiles nothing."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.modules: list[Any] = []

    def add_llvm_module(self, module: Any) -> None:
        self.modules.append(module)

    def finalize(self) -> None:
        self._finalized = True


class _Codegen(JITCPUCodegen):  # type: ignore[misc]
    """Numba's code generator, for a level in place of this very processor."""

    _library_class: Any = _Library

    def __init__(self, level: str) -> None:
        self._level = level
        super().__init__("factorgraph")

    def _get_host_cpu_name(self) -> str:
        return self._level

    def _get_host_cpu_features(self) -> str:
        return ",".join(f"+{feature}" for feature in LEVELS[self._level])

    def set_env(self, name: str, environment: Any) -> None:
        pass


class _Entry(PyCallWrapper):  # type: ignore[misc]
    """Unpacks Python's arguments for a kernel. No kernel needs constants that are objects."""

    def get_env(self, api: Any, builder: Any) -> None:
        return None


class _Compiler:
    def __init__(self, level: str) -> None:
        host = cpu_target.target_context
        host.refresh()  # Numba sets up its runtime on the first refresh, which must be the host's
        self._codegen = _Codegen(level)
        target = SimpleNamespace(
            options=cpu_target.options,
            typing_context=cpu_target.typing_context,
            target_context=host.subtarget(_internal_codegen=self._codegen),
        )
        self._Dispatcher = type("Dispatcher", (_Helper,), {"targetdescr": target})
        self._dispatchers: dict[Any, Any] = {}

    def object_file(self, kernels: list[Any]) -> bytes:
        library, entries = _Library(self._codegen, "unit"), set()
        for kernel in kernels:
            results = self._dispatcher(kernel).overloads.values()
            for number, result in enumerate(results):
                entries.add(name := entry_name(kernel.py_func, number))
                library.add_ir_module(_entry(result, name))
                library.add_linking_library(result.library)
        module = _linked(library)
        for value in (*module.functions, *module.global_variables):
            if not value.is_declaration and value.name not in entries:
                value.linkage = "internal"
        self._optimise(module)
        return bytes(self._codegen._tm.emit_object(module))

    def _optimise(self, module: Any) -> None:
        options = binding.create_pipeline_tuning_options(speed_level=3)
        options.loop_vectorization, options.slp_vectorization = True, False
        builder = binding.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(module, builder)

    def _dispatcher(self, thing: Any) -> Any:
        """Numba's dispatcher for a kernel or a helper. A kernel's has only its signatures."""
        if thing not in self._dispatchers:
            function = getattr(thing, "py_func", thing)
            options = function.numba_options | _NO_WRAPPERS
            dispatcher = self._Dispatcher(self._rebound(function), targetoptions=options)
            if thing is not function:
                for signature in signatures_of(function):
                    dispatcher.compile(signature)
                dispatcher.disable_compile()
            self._dispatchers[thing] = dispatcher
        return self._dispatchers[thing]

    def _rebound(self, function: Any) -> Callable[..., Any]:
        """A copy of the function that calls dispatchers in place of our functions."""
        names = dict(function.__globals__)
        for name in function.__code__.co_names:
            if hasattr(names.get(name), "numba_options"):
                names[name] = self._dispatcher(names[name])
        return FunctionType(function.__code__, names, argdefs=function.__defaults__)


_compiler = cache(_Compiler)


class _Helper(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, given: Any, named: Any) -> Any:
        """Numba would compile it again for each constant argument, which inlining folds anyway."""
        return super().get_call_template(tuple(map(types.unliteral, given)), named)


def _entry(result: Any, name: str) -> Any:
    """A module with the function of this name, by which Python calls a compiled kernel."""
    context, about = result.target_context, result.fndesc
    module = context.create_module(name)
    kind = context.call_conv.get_function_type(about.restype, about.argtypes)
    kernel = ir.Function(module, kind, about.llvm_func_name)
    entry, _ = _Entry(context, module, kernel, about, None, None, release_gil=True).build()
    entry.name = name
    return module


def _linked(library: _Library) -> Any:
    """One module with the library's code, and with all that it calls."""
    module = binding.parse_assembly(str(library.create_ir_module(library.name)))
    libraries = [library]
    for each in libraries:
        if isinstance(each, _Library):
            parts = each.modules
            libraries += [c for c in dict.fromkeys(each._linking_libraries) if c not in libraries]
        else:  # one of Numba's own, such as that of `max`
            parts = [each._get_module_for_linking()]
        for part in parts:
            module.link_in(part, preserve=True)
    return module
