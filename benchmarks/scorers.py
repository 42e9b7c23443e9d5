"""Compare answers with the targets of the outside question sets, by each set's own convention."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from itertools import permutations
from typing import Any

from titan_solver.values.compare import matches_target

type Rows = list[list[Any]]

_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?")
_MONTH = re.compile(r"\d{4}-\d\d")
_ZERO_TIME = re.compile(r"(?<=\d\d)[ t]00:00:00$")
_UTC_OFFSET = re.compile(r"(?<=:\d\d)\+00(:00)?$")
_OPTION = re.compile(r"(?m)^\(([A-Z])\) (.+)$")
_BOOLEANS = {"t": True, "true": True, "yes": True, "f": False, "false": False, "no": False}


def matches_rows(value: Any, target: Any) -> bool:
    """Return whether `value` has the rows of `target`, a list of row dicts or a single cell.

    Column names, extra columns and row order are ignored.
    """
    target_rows = next(_iter_row_layouts(target))
    return any(_has_columns(rows, target_rows) for rows in _iter_row_layouts(value))


def matches_named_values(value: Any, target: dict[str, str]) -> bool:
    """Return whether `value` holds every value of `target`, at the precision of that value.

    A name that `value` also uses must have the right value. Others may be anywhere in `value`.
    """
    fields = list(_iter_fields(value))
    unnamed_targets = []
    for name, expected in target.items():
        named_values = [item for key, item in fields if key == _normalize_name(name)]
        if not named_values:
            unnamed_targets.append(expected)
        elif not any(_matches_at_precision(item, expected) for item in named_values):
            return False
    target_names = set(map(_normalize_name, target))
    other_values = [item for key, item in fields if key not in target_names]
    return _can_pair(other_values, unnamed_targets, _matches_at_precision)


def matches_text_target(value: Any, target: Any, question: str) -> bool:
    """Also accept an option's letter or text, and a list whose items `target` has joined."""
    options = {f"({letter})": text.strip() for letter, text in _OPTION.findall(question)}
    if isinstance(target, str) and target in options:
        text = options[target]
        if isinstance(value, str) and value.strip()[:3] in options:
            return value.strip().startswith(target)
        forms = (target[1], text)
        return _normalize_text(value) in map(_normalize_text, forms) or matches_target(value, text)
    if isinstance(value, list) and " ".join(map(str, value)) == target:
        return True
    return matches_target(value, target)


def _iter_row_layouts(value: Any) -> Iterator[Rows]:
    """Yield each way to read `value` as rows of cells."""
    if isinstance(value, dict):
        yield [[key, *_to_cells(item)] for key, item in value.items()]
        yield [list(value.values())]
    elif isinstance(value, list | tuple):
        yield [_to_cells(item) for item in value]
        yield [list(value)]
    else:
        yield [[value]]


def _to_cells(row: Any) -> list[Any]:
    if isinstance(row, dict):
        return list(row.values())
    return list(row) if isinstance(row, list | tuple) else [row]


def _has_columns(rows: Rows, target_rows: Rows) -> bool:
    if not rows or len(rows) != len(target_rows):
        return not rows and not target_rows
    columns = list(zip(*rows, strict=False))
    target_columns = list(zip(*target_rows, strict=True))
    candidates = [
        column
        for column in columns
        if any(_can_pair(column, expected, _matches_cell) for expected in target_columns)
    ]
    return any(
        _can_pair(list(zip(*selection, strict=True)), target_rows, _matches_row)
        for selection in permutations(candidates, len(target_columns))
    )


def _can_pair(
    values: Sequence[Any], targets: Sequence[Any], is_match: Callable[[Any, Any], bool]
) -> bool:
    """Return whether each of `targets` matches a different one of `values`."""
    unpaired = list(values)
    for target in targets:
        indexes = (index for index, value in enumerate(unpaired) if is_match(value, target))
        if (index := next(indexes, None)) is None:
            return False
        del unpaired[index]
    return True


def _matches_row(row: Sequence[Any], target_row: Sequence[Any]) -> bool:
    return all(map(_matches_cell, row, target_row, strict=True))


def _matches_cell(value: Any, target: Any) -> bool:
    """Numbers match within a small tolerance, or if one is the other rounded to 2 decimals."""
    number = _to_number(value)
    expected = _to_number(target)
    if number is not None and expected is not None:
        is_rounded = number == round(expected, 2) or expected == round(number, 2)
        return is_rounded or math.isclose(number, expected, rel_tol=1e-6, abs_tol=1e-4)
    if isinstance(value, bool):
        return _BOOLEANS.get(_normalize_text(target)) is value
    return _normalize_cell(value) == _normalize_cell(target)


def _normalize_cell(value: Any) -> str:
    """Return `value` as text. A month or a timestamp at midnight becomes a date."""
    text = _ZERO_TIME.sub("", _UTC_OFFSET.sub("", _normalize_text(value)))
    return f"{text}-01" if _MONTH.fullmatch(text) else re.sub(r"(?<=\d)t(?=\d\d:)", " ", text)


def _iter_fields(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each nested scalar and list in `value`, with the normalized key that it is under."""
    if isinstance(value, dict):
        yield name, value
        for key, item in value.items():
            yield from _iter_fields(item, _normalize_name(key))
    elif isinstance(value, list | tuple):
        yield name, value
        for item in value:
            yield from _iter_fields(item)
    else:
        yield name, value


def _matches_at_precision(value: Any, target: str) -> bool:
    number = _to_number(value)
    if number is not None and _to_number(target) is not None:
        tolerance = 0.5 * 10 ** Decimal(target).as_tuple().exponent
        return abs(number - float(target)) <= tolerance * (1 + 1e-6)
    if isinstance(value, bool):
        return _BOOLEANS.get(_normalize_text(target)) is value
    if isinstance(value, dict):
        value = [cell for item in value.items() for cell in item]
        target = target.replace(":", ",")
    target_items = _split_items(target)
    if isinstance(value, str) and len(target_items) > 1:
        value = _split_items(value)
    if isinstance(value, list | tuple):
        has_same_length = len(value) == len(target_items)
        return has_same_length and _can_pair(value, target_items, _matches_at_precision)
    return _normalize_text(value) == _normalize_text(target)


def _split_items(text: str) -> list[str]:
    return [item.strip(" '\"") for item in text.strip("[](){} ").split(",") if item.strip()]


def _to_number(value: Any) -> float | None:
    if isinstance(value, str):
        return float(value) if _NUMBER.fullmatch(value.strip().lower()) else None
    is_number = isinstance(value, int | float | Decimal | Fraction) and not isinstance(value, bool)
    return float(value) if is_number else None


def _normalize_text(value: Any) -> str:
    return "" if value is None else " ".join(str(value).casefold().split()).strip("'\"")


def _normalize_name(name: Any) -> str:
    return re.sub(r"[\W_]+", "", str(name).casefold())
