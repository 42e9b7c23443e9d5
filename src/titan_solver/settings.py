"""The solver's options, their limits and their validation."""

import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict, cast

from titan_solver.errors import UsageError
from titan_solver.events import Listener, StderrListener
from titan_solver.protocol import Model

MAX_QUESTION_CHARACTERS = 100_000
MAX_REPLY_CHARACTERS = 200_000
MAX_SAMPLES = 100
MAX_CALLS = 200
MAX_TIMEOUT_SECONDS = 3600
MAX_CONCURRENCY = 256
DEFAULT_CONCURRENCY = 8
DEFAULT_METHOD = "auto"
DEFAULT_PREVIEW_ROWS = 3
MAX_PREVIEW_ROWS = 50
DEFAULT_TIMEOUT_SECONDS = 10.0
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "none": ""}
_INTEGER_OPTION_RANGES = (
    ("latest_year", 1100, 9999),
    ("table_number", 1, 10_000),
    ("header_row", 1, 100_000),
)

FilePath = str | os.PathLike[str]
CustomMethod = Callable[[Any], Awaitable[Any]]  # Takes an `Inquiry`, returns an `Attempt`.


class FileOptions(TypedDict, total=False):
    """Options that override automatic detection when a table is read; see docs/files.md."""

    sheet: str | None
    encoding: str | None
    day_first: bool | None
    decimal_mark: str | None
    latest_year: int | None
    table_number: int | None
    header_row: int | None
    no_header: bool
    delimiter: str | None
    keep_totals: bool
    drop_totals: bool
    missing: str | Sequence[str] | None


class Options(FileOptions, total=False):
    """The keyword arguments of `Solver`; see docs/settings.md."""

    model: FilePath | Model | None
    base_url: str | None
    api_key: str | None
    method: str | CustomMethod
    profile: str | None
    samples: int
    max_calls: int | None
    timeout: float
    reuse: bool
    recipes: FilePath | None
    locked: bool
    prompts: FilePath | None
    price: tuple[float, float] | None
    preview_rows: int
    disable_rule: str | Sequence[str] | None
    on_event: Listener


@dataclass(frozen=True)
class Settings:
    """A solver's validated options; see docs/settings.md."""

    model: FilePath | Model | None = None
    base_url: str | None = field(default=None, repr=False)  # May contain a password.
    api_key: str | None = field(default=None, repr=False)
    method: str | CustomMethod = DEFAULT_METHOD
    profile: str | None = None
    samples: int = 1
    max_calls: int | None = None
    timeout: float = DEFAULT_TIMEOUT_SECONDS
    reuse: bool = True
    prompts: FilePath | None = None
    price: tuple[float, float] | None = None
    preview_rows: int = DEFAULT_PREVIEW_ROWS
    disable_rule: str | Sequence[str] | None = None
    sheet: str | None = None
    encoding: str | None = None
    day_first: bool | None = None
    decimal_mark: str | None = None
    latest_year: int | None = None
    table_number: int | None = None
    header_row: int | None = None
    no_header: bool = False
    delimiter: str | None = None
    keep_totals: bool = False
    drop_totals: bool = False
    missing: str | Sequence[str] | None = None
    recipes: FilePath | None = None
    locked: bool = False
    on_event: Listener = field(default_factory=StderrListener, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.samples, int) or not 1 <= self.samples <= MAX_SAMPLES:
            raise _make_option_error(
                "samples", self.samples, f"give a number from 1 to {MAX_SAMPLES}"
            )
        if self.max_calls is not None and self.max_calls not in range(2, MAX_CALLS + 1):
            raise _make_option_error("max_calls", self.max_calls, f"give 2 to {MAX_CALLS}")
        if not isinstance(self.timeout, int | float) or not 0 < self.timeout <= MAX_TIMEOUT_SECONDS:
            raise _make_option_error(
                "timeout", self.timeout, f"give more than 0 and up to {MAX_TIMEOUT_SECONDS} seconds"
            )
        if self.price and not (
            len(self.price) == 2 and all(0 <= rate < 1e6 for rate in self.price)
        ):
            raise _make_option_error(
                "price",
                self.price,
                "give two prices, in dollars per million input and output tokens",
            )
        if self.preview_rows not in range(MAX_PREVIEW_ROWS + 1):
            raise _make_option_error(
                "preview_rows", self.preview_rows, f"give 0 to {MAX_PREVIEW_ROWS}"
            )
        if self.locked and not self.recipes:
            raise UsageError(
                "--locked answers from recipes only",
                hint="name their directory with --recipes",
                parameter="recipes",
            )
        _ = self.file_options  # The property validates the file options.

    @property
    def disabled_rule_ids(self) -> frozenset[str]:
        rule_ids = self.disable_rule or ()
        return frozenset([rule_ids] if isinstance(rule_ids, str) else rule_ids)

    @property
    def file_options(self) -> FileOptions:
        """The file options that differ from their defaults, validated."""
        values = ((name, getattr(self, name)) for name in FileOptions.__annotations__)
        overrides = {name: value for name, value in values if value != getattr(Settings, name)}
        return validate_file_options(cast(FileOptions, overrides))

    @classmethod
    def resolve(cls, options: Options) -> Settings:
        """Build settings from `options`, with `TITAN_*` environment variables as defaults."""
        if unknown_names := options.keys() - Options.__optional_keys__:
            valid_names = ", ".join(Options.__annotations__)
            raise UsageError(
                f"`{min(unknown_names)}` is not an option; the options are {valid_names}."
            )
        resolved = options.copy()
        model = options.get("model") or os.environ.get("TITAN_MODEL") or None
        resolved["model"] = model
        # An explicit embedded model takes precedence over TITAN_BASE_URL.
        if not options.get("base_url") and not (options.get("model") and is_embedded(model)):
            resolved["base_url"] = os.environ.get("TITAN_BASE_URL") or None
        resolved["api_key"] = options.get("api_key") or None
        resolved["prompts"] = options.get("prompts") or os.environ.get("TITAN_PROMPTS") or None
        resolved["recipes"] = options.get("recipes") or os.environ.get("TITAN_RECIPES") or None
        if resolved.get("base_url"):
            resolved["api_key"] = resolved["api_key"] or os.environ.get("TITAN_API_KEY") or None
            if model is None:
                raise UsageError(
                    "A base URL is set but no model",
                    hint="name one with --model",
                    parameter="model",
                )
        return cls(**resolved)


