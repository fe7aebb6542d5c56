"""The package's import graph has no cycle, and follows the layers of docs/architecture.md.

Imports inside functions and under TYPE_CHECKING count. No module is executed.
"""

import ast
import re
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

import mvcpipe

ROOT = Path(__file__).resolve().parents[1]


def parse_package(directory):
    """Return each module's syntax tree by dotted name. A package's own module is `NAME.__init__`."""
    return {
        ".".join(path.relative_to(directory.parent).with_suffix("").parts): ast.parse(path.read_bytes())
        for path in sorted(directory.rglob("*.py"))
    }


def find_imported_names(module_name, tree):
    """Yield the absolute dotted name of each module or attribute that an import statement names."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module_name.rpartition(".")[0])
            yield from (f"{source}.{alias.name}" for alias in node.names)


def find_defining_module(dotted_name, trees):
    """Return the module in `trees` that is `dotted_name` or has it as an attribute, or None."""
    names = (dotted_name, dotted_name.rpartition(".")[0])
    candidates = (name + suffix for name in names for suffix in ("", ".__init__"))
    return next((candidate for candidate in candidates if candidate in trees), None)


def build_import_graph(trees):
    return {
        module_name: {find_defining_module(name, trees) for name in find_imported_names(module_name, tree)}
        - {None}
        for module_name, tree in trees.items()
    }


def find_cycle(graph):
    """Return the modules of one cycle, each importing the next, or an empty list."""
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        return error.args[1][::-1]
    return []


def find_literal_dynamic_imports(trees):
    """Yield `MODULE:LINE` for each dynamic import of a module of the package by a string literal.

    A name that is computed at run time, as by the registry of methods, is no fixed dependency.
    """
    for module_name, tree in trees.items():
        package_name = module_name.partition(".")[0]
        for node in ast.walk(tree):
            match node:
                case ast.Call(
                    func=ast.Name(id="import_module" | "__import__") | ast.Attribute(attr="import_module"),
                    args=[ast.Constant(value=str(target)), *_],
                ) if target.partition(".")[0] in (package_name, ""):
                    yield f"{module_name}:{node.lineno}"


def read_layer_indices():
    """Return each top-level package's row in the table of docs/architecture.md. `__main__` is above all."""
    table = re.search(r"(?m)^\| Package \|.*\n(?:\|.*\n)+", (ROOT / "docs/architecture.md").read_text())[0]
    rows = re.findall(r"(?m)^\| (`.*?) \|", table)
    return {"__main__": -1} | {
        name: index for index, row in enumerate(rows) for name in re.findall(r"`(\w+)", row)
    }


@pytest.fixture(scope="module")
def trees():
    return parse_package(ROOT / "mvcpipe")


@pytest.fixture
def parse_example_package(tmp_path):
    """A function that parses a package in which `a` imports `sub.b`, given the source of `sub.b`."""

    def parse_with_source(source):
        directory = tmp_path / "example"
        (directory / "sub").mkdir(parents=True)
        sources = {"__init__": "", "a": "from example.sub import b", "sub/__init__": "", "sub/b": source}
        for name, text in sources.items():
            (directory / f"{name}.py").write_text(text)
        return parse_package(directory)

    return parse_with_source


def test_package_has_no_import_cycle(trees):
    cycle = find_cycle(build_import_graph(trees))
    assert not cycle, " imports ".join(cycle)


def test_package_has_no_literal_dynamic_import(trees):
    assert not list(find_literal_dynamic_imports(trees))


def test_modules_do_not_import_lazy_exports_of_root_package(trees):
    """`from mvcpipe import Dataset` would hide the dependency on the module that defines `Dataset`."""
    lazy_exports = {f"mvcpipe.{name}" for name in dir(mvcpipe) if name != "__version__"} - trees.keys()
    for module_name, tree in trees.items():
        assert not lazy_exports.intersection(find_imported_names(module_name, tree)), module_name


def test_packages_import_only_from_lower_layers(trees):
    layer_indices, violations = read_layer_indices(), []
    for module_name, imported_modules in build_import_graph(trees).items():
        package = module_name.split(".")[1]
        if package == "__init__":
            continue
        assert package in layer_indices, f"docs/architecture.md does not list {package}"
        for imported_module in sorted(imported_modules):
            imported_package = imported_module.split(".")[1]
            is_lower = layer_indices.get(imported_package, -1) > layer_indices[package]
            if not is_lower and imported_package not in (package, "__init__"):
                violations.append(f"{module_name} imports {imported_module}")
    assert not violations


@pytest.mark.parametrize(
    "source",
    [
        "import example.a",
        "from example import a",
        "from example.a import attribute",
        "from .. import a",
        "def load():\n    from ..a import attribute",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    import example.a",
    ],
)
def test_find_cycle_detects_every_form_of_import(source, parse_example_package):
    assert set(find_cycle(build_import_graph(parse_example_package(source)))) == {
        "example.a",
        "example.sub.b",
    }


def test_find_cycle_accepts_acyclic_package(parse_example_package):
    assert not find_cycle(build_import_graph(parse_example_package("import os\nfrom example import VERSION")))


@pytest.mark.parametrize(
    ("source", "is_reported"),
    [
        ("import_module('example.a')", True),
        ("importlib.import_module('..a', __package__)", True),
        ("__import__('example.a')", True),
        ("import_module('json')", False),
        ("import_module(f'example.{name}')", False),
    ],
)
def test_find_literal_dynamic_imports_reports_only_package_modules(
    source, is_reported, parse_example_package
):
    locations = list(find_literal_dynamic_imports(parse_example_package(source)))
    assert locations == (["example.sub.b:1"] if is_reported else [])
