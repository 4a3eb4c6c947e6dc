"""Digests that change whenever a result could, and are equal from one process to the next."""

import dataclasses
import dis
import functools
import hashlib
import inspect
import io
import os
import pickle
import platform
import sys
from collections.abc import Iterable, Iterator
from importlib.metadata import distributions
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import sympy

from gwlib.studies.user_modules import find_identifiers, is_user_module

PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]
NUMERICAL_PACKAGES: tuple[str, ...] = (
    "numpy",
    "scipy",
    "sympy",
    "numba",
    "mpmath",
    "pandas",
    "astropy",
)
NUMERICAL_PACKAGES += ("lalsuite", "lal", "lalsimulation")  # conda-forge ships the last two


def hash_file(path: Path) -> str:
    """Return the SHA-256 digest of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_directory(directory: Path, skip: Iterable[str]) -> dict[str, str]:
    """Return the digest of each file below `directory`, except in the subdirectories in `skip`."""
    skipped = {"__pycache__", ".ipynb_checkpoints", *skip}
    files = (path.relative_to(directory) for path in sorted(directory.rglob("*")) if path.is_file())
    return {
        file.as_posix(): hash_file(directory / file)
        for file in files
        if skipped.isdisjoint(file.parts)
    }


def find_named_file(value: Any) -> Path | None:
    """Return the existing file that `value` is the path of, or None."""
    if not isinstance(value, str | Path) or "\0" in str(value):
        return None
    path = os.path.expanduser(value)  # noqa: PTH111 (unlike pathlib's, these two take any text)
    return Path(path) if os.path.isfile(path) else None  # noqa: PTH113


def compute_fingerprint(*values: Any, modules: set[str] | None = None) -> str:
    """Return a digest of `values`, of their functions' code and globals, and of files they name.

    The names of the modules that they use are added to `modules`.
    """
    return _hash_value(values, set() if modules is None else modules, [])


def compute_module_fingerprint(name: str, file: Path) -> tuple[str, str | None]:
    """Return digests of a user module's `file`, and of its variables if it is imported.

    Only the second distinguishes a module that was reloaded after an edit from one that was not.
    """
    if name not in sys.modules:
        return hash_file(file), None
    identifiers = find_identifiers(file)
    loaded = {
        key: value
        for key, value in sorted(vars(sys.modules[name]).items())
        if key in identifiers and not key.startswith("__")
    }
    return hash_file(file), compute_fingerprint(repr(_hash_values(loaded, [])).encode())


def _hash_value(value: Any, modules: set[str], definitions: list[Any]) -> str:
    buffer = io.BytesIO()
    _ContentPickler(buffer, modules, definitions).dump(value)
    return hashlib.sha256(buffer.getvalue()).hexdigest()


def _hash_values(values: dict[str, Any], definitions: list[Any]) -> dict[str, str]:
    """Return each value's digest, or its type's name if it cannot be pickled, as a lock cannot."""
    digests = {}
    for name, value in values.items():
        try:
            digests[name] = _hash_value(value, set(), definitions)
        except Exception:
            digests[name] = type(value).__qualname__
    return digests


class _ContentPickler(pickle.Pickler):
    """A pickler whose output depends on what objects hold, not on where they were made.

    joblib's and Dask's hashes take a function by its name or its file, which misses an edited
    notebook global and differs in every kernel.
    """

    def __init__(self, file: io.BytesIO, modules: set[str], definitions: list[Any]) -> None:
        super().__init__(file, protocol=4)
        self.fast = True  # no memo: equal values give equal bytes, whether shared or copied
        self.modules = modules
        self.definitions = definitions

    def persistent_id(self, obj: Any) -> Any:
        """Return what to pickle in place of `obj`, or None to pickle it as usual."""
        if file := find_named_file(obj):
            return os.fsencode(obj), hash_file(file)
        if isinstance(obj, set | frozenset):
            return sorted(_hash_value(item, self.modules, [*self.definitions]) for item in obj)
        if isinstance(obj, sympy.Basic):
            return [sympy.srepr(obj).encode()]
        if isinstance(obj, ModuleType):
            self.modules.add(obj.__name__)
            package = sys.modules.get(obj.__name__.partition(".")[0], obj)
            release = str(vars(package).get("__version__"))
            return obj.__name__, getattr(obj, "__file__", None), release
        if isinstance(obj, CodeType):
            self.modules.update(_find_operands(obj, "IMPORT_NAME"))
            names = obj.co_names, obj.co_varnames, obj.co_freevars
            return obj.co_code, obj.co_consts, obj.co_exceptiontable, names
        if isinstance(obj, type | FunctionType):
            return self._describe_definition(obj)
        if isinstance(obj, property):
            return [obj.fget]
        if dataclasses.is_dataclass(obj):
            return type(obj), _get_state(obj)
        if inspect.getattr_static(obj, "__wrapped__", None):  # numba.njit, functools.cache
            return type(obj), obj.__wrapped__
        return None

    def _describe_definition(self, obj: type | FunctionType) -> Any:
        """Return the name of an installed class or function, or else its code and globals."""
        module = sys.modules.get(obj.__module__)
        importable = module and obj.__module__ != "__main__" and "<" not in obj.__qualname__
        if importable and not is_user_module(obj.__module__):
            return module, obj.__qualname__
        if obj in self.definitions:  # it refers to itself, or was described already
            return [self.definitions.index(obj)]
        self.definitions.append(obj)
        if isinstance(obj, type):
            parts = {"class": (obj.__qualname__, obj.__bases__), **_get_members(obj)}
        else:
            parts = {
                "code": obj.__code__,
                "defaults": (obj.__defaults__, obj.__kwdefaults__),
                "closure": [cell.cell_contents for cell in obj.__closure__ or ()],
            }
            names = _find_operands(obj.__code__, "LOAD_GLOBAL", "LOAD_NAME")
            parts |= {
                f"global {name}": obj.__globals__[name] for name in names if name in obj.__globals__
            }
        if importable:  # it may be older than its module's file
            return module, _hash_values(parts, self.definitions)
        return [parts]


def _get_state(obj: Any) -> dict[str, Any]:
    """Return a dataclass's attributes, without its cached properties."""
    names = {*(field.name for field in dataclasses.fields(obj)), *getattr(obj, "__dict__", ())}
    return {
        name: getattr(obj, name)
        for name in sorted(names)
        if not isinstance(getattr(type(obj), name, None), functools.cached_property)
    }


