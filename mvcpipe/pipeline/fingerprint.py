"""Fingerprints of the code that a job runs, computed by static analysis of its imports.

Comments, docstrings, formatting and modification times do not affect a fingerprint.
"""

import ast
import hashlib
import sys
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from typing import NamedTuple

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
EXCLUDED_MODULES = {"mvcpipe", "mvcpipe.errors", "mvcpipe.methods.registry", "mvcpipe.pipeline.job"}
"""The version, the exception types, the method names and the job setup. None of them affects a result."""
READER_PACKAGE = "mvcpipe.io"
CONVERTER_MODULE = "mvcpipe.io.convert"
"""Every estimator imports it. It calls the reader only for data frames and AnnData, never for a view file."""


class ParsedModule(NamedTuple):
    digest: str
    imports: frozenset[str]


def compute_digest(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()[:16]


@cache
def compute_fingerprint(script_path: Path, *module_names: str, include_reader: bool = False) -> str:
    """Hash a script, the mvcpipe modules that it imports, `module_names`, and their dependencies."""
    script = parse_module(script_path)
    script_imports = sorted(name for name in script.imports if name.startswith("mvcpipe."))
    modules = collect_dependencies(*script_imports, *module_names, include_reader=include_reader)
    return compute_digest(script.digest + "".join(modules[name].digest for name in sorted(modules)))


@cache
def collect_dependencies(*module_names: str, include_reader: bool = False) -> dict[str, ParsedModule]:
    """Return the modules and their transitive imports from mvcpipe and from the user's directories.

    Unless `include_reader` is true, the imports of `READER_PACKAGE` by `CONVERTER_MODULE` are not followed.
    An edit to the reader then does not invalidate the jobs that read only view files.
    """
    modules: dict[str, ParsedModule] = {}
    pending = list(module_names)
    while pending:
        name = pending.pop()
        if name in modules or name in EXCLUDED_MODULES or not (path := find_module_path(name)):
            continue
        modules[name] = parse_module(path, name if path.name == "__init__.py" else name.rpartition(".")[0])
        if not _is_first_party(name.partition(".")[0]):
            continue
        imports = [
            imported for imported in modules[name].imports if _is_first_party(imported.partition(".")[0])
        ]
        if name == CONVERTER_MODULE and not include_reader:
            imports = [
                imported for imported in imports if not f"{imported}.".startswith(f"{READER_PACKAGE}.")
            ]
        pending += imports
    return modules


@cache
def parse_module(path: Path, package: str = "") -> ParsedModule:
    """Hash the syntax tree without docstrings, and list the imports. `package` resolves relative ones."""
    tree = ast.parse(path.read_bytes(), str(path))
    imports: set[str] = set()
    pending: list[ast.AST] = [tree]
    while pending:  # imports and docstrings are statements, and skipping expressions is much faster
        node = pending.pop()
        if isinstance(node, ast.Import):
            imports.update(alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parent_package = package.rsplit(".", node.level - 1)[0] if node.level else ""
            module_name = ".".join(filter(None, [parent_package, node.module]))
            imports.update([module_name, *(f"{module_name}.{alias.name}" for alias in node.names)])
        for field_name in ("body", "orelse", "finalbody", "handlers", "cases"):
            if isinstance(statements := getattr(node, field_name, None), list):
                statements[:] = [statement for statement in statements if not _is_docstring(statement)]
                pending += statements
    try:
        return ParsedModule(compute_digest(ast.unparse(tree)), frozenset(imports))
    except RecursionError:  # a generated expression of thousands of terms
        return ParsedModule(compute_digest(path.read_bytes()), frozenset(imports))


@cache
def find_module_path(module_name: str) -> Path | None:
    """Return a module's source file. The working directory is searched first, as it is in jobs."""
    top_level_name, *submodule_names = module_name.split(".")
    search_path = [PACKAGE_DIRECTORY.parent] if top_level_name == "mvcpipe" else [Path.cwd(), *sys.path]
    spec = top_level_name and PathFinder.find_spec(top_level_name, list(map(str, search_path)))
    if not spec:
        return None
    stems = [Path(directory, *submodule_names) for directory in spec.submodule_search_locations or []]
    candidates = [path for stem in stems for path in (stem / "__init__.py", stem.with_suffix(".py"))]
    if spec.origin and spec.origin.endswith(".py") and not submodule_names:
        candidates.append(Path(spec.origin))
    return next((path for path in candidates if path.is_file()), None)


def _is_docstring(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


@cache
def _is_first_party(top_level_name: str) -> bool:
    """Whether a top-level module is mvcpipe or the user's code, and not an installed library."""
    if top_level_name == "mvcpipe" or top_level_name in sys.stdlib_module_names:
        return top_level_name == "mvcpipe"
    for directory in [Path.cwd(), *map(Path, sys.path)]:
        if top_level_name and PathFinder.find_spec(top_level_name, [str(directory)]):
            return directory.resolve() == Path.cwd() or not _is_library_directory(directory)
    return False


@cache
def _is_library_directory(directory: Path) -> bool:
    return directory.name in ("site-packages", "dist-packages") or any(directory.glob("*.dist-info"))
