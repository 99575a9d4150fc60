"""No module reads another's private fields, and no modules import each other in a circle."""

import ast
import graphlib
from functools import cache

import pytest

from support import ROOT

NAMED_TUPLE = {"_asdict", "_field_defaults", "_fields", "_make", "_replace"}
# These belong to other libraries, which offer no public way to the same end.
FOREIGN = {"sys._getframe", "torch._C", "torch._C._are_functorch_transforms_active"}
ON_NUMBAS_OBJECTS = "factorgraph.kernels.compilation."
# A notebook asks the object itself for its HTML, so these two import it when asked.
FOR_NOTEBOOKS = {
    ("factorgraph.graph.factor_graph", "factorgraph.display.html"),
    ("factorgraph.graph.table", "factorgraph.display.html"),
}


@cache
def modules():
    """The name that each module has once installed -> its syntax tree."""
    found = {}
    for folder in ("factorgraph", "models", "viz"):
        for path in sorted((ROOT / folder).rglob("*.py")):
            name = ".".join(path.relative_to(ROOT).with_suffix("").parts)
            name = name if folder == "factorgraph" else f"factorgraph.{name}"
            found[name.removesuffix(".__init__")] = ast.parse(path.read_bytes())
    return found


def imported_by(tree, known):
    """Anywhere in a module: also within a function, or only for types."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in known else node.module for name in names)


def circle_among(trees):
    imports = {
        module: {each for each in imported_by(tree, trees) if (module, each) not in FOR_NOTEBOOKS}
        for module, tree in trees.items()
    }
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return []


def is_own(node):
    return ast.unparse(node.value) in ("self", "cls", "super()")


def defined_in(tree):
    """The members of a module's classes: those in their bodies, and those set on `self`."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store) and is_own(node):
            yield node.attr
        for member in node.body if isinstance(node, ast.ClassDef) else ():
            if isinstance(member, ast.FunctionDef):
                yield member.name
            elif isinstance(member, ast.Assign | ast.AnnAssign):
                targets = member.targets if isinstance(member, ast.Assign) else [member.target]
                yield from map(ast.unparse, targets)


def private_uses(tree):
    """Each `x._y` whose `_y` is not this module's. Names like `_repr_html_` are protocols."""
    allowed = NAMED_TUPLE.union(defined_in(tree))
    for node in ast.walk(tree):
        if isinstance(node, ast.Attribute) and node.attr[0] == "_" and node.attr[-1] != "_":
            text = ast.unparse(node)
            if not (is_own(node) or node.attr in allowed or text in FOREIGN):
                yield f"line {node.lineno}: {text}"


def test_no_modules_import_each_other_in_a_circle():
    assert circle_among(modules()) == []


def test_no_module_reaches_into_the_private_fields_of_another():
    found = [
        f"{module}, {use}"
        for module, tree in modules().items()
        if not module.startswith(ON_NUMBAS_OBJECTS)
        for use in private_uses(tree)
    ]
    assert found == []


@pytest.mark.parametrize(
    "back", ["import p.a", "if TYPE_CHECKING:\n from p.a import A", "def f():\n from p import a"]
)
def test_a_circle_is_found_wherever_its_imports_stand(back):
    assert circle_among({"p.a": ast.parse("from p.b import B"), "p.b": ast.parse(back)})


def test_a_private_field_is_told_from_a_modules_own():
    code = (
        "class A:\n def f(self, b):\n  self._own = b._own, b._replace(), self._base\n  b._not = 1"
    )
    assert list(private_uses(ast.parse(code))) == ["line 4: b._not"]
