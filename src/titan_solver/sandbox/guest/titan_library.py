"""Load the modules that a script can import into memory, since the guest has no file system."""

import importlib
import importlib.abc
import importlib.resources
import importlib.util
import io
import os
import struct
import sys
import types
import zlib
from importlib.machinery import ModuleSpec
from pathlib import Path

from titan_packages import PACKAGES  # type: ignore[import-not-found]  # The build writes it.

PRELOADED_MODULES = """
    _strptime abc array base64 binascii bisect calendar cmath collections contextlib copy csv
    dataclasses datetime decimal difflib enum fractions functools graphlib hashlib heapq html
    ipaddress itertools json math numbers operator pprint queue random re statistics string struct
    textwrap time traceback typing unicodedata urllib.parse uuid warnings zoneinfo
    encodings.ascii encodings.latin_1 dateutil.easter dateutil.parser dateutil.relativedelta
    dateutil.rrule dateutil.tz mpmath sympy sympy.abc
""".split()


class InMemoryImporter(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """Imports from compressed source: rarely used modules, and those that sympy imports lazily."""

    def __init__(self) -> None:
        self._modules: dict[str, tuple[bytes, bool]] = {}

    def add_directory(self, root: Path, directory: Path) -> None:
        """Store every module under `directory`, named by its path relative to `root`."""
        for path in directory.rglob("*.py"):
            is_package = path.stem == "__init__"
            name = ".".join((path.parent if is_package else path.with_suffix("")).parts)
            source = zlib.compress(path.read_bytes(), 1)
            self._modules[name.removeprefix(".".join(root.parts) + ".")] = source, is_package

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._modules:
            return None
        return ModuleSpec(name, self, is_package=self._modules[name][1])

    def exec_module(self, module: types.ModuleType) -> None:
        source = zlib.decompress(self._modules[module.__name__][0])
        exec(compile(source, module.__name__, "exec", dont_inherit=True), vars(module))


def load_libraries() -> None:
    for name in PRELOADED_MODULES:
        importlib.import_module(name)
    _warm_up_sympy()
    _load_time_zones()
    importer = InMemoryImporter()
    stdlib_directory = _get_package_directory("json").parent
    importer.add_directory(stdlib_directory, stdlib_directory)
    for name in PACKAGES:
        directory = _get_package_directory(name)
        importer.add_directory(directory.parent, directory)
    sys.meta_path[-1] = importer  # Replaces the path-based finder.
    os.environ.clear()


def _get_package_directory(package: str) -> Path:
    return Path(importlib.import_module(package).__path__[0])


def _import_sympy() -> None:
    # sympy imports ctypes only for the size of a C long.
    stub = types.ModuleType("ctypes")
    vars(stub).update(c_long="l", sizeof=struct.calcsize)
    sys.modules["ctypes"] = stub
    importlib.import_module("sympy")
    del sys.modules["ctypes"]


def _warm_up_sympy() -> None:
    """Trigger sympy's common lazy imports, so that no run has to compile them."""
    import sympy

    x, y = sympy.symbols("x y")
    sympy.solve([sympy.Eq(x + y, 3), sympy.Eq(x - y / 2, 1.5)])
    sympy.solve(x**2 - 2)
    sympy.simplify(sympy.sin(x) / (x + 1))
    str(sympy.integrate(x * sympy.exp(x), (x, 0, 1)))
    sympy.sympify("x + 1")


def _load_time_zones() -> None:
    """Load tzdata's files into memory, and serve them through `importlib.resources`."""
    root = _get_package_directory("tzdata")
    files = {
        path.relative_to(root.parent).parts: path.read_bytes()
        for path in root.rglob("*")
        if path.is_file()
    }

    class Resource:
        def __init__(self, *parts: str) -> None:
            self._parts = parts

        def joinpath(self, name: str) -> Resource:
            return Resource(*self._parts, name)

        def is_dir(self) -> bool:
            return False

        def open(self, mode: str = "r", **options: object) -> io.BytesIO | io.StringIO:
            if self._parts not in files:
                raise FileNotFoundError("/".join(self._parts))
            content = files[self._parts]
            return io.BytesIO(content) if "b" in mode else io.StringIO(content.decode())

    # Both zoneinfo and dateutil read tzdata through this function.
    vars(importlib.resources)["files"] = lambda package: Resource(*package.split("."))


_import_sympy()
