"""Look up recipes in a directory."""

import os
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path

from titan_solver.errors import UsageError
from titan_solver.recipes.recipe import Recipe
from titan_solver.settings import DEFAULT_TIMEOUT_SECONDS, FilePath

RECIPE_NAME_PATTERN = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}")
DEFAULT_RECIPE_DIRECTORY = "recipes"
_NAME_HINT = "use up to 64 letters, digits, _ and -"


class Recipes(Mapping[str, Recipe]):
    """The recipes of a directory, by name. Each lookup reflects the current files.

    `folder` defaults to `TITAN_RECIPES`, or else to `recipes` in the working directory.
    """

    def __init__(
        self, folder: FilePath | None = None, timeout: float = DEFAULT_TIMEOUT_SECONDS
    ) -> None:
        self.directory = Path(
            folder or os.environ.get("TITAN_RECIPES") or DEFAULT_RECIPE_DIRECTORY
        ).expanduser()
        self._timeout = timeout
        self._cache: dict[str, tuple[tuple[int, ...], Recipe]] = {}

    def __getitem__(self, name: str) -> Recipe:
        if not isinstance(name, str) or not RECIPE_NAME_PATTERN.fullmatch(name):
            if name in list(self):
                raise UsageError(
                    f"{self._get_path(name)} has an invalid recipe name", hint=_NAME_HINT
                )
            raise KeyError(name)
        path = f"{self.directory}{os.sep}{name}.py"
        try:
            file_stat = os.stat(path)  # noqa: PTH116  Building a Path is slower than stat.
        except FileNotFoundError, NotADirectoryError:
            raise KeyError(name) from None
        signature = (
            file_stat.st_ino,
            file_stat.st_size,
            file_stat.st_mtime_ns,
            file_stat.st_ctime_ns,
        )
        if name in self._cache:
            cached_signature, recipe = self._cache[name]
            if cached_signature == signature:
                return recipe
        recipe = Recipe(path, self._timeout)
        self._cache[name] = signature, recipe
        return recipe

    def __iter__(self) -> Iterator[str]:
        """Iterate over the sorted recipe names, skipping files that start with `.` or `_`."""
        try:
            file_names = [entry.name for entry in os.scandir(self.directory)]
        except FileNotFoundError, NotADirectoryError:
            return iter(())
        names = [name[:-3] for name in file_names if name.endswith(".py") and name[0] not in "._"]
        return iter(sorted(names))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    # Compare by identity: `Mapping.__eq__` would read every recipe.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def get_recipe(self, name: str) -> Recipe:
        """Return the recipe `name`, or raise `UsageError` if it does not exist."""
        if (recipe := self.get(name)) is not None:
            return recipe
        message = f"There is no recipe {name:.100} in {self.directory}"
        if close_names := get_close_matches(name, list(self), 1):
            raise UsageError(f"{message}; did you mean {close_names[0]}?")
        raise UsageError(
            message,
            hint="see `titan recipes list`, or --recipes",
            client_hint="ask the server's operator",
        )

    def find_recipes(self, name_or_path: FilePath) -> list[Recipe]:
        """Load the recipes that `name_or_path` selects: a recipe name, a file or a directory."""
        return [Recipe(path, self._timeout) for path in self.find_paths(name_or_path)]

    def find_paths(self, name_or_path: FilePath) -> list[Path]:
        """Return the files that `name_or_path` selects, which may be invalid recipes.

        Raise `UsageError` if it selects none.
        """
        path = Path(name_or_path).expanduser()
        if (
            isinstance(name_or_path, str)
            and RECIPE_NAME_PATTERN.fullmatch(name_or_path)
            and self._get_path(name_or_path).is_file()
        ):
            return [self._get_path(name_or_path)]
        if path.is_dir() or path == self.directory:
            recipes = Recipes(path)
            paths = [recipes._get_path(name) for name in recipes]
            if not paths:
                raise recipes.make_no_recipes_error()
            return paths
        if path.suffix == ".py" or path.is_file():
            return [path]
        return [self.get_recipe(os.fspath(name_or_path)).path]

    def make_no_recipes_error(self) -> UsageError:
        return UsageError(
            f"There is no recipe in {self.directory}",
            hint="name their directory with --recipes, or create one with `titan recipes save`",
            parameter="recipes",
            client_hint="ask the server's operator",
        )

    def _get_path(self, name: str) -> Path:
        return self.directory / f"{name}.py"


def validate_recipe_name(name: str) -> str:
    """Return `name`, or raise `UsageError` if it is not a valid recipe name."""
    if not RECIPE_NAME_PATTERN.fullmatch(name):
        raise UsageError(f"{name!r:.100} can't be a recipe's name", hint=_NAME_HINT)
    return name
