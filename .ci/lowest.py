"""Prints each dependency and three extras at the lowest version that pyproject.toml admits."""

import itertools
import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
extras = [project["optional-dependencies"][name] for name in ("pandas", "pgmpy", "pyagrum")]
for requirement in itertools.chain(project["dependencies"], *extras):
    print("==".join(re.match(r"([\w-]+)>=([\d.]+)", requirement).groups()))
