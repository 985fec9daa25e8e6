"""Importing a user's Python file or module, for their tools or their agent."""

import ast
import hashlib
import os
import re
import sys
import traceback
from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from importlib import import_module, invalidate_caches
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from goldcall.dialogues import FileError, UserError, did_you_mean, read_text

from .worker import ToolWorker


class UserModule(NamedTuple):
    module: ModuleType
    worker: ToolWorker
    """The thread that imported it, to which what it opened may be tied."""
    code_hash: str


_FILE_SUFFIXES = ("py", "json", "jsonl", "yaml", "yml", "toml", "txt")

_imported: dict[Path, UserModule] = {}
_importing: set[Path] = set()


class PythonSource(NamedTuple):
    """`FILE.py`, or a module's name, and after a colon maybe the name of a value in it."""

    location: str
    attribute: str

    @classmethod
    def parse(cls, text: str) -> "PythonSource":
        location, _, attribute = text.rpartition(":")
        return cls(location, attribute) if location and _is_dotted_name(attribute) else cls(text, "")

    @property
    def is_file(self) -> bool:
        return self.location.lower().endswith(".py")

    @property
    def is_module(self) -> bool:
        return _is_dotted_name(self.location) and self.location.rpartition(".")[2].lower() not in _FILE_SUFFIXES

    def find_file(self) -> Path | None:
        if self.is_file:
            return find_file(self.location)
        return _find_module_file(self.location) if self.is_module else None

    def load(self, file: Path) -> tuple[UserModule, Any]:
        """The module, and the value that is named in it. With no name, that is the module."""
        imported = _import_user_file(file, "" if self.is_file else self.location)
        try:
            return imported, reduce(getattr, filter(None, self.attribute.split(".")), imported.module)
        except AttributeError:
            hint = did_you_mean(self.attribute, vars(imported.module))
            raise UserError(f"{self.location} has no {self.attribute}.{hint}") from None


def find_file(name: str) -> Path | None:
    """Uses `os.path`, since pathlib raises on a name that is too long and on the home of an unknown user."""
    path = os.path.expanduser(name)  # noqa: PTH111
    return Path(path) if os.path.isfile(path) else None  # noqa: PTH113


def _is_dotted_name(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


def _import_user_file(path: Path, module_name: str) -> UserModule:
    """Import a file, under `module_name` if it has one. It is executed again only if its code has changed."""
    file = path.resolve()
    files = list_local_files(file)
    code_hash = hash_files(files)
    if file in _imported and _imported[file].code_hash == code_hash:
        return _imported[file]
    if file in _importing:
        raise UserError('the file runs goldcall on itself, so put that under `if __name__ == "__main__":`')
    if file in _imported:
        _forget_modules(files)
    _importing.add(file)
    try:
        worker = ToolWorker()
        _imported[file] = UserModule(_execute(path, module_name, worker), worker, code_hash)
    finally:
        _importing.remove(file)
    return _imported[file]


def _find_module_file(name: str) -> Path | None:
    """The file of a module that is installed, or that lies in the working folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    invalidate_caches()
    try:
        spec = ToolWorker().run(lambda: find_spec(name))  # this imports its packages
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            return None
        raise UserError(f"{name} cannot be imported: {type(error).__name__}: {error}") from None
    return Path(spec.origin) if spec and spec.origin and spec.origin.endswith(".py") else None


def list_local_files(file: Path) -> list[Path]:
    """A file, and those beside it or under the working folder that it imports, directly or not."""
    files = [file.resolve()]
    roots = (files[0].parent, Path.cwd())
    for importer in files:
        for stem in _list_imports(importer, roots):
            candidates = (stem.parent / f"{stem.name}.py", stem / "__init__.py")
            files += [found for found in candidates if found not in files and found.is_file()]
    return files


def hash_files(files: list[Path]) -> str:
    """It does not depend on where the files are, or on their line endings."""
    texts = (file.read_bytes().replace(b"\r\n", b"\n") for file in files)
    return hashlib.sha256(b"\0".join(texts)).hexdigest()


def _list_imports(file: Path, roots: tuple[Path, ...]) -> Iterator[Path]:
    """Where each module that a file imports might be, without its suffix."""
    with suppress(SyntaxError, ValueError, OSError, RecursionError):  # importing the file reports these
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (root.joinpath(*alias.name.split(".")) for root in roots for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                for root in file.parents[node.level - 1 : node.level] if node.level else roots:
                    package = root.joinpath(*(node.module or "").split("."))
                    yield from (package, *(package / alias.name for alias in node.names))


def _forget_modules(files: list[Path]) -> None:
    """So that a change to a file that the user's file imports takes effect too."""
    names = {str(file) for file in files}
    for name, module in list(sys.modules.items()):
        if name != "__main__" and getattr(module, "__dict__", {}).get("__file__") in names:
            del sys.modules[name]


def _execute(path: Path, module_name: str, worker: ToolWorker) -> ModuleType:
    file = path.resolve()
    text = read_text(path)
    try:
        load = (lambda: import_module(module_name)) if module_name else (lambda: _execute_as_script(file, text))
        module: ModuleType = worker.run(load)
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(file)]
        if isinstance(error, SyntaxError) and not lines:
            raise FileError(path, f"invalid Python: {error.msg}", error.lineno) from None
        raise FileError(path, f"{type(error).__name__}: {error}", lines[-1] if lines else None) from None
    return module


def _execute_as_script(file: Path, text: str) -> ModuleType:
    """Under a prefixed name, so that a file called `json.py` shadows nothing. It can import its neighbours."""
    module = ModuleType("goldcall_tools." + re.sub(r"\W", "_", file.stem))
    module.__file__, module.__package__ = str(file), ""
    sys.modules[module.__name__] = module
    sys.path += [folder for folder in dict.fromkeys(map(str, (file.parent, Path.cwd()))) if folder not in sys.path]
    exec(compile(text, file, "exec", dont_inherit=True), vars(module))
    return module