def _get_members(cls: type) -> dict[str, Any]:
    """Return a class's methods and constants, without the attributes that Python adds."""
    return {
        name: getattr(member, "func", member)  # a cached_property holds a lock
        for name, member in vars(cls).items()
        if (inspect.isfunction(member) or not name.startswith(("__", "_abc_")))
        and not name.startswith(("__repr__", "__annotate"))
        and not inspect.ismemberdescriptor(member)
    }


def _find_operands(code: CodeType, *operations: str) -> Iterator[str]:
    """Yield the names that these bytecode `operations` act on, in `code` and in nested code."""
    for instruction in dis.get_instructions(code):
        if instruction.opname in operations:
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _find_operands(constant, *operations)


def compute_library_fingerprint() -> str:
    """Return a digest of gwlib's numerical code, and of the versions of Python and its packages."""
    code = hash_directory(PACKAGE_DIRECTORY, skip=["companion", "publish", "_book"])
    # The first distribution on the search path is the imported one. LALSuite may have none.
    versions = [
        next((package.version for package in distributions(name=name)), None)
        for name in NUMERICAL_PACKAGES
    ]
    description = repr((code, versions, platform.python_version_tuple()[:2]))
    return hashlib.sha256(description.encode()).hexdigest()


# Computed on import, so that it describes the code that this process runs.
LIBRARY_FINGERPRINT = compute_library_fingerprint()