def validate_file_options(options: FileOptions) -> FileOptions:
    """Return a copy of `options` with `missing` as a list and `delimiter` as a character.

    Raise `UsageError` if an option is invalid.
    """
    normalized = options.copy()
    if options.get("decimal_mark") not in (None, ".", ","):
        raise _make_option_error("decimal_mark", options["decimal_mark"], "give a point or a comma")
    for name, minimum, maximum in _INTEGER_OPTION_RANGES:
        number = options.get(name)
        if number is not None and not (type(number) is int and minimum <= number <= maximum):
            raise _make_option_error(name, number, f"give {minimum} to {maximum}")
    if options.get("keep_totals") and options.get("drop_totals"):
        raise UsageError(
            "--keep-totals and --drop-totals are mutually exclusive",
            hint="give one of them",
            parameter="drop_totals",
        )
    if (delimiter := options.get("delimiter")) is not None:
        character = _DELIMITER_NAMES.get(delimiter, delimiter)
        if not isinstance(character, str) or len(character) > 1 or character in ('"', "\r", "\n"):
            raise _make_option_error("delimiter", delimiter, "give one character, tab or none")
        normalized["delimiter"] = character
    if missing := options.get("missing"):
        normalized["missing"] = [missing] if isinstance(missing, str) else list(map(str, missing))
    return normalized


def is_embedded(model: object) -> bool:
    """Return whether the `model` option selects a model that runs in this process."""
    if isinstance(model, str):
        return model.partition(":")[0] == "local" or model.lower().endswith(".gguf")
    return isinstance(model, os.PathLike)


def check_run_limits(
    limit: int | None, concurrency: int, max_cost: float | None, settings: Settings
) -> None:
    """Raise `UsageError` if a limit of a batch or an evaluation is invalid."""
    if limit is not None and limit < 1:
        raise _make_option_error("limit", limit, "give 1 or more")
    if not 1 <= concurrency <= MAX_CONCURRENCY:
        raise _make_option_error("concurrency", concurrency, f"give 1 to {MAX_CONCURRENCY}")
    if max_cost is not None and not max_cost > 0:
        raise _make_option_error("max_cost", max_cost, "give more than 0 dollars")
    if max_cost is not None and settings.base_url and not settings.price:
        raise UsageError(
            "--max-cost needs this server's price", hint="give it with --price", parameter="price"
        )


def check_question(question: str) -> None:
    """Raise `UsageError` unless `question` is non-empty, valid Unicode within the length limit."""
    if not isinstance(question, str) or not question.strip():
        raise UsageError("The question is empty or not a string; give a non-empty string.")
    if len(question) > MAX_QUESTION_CHARACTERS:
        raise UsageError(
            f"The question has {len(question):,} characters, which exceeds the limit of "
            f"{MAX_QUESTION_CHARACTERS:,} characters; shorten it."
        )
    try:
        question.encode()
    except UnicodeEncodeError:
        raise UsageError("The question is not valid Unicode; send it as UTF-8.") from None


def _make_option_error(parameter: str, value: object, hint: str) -> UsageError:
    """Return the error for an invalid `value`. It names `parameter` by its command-line flag."""
    flag = "--" + parameter.replace("_", "-")
    return UsageError(f"{flag} is {value!r}", hint=hint, parameter=parameter)
