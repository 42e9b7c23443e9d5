"""Rules that find numbers in different units that a program adds up or compares."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable, Iterator

from titan_solver.question.units import find_unit_words, lookup_units, tokenize_unit_text
from titan_solver.sql.data_queries import fetch_text_counts
from titan_solver.sql.edited_tables import apply_edit
from titan_solver.sql.edits import KeepRows, ReplaceValues
from titan_solver.tables.foreign_keys import has_key_name
from titan_solver.tables.formatting import format_list, quote_cell
from titan_solver.tables.similarity import split_words
from titan_solver.tables.table import ColumnRef
from titan_solver.validation.context import RuleContext
from titan_solver.validation.rule import Finding, Severity, define_rule

_MAX_UNIT_COUNT = 12
_MAX_COLUMN_DISTANCE = 2
_UNIT_COLUMN_WORDS = {"ccy", "curr", "currency", "unit", "units", "uom"}
_NUMBER_WITH_UNIT = re.compile(r"([$€£¥₹]) ?-?\d[\d.,]*|-?\d[\d.,]* ?([^\d\s]+)")


@define_rule("unit.mixed-rows", Severity.PROGRAM, "it ignores a column of currencies or units")
async def check_unit_columns(context: RuleContext) -> AsyncIterator[Finding]:
    if context.sample_executor:
        return
    for unit_ref in sorted(context.tables.column_refs - context.usage.columns):
        value_ref = await asyncio.to_thread(_find_measured_column, unit_ref, context)
        if not value_ref:
            continue
        units = sorted(await asyncio.to_thread(fetch_text_counts, context.tables, unit_ref))
        if _are_different_units(unit_ref, units) and await _mixes_units(unit_ref, units, context):
            problem = (
                f"The column {value_ref.column} is in different units, as {unit_ref.column} says"
            )
            yield Finding(
                f"{problem}: {format_list([quote_cell(unit) for unit in units])}",
                user_hint=f"ask for one figure for each {unit_ref.column}, or give the rates",
                repair_hint=f"Give one figure for each {unit_ref.column}",
                redacted_message=problem,
            )


@define_rule("unit.mixed-cells", Severity.PROGRAM, "it strips different units from the cells")
async def check_units_in_cells(context: RuleContext) -> AsyncIterator[Finding]:
    """A program ignores the units if its value stays the same when all cells get one unit."""
    if context.sample_executor:
        return
    for column_ref in sorted(context.usage.columns):
        units_by_cell = await asyncio.to_thread(
            lambda ref: dict(_iter_cell_units(ref, context)), column_ref
        )
        units = sorted(set(units_by_cell.values()))
        if _count_units(units) < 2:
            continue
        same_unit = ReplaceValues(
            column_ref.column,
            tuple((cell, cell.replace(unit, units[0])) for cell, unit in units_by_cell.items()),
        )
        other_numbers = ReplaceValues(
            column_ref.column,
            tuple((cell, re.sub(r"\d", r"1\g<0>", cell, count=1)) for cell in units_by_cell),
        )
        is_unchanged = []
        for edit in (same_unit, other_numbers):
            tables = await asyncio.to_thread(apply_edit, context.tables, column_ref.table, edit)
            is_unchanged.append(context.has_same_value(await context.rerun(tables)))
        if is_unchanged == [True, False] and not _is_cell(context, units_by_cell):
            problem = f"The cells of {column_ref.column} are in different units"
            yield Finding(
                f"{problem}: {format_list(units)}",
                user_hint="say how to convert them",
                repair_hint="Give one figure for each unit",
                redacted_message=problem,
            )


def _is_cell(context: RuleContext, cells: Iterable[str]) -> bool:
    """Return whether the program only looks up one of `cells`."""
    return any(context.attempt.value == cell for cell in cells) or any(
        comparison.literal in cells for comparison in context.usage.comparisons
    )


def _iter_cell_units(column_ref: ColumnRef, context: RuleContext) -> Iterator[tuple[str, str]]:
    """Yield each cell with its unit, if most cells of the column are a number with a unit."""
    if context.tables.get_column(column_ref).data_type != "text":
        return
    cells = fetch_text_counts(context.tables, column_ref)
    matches = [match for match in map(_NUMBER_WITH_UNIT.fullmatch, cells) if match]
    if 2 * len(matches) > len(cells):
        for match in matches:
            unit = match[1] or match[2]
            if lookup_units(unit.lower()):
                yield match[0], unit


def _count_units(texts: Iterable[str]) -> int:
    """Count different known units; `kg` and `kilo` are one."""
    return len({min(units) for text in texts if (units := lookup_units(text.lower()))})


def _are_different_units(unit_ref: ColumnRef, texts: list[str]) -> bool:
    if {"ccy", "curr", "currency"} & set(split_words(unit_ref.column)):
        return len({text.lower() for text in texts}) > 1
    return _count_units(texts) > 1


def _find_measured_column(unit_ref: ColumnRef, context: RuleContext) -> ColumnRef | None:
    """Return the used numeric column whose units are in `unit_ref`, if there is one."""
    tables = context.tables
    table = tables[unit_ref.table]
    if (
        unit_ref.table not in context.usage.tables
        or table.columns[unit_ref.column].data_type != "text"
    ):
        return None
    if _UNIT_COLUMN_WORDS.isdisjoint(split_words(unit_ref.column)):
        cells = [cell.lower() for cell in table.get_text_counts(unit_ref.column) if cell]
        units = [lookup_units(cell) for cell in cells if len(tokenize_unit_text(cell)) == 1]
        # Columns of sizes (M, L) and billing periods also consist of unit words.
        is_unit_column = cells and len(units) == len(cells) and all(units)
        dimensions = {unit.dimension for unit in set().union(*units)}
        if not is_unit_column or len(dimensions) > 1 or "time" in dimensions:
            return None
    numeric_names = [
        name
        for name, column in table.columns.items()
        if name == unit_ref.column
        or (column.data_type == "number" and not has_key_name(ColumnRef(unit_ref.table, name)))
    ]
    for column_ref in sorted(context.usage.value_columns):
        if column_ref.table != unit_ref.table or column_ref.column not in numeric_names:
            continue
        distance = abs(
            numeric_names.index(column_ref.column) - numeric_names.index(unit_ref.column)
        )
        words = split_words(column_ref.column)
        has_own_unit = find_unit_words(" ".join(words)) or "base" in words
        is_count = {"qty", "quantity", "count", "items"} & set(words) and _is_currency(
            unit_ref, context
        )
        if distance <= _MAX_COLUMN_DISTANCE and not has_own_unit and not is_count:
            return column_ref
    return None


def _is_currency(unit_ref: ColumnRef, context: RuleContext) -> bool:
    cells = context.tables[unit_ref.table].get_text_counts(unit_ref.column)
    return any(unit.dimension == "money" for cell in cells for unit in lookup_units(cell.lower()))


async def _mixes_units(unit_ref: ColumnRef, units: list[str], context: RuleContext) -> bool:
    """Units are not mixed if the counted rows, or those of each group, have a single unit."""
    value = context.attempt.value
    is_breakdown = isinstance(value, list | dict)
    if len(units) > _MAX_UNIT_COUNT or not (context.usage.conditions or is_breakdown):
        return True
    partial_values = []
    for unit in units:
        edit = KeepRows(unit_ref.column, unit)
        tables = await asyncio.to_thread(apply_edit, context.tables, unit_ref.table, edit)
        if partial_value := (await context.rerun(tables)).value:
            partial_values.append(partial_value)
    if is_breakdown and all(isinstance(part, list | dict) for part in partial_values):
        return sum(map(len, partial_values)) > len(value)
    return len(partial_values) > 1
