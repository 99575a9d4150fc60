"""The step of an install that builds the kernels. All else is in pyproject.toml."""

import compileall
import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Distribution, setup
from setuptools.command.build_ext import build_ext

BUILD = """
import sys
sys.path.insert(0, "")
from factorgraph.kernels.compilation.build import build

compiled, reused = build(all_levels=sys.argv[1] == "all")
for path in compiled + reused:
    sys.stdout.buffer.write(bytes(path) + b"\\n")
"""


class WithMachineCode(Distribution):
    """Its wheel is tagged for one Python and one platform."""

    def has_ext_modules(self):
        return True


class BuildKernels(build_ext):
    """Kernels are built in the checkout, where an editable install and the next build find them."""

    def run(self):
        levels = os.environ.get("FACTORGRAPH_LEVELS", "")
        if levels not in ("", "all"):
            sys.exit(f"FACTORGRAPH_LEVELS must be 'all' or unset, not {levels!r}")
        # A wheel for other machines must be whole. Any other install can do without kernels.
        command = [sys.executable, "-c", BUILD, levels]
        built = subprocess.run(command, stdout=subprocess.PIPE, check=levels == "all")
        if built.returncode:
            self.warn("the kernels could not be built, so they will compile on first use")
        if self.editable_mode:  # pip writes bytecode only for the files that it installs
            for folder in self.distribution.package_dir.values():
                compileall.compile_dir(folder, quiet=1)
        else:
            self.copy_into_wheel([Path(os.fsdecode(line)) for line in built.stdout.splitlines()])

    def copy_into_wheel(self, paths):
        folder = Path(self.build_lib, "factorgraph", "kernels", "built")
        shutil.rmtree(folder, ignore_errors=True)  # an earlier build may have left others
        for path in paths:
            copy = folder.joinpath(*path.parts[-3:])
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, copy)


setup(distclass=WithMachineCode, cmdclass={"build_ext": BuildKernels})
