"""Prints each dependency, pandas among them, at the lowest version that pyproject.toml admits."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
for requirement in project["dependencies"] + project["optional-dependencies"]["pandas"]:
    print("==".join(re.match(r"([\w-]+)>=([\d.]+)", requirement).groups()))
