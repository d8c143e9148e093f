"""Fingerprints of code, so that a stored result is reused only by the code that made it.

The fingerprint of a function covers its own definition and, name by name, every definition in this
package that it can reach. It is taken from the syntax tree, and leaves out what cannot change a
result: comments, layout, docstrings, the types in signatures and the wording of errors.
"""

import ast
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from cafno_utils.storage import digest

PACKAGE = Path(__file__).parent
# Reached, but with no say in a result. The problem in use is fingerprinted on its own, so that a
# change to one solver leaves the others' results alone.
INERT = (
    "cafno_utils.progress",
    "cafno_utils.provenance",
    "cafno_utils.devices.memory_advice",
    "cafno_utils.data.generate.PROBLEMS",
)
EVERYTHING = "*"
Name = tuple[str, str]  # a module, and a name in it or EVERYTHING


def read_sources() -> dict[str, bytes]:
    """The source of each module, as it is on disk now."""
    sources = {}
    for path in PACKAGE.rglob("*.py"):
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        sources[".".join(parts).removesuffix(".__init__")] = path.read_bytes()
    return sources


SOURCES = read_sources()  # now, since a file may be edited while Python runs its old code


def fingerprint(*roots: Any, sources: dict[str, bytes] = SOURCES) -> str:
    """A short hash of these functions or classes and of all that they use."""
    pending = [(root.__module__, root.__name__) for root in roots]
    found: dict[str, Any] = {}
    while pending:
        module, name = pending.pop()
        path = f"{module}.{name}"
        if path in found or path in INERT or module in INERT:
            continue
        if path in sources:  # a whole module, imported by its name
            pending.append((path, EVERYTHING))
        elif module in sources:
            found[path], used = _definition(module, sources[module], name)
            pending += used
        else:  # another library's: only its name counts
            found[path] = None
    return digest(found)


def require_unchanged(*roots: Any) -> None:
    """Refuse to go on if the files of this code are no longer those that Python loaded."""
    if fingerprint(*roots, sources=read_sources()) != fingerprint(*roots):
        raise ValueError("cafno's code has changed since it was loaded: restart the kernel")


@cache
def _definition(module: str, source: bytes, name: str) -> tuple[str, list[Name]]:
    """A hash of the statements that define `name`, and the names that they use."""
    imports, statements = _outline(source)
    mentioned = {*statements, *imports} if name == EVERYTHING else {name}
    essence = _essence(statements.get(EVERYTHING, []) + statements.get(name, []), mentioned)
    used = [imports[word] for word in mentioned & imports.keys()]
    used += [(module, word) for word in mentioned & statements.keys() if word != EVERYTHING]
    return digest(essence), used


@cache
def _outline(source: bytes) -> tuple[dict[str, Name], dict[str, list[ast.stmt]]]:
    """A module's imports, and its other statements by the name that they define. One that defines
    no name may affect any, and is listed under EVERYTHING."""
    tree = ast.parse(source)
    statements: dict[str, list[ast.stmt]] = {}
    for statement in tree.body:
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            for name in _defined(statement) or [EVERYTHING]:
                statements.setdefault(name, []).append(statement)
    return dict(_imports(tree)), statements


def _imports(tree: ast.Module) -> Iterator[tuple[str, Name]]:
    """Each imported name with where it comes from, imports inside functions included."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            yield from ((a.asname or a.name, (node.module or "", a.name)) for a in node.names)
        elif isinstance(node, ast.Import):
            for a in node.names:
                yield a.asname or a.name.split(".")[0], (a.name, EVERYTHING)


def _defined(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return []
    words = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
    return [word.id for word in words if isinstance(word.ctx, ast.Store)]


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _essence(node: Any, mentioned: set[str]) -> Any:
    """A syntax tree as JSON, adding each name in it to `mentioned`. `ast.dump` would not do: it
    differs between versions of Python, mostly in fields that are empty."""
    if isinstance(node, list):
        return [_essence(item, mentioned) for item in node if not _is_docstring(item)]
    if not isinstance(node, ast.AST):
        return repr(node)
    if isinstance(node, ast.Raise) and isinstance(node.exc, ast.Call):
        return ["Raise", _essence(node.exc.func, mentioned)]
    if isinstance(node, ast.Name):
        mentioned.add(node.id)
    # A class's annotations stay: they are the fields of a dataclass, and the checks of its options.
    skipped = ("returns", "annotation") if isinstance(node, ast.FunctionDef | ast.arg) else ()
    fields = {
        field: _essence(value, mentioned)
        for field, value in ast.iter_fields(node)
        if field not in skipped and value is not None and value != []
    }
    return [type(node).__name__, fields]
