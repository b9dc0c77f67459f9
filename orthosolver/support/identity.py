"""Digests of settings and of the code that they run, which stay the same while the numbers must."""

import ast
import copy
import functools
import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from pathlib import Path
from typing import Any, TypeAlias

from orthosolver.support.errors import OrthoSolverError
from orthosolver.support.stripping import spelt_out, stripped

Name: TypeAlias = tuple[str, str]  # a module, and something at its top level

PACKAGE = Path(__file__).parent.parent
# These read, write, check or speak, and compute nothing.
_PLUMBING = {
    *(f"orthosolver.config.{name}" for name in ("load", "parse")),
    *(f"orthosolver.support.{name}" for name in ("errors", "files", "memory", "notices", "layout")),
    *(f"orthosolver.support.{name}" for name in ("progress", "identity")),
    "orthosolver.forecast.tensor_files",
}


def digest(value: object, length: int = 16) -> str:
    text = json.dumps(explicit(value), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def explicit(value: Any) -> Any:
    """As JSON takes it. Fields at their default are left out, so that a new one changes nothing."""
    if is_dataclass(value):
        given = (each for each in fields(value) if getattr(value, each.name) != each.default)
        return {each.name: explicit(getattr(value, each.name)) for each in given}
    if isinstance(value, dict):
        return {key: explicit(item) for key, item in value.items()}
    return [explicit(item) for item in value] if isinstance(value, tuple | list) else value


@functools.cache
def code_digest(*roots: Name, without: tuple[str, ...] = ()) -> str:
    """Of these definitions, and of every one in the package that they lead to by name. No way
    leads into a module whose name starts with one of `without`."""
    found = [each for module, name in roots for each in _module(module).named(name)]
    return _digest_from(found, without)


def file_digest(path: Path) -> str:
    """The same for all that a file outside the package defines."""
    module = _Module.read("", path)
    return _digest_from([each for name in module.statements for each in module.named(name)])


def foreign_digest(path: Path) -> str:
    """In a user's file, our conventions do not hold, and only comments and layout are left out."""
    try:
        return digest([file_digest(path), *spelt_out(ast.parse(path.read_bytes(), path))])
    except SyntaxError as error:
        raise OrthoSolverError(f"{path}: line {error.lineno}: {error.msg}") from None


@dataclass(frozen=True, eq=False)
class _Definition:
    module: "_Module"
    code: ast.AST  # stripped
    types: tuple[str, ...]  # the names in its annotations, which say whose methods it calls

    @functools.cached_property
    def reads(self) -> set[tuple[str, str | None]]:
        """Each name, with any attribute that is taken of it."""
        nodes = list(ast.walk(self.code))
        taken = (n for n in nodes if isinstance(n, ast.Attribute) and isinstance(n.value, ast.Name))
        names = {(each.id, None) for each in nodes if isinstance(each, ast.Name)}
        return {*names, *((getattr(each.value, "id", ""), each.attr) for each in taken)}

    @functools.cached_property
    def mentions(self) -> set[str]:
        """All that may be the name of a field."""
        words = (
            getattr(node, key, None)
            for node in ast.walk(self.code)
            for key in ("attr", "arg", "value")
        )
        return {each for each in words if isinstance(each, str)}

    @functools.cached_property
    def leads_to(self) -> list["_Definition"]:
        read = (each for name in self.reads for each in self.module.named(*name))
        typed = (each for name in self.types for each in self.module.named(*name.split(".")[:2]))
        classes = (each for each in typed if isinstance(each.code, ast.ClassDef))
        return [*self.module.named(""), *read, *classes]

    def text(self, mentioned: set[str]) -> str:
        """A dataclass's field that has a default, and that nothing mentions, is left out."""
        if not (isinstance(self.code, ast.ClassDef) and self.code.decorator_list):
            return self._whole_text
        code = copy.copy(self.code)
        code.body = [
            each
            for each in code.body
            if not (isinstance(each, ast.AnnAssign) and each.value)
            or getattr(each.target, "id", "") in mentioned
        ]
        return self._text_of(code)

    @functools.cached_property
    def _whole_text(self) -> str:
        return self._text_of(self.code)

    def _text_of(self, code: ast.AST) -> str:
        imports = self.module.imports
        origins = sorted({imports[name] for name, _ in self.reads if name in imports})
        return f"{self.module.name} {origins} {''.join(spelt_out(code))}"


@dataclass(eq=False)
class _Module:
    name: str
    imports: dict[str, Name] = field(default_factory=dict)
    # By the name that each defines. What runs on import and defines none is under "".
    statements: dict[str, list[ast.stmt]] = field(default_factory=dict)
    _made: dict[ast.stmt, _Definition] = field(default_factory=dict)

    @classmethod
    def read(cls, name: str, path: Path) -> "_Module":
        module, tree = cls(name), ast.parse(path.read_bytes(), path)
        for node in ast.walk(tree):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                origin = (getattr(node, "module", None) or "", alias.name)
                module.imports[alias.asname or alias.name] = origin
        for statement in tree.body:
            for defined in _defined_by(statement):
                module.statements.setdefault(defined, []).append(statement)
        return module

    def named(self, name: str, attribute: str | None = None) -> list[_Definition]:
        if name in self.statements:
            return list(map(self._definition, self.statements[name]))
        origin, imported = self.imports.get(name, ("", ""))
        if _path(f"{origin}.{imported}"):  # a module
            return _module(f"{origin}.{imported}").named(attribute) if attribute else []
        return _module(origin).named(imported) if _path(origin) else []

    def _definition(self, statement: ast.stmt) -> _Definition:
        if statement not in self._made:
            types = tuple(_types_in(statement))
            self._made[statement] = _Definition(self, stripped(statement), types)
        return self._made[statement]


def _digest_from(roots: Iterable[_Definition], without: tuple[str, ...] = ()) -> str:
    found, waiting = set[_Definition](), list(roots)
    while waiting:
        if (each := waiting.pop()) not in found:
            found.add(each)
            waiting += [to for to in each.leads_to if not to.module.name.startswith(without)]
    mentioned = {word for each in found for word in each.mentions}
    return digest(sorted(each.text(mentioned) for each in found))


@functools.cache
def _module(name: str) -> _Module:
    path = _path(name)
    return _Module.read(name, path) if path and name not in _PLUMBING else _Module(name)


@functools.cache
def _path(module: str) -> Path | None:
    package, *parts = module.split(".")
    stem = PACKAGE.joinpath(*parts)
    options = (stem.with_suffix(".py"), stem / "__init__.py") if package == "orthosolver" else ()
    return next(
        (each for each in options if each.is_file() and each.stem in _stems(each.parent)), None
    )


@functools.cache
def _stems(folder: Path) -> set[str]:
    """With their case, which some file systems ignore: `Floor` is a class, and `floor` a module."""
    return {each.stem for each in folder.iterdir()}


def _defined_by(statement: ast.stmt) -> list[str]:
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return [statement.name]
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    if is_docstring or isinstance(statement, ast.Import | ast.ImportFrom):
        return []
    if not isinstance(statement, ast.Assign | ast.AnnAssign):
        return [""]
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    return [node.id for each in targets for node in ast.walk(each) if isinstance(node, ast.Name)]


def _types_in(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        for annotation in filter(None, (getattr(node, k, None) for k in ("annotation", "returns"))):
            for part in ast.walk(annotation):
                if isinstance(part, ast.Name | ast.Attribute):
                    yield ast.unparse(part)
                elif isinstance(part, ast.Constant) and isinstance(part.value, str) and part.value:
                    yield part.value
