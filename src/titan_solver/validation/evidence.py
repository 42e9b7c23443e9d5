"""Describe the rows that an answer is computed from."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress

from titan_solver.errors import NoAnswerError
from titan_solver.sql.data_queries import count_nulls
from titan_solver.tables.formatting import MAX_LISTED_ITEMS, format_count
from titan_solver.tables.table import ColumnRef
from titan_solver.validation.context import RuleContext
from titan_solver.validation.decisions import list_relevant_decisions


async def describe_counted_rows(context: RuleContext) -> list[str]:
    lines = await asyncio.to_thread(lambda: list(_describe_tables(context)))
    usage = context.usage
    filter_count = sum(bool(condition.literals) for condition in usage.conditions)
    is_described = filter_count == 1 and any(context.text_filters.matched_cells.values())
    if usage.where_clause and filter_count and not is_described:
        condition, count_query = usage.where_clause
        with suppress(NoAnswerError):
            row_count = await context.executor.run_sql(count_query)
            lines.append(f"Rows that pass the test {condition:.300}: {row_count:,}.")
    return lines


def _describe_tables(context: RuleContext) -> Iterator[str]:
    tables = context.tables
    # A program that only counts a table's rows still depends on which rows were read.
    counted_refs = {
        min(ref for ref in tables.column_refs if ref.table == name)
        for name in context.usage.tables - {ref.table for ref in context.usage.columns}
        if len(tables) > 1
    }
    yield from tables.collect_evidence(context.usage.columns | counted_refs)
    for decision in list_relevant_decisions(context.task, context.usage):
        yield f"Decision {decision.id}: {decision.description}."
    for column_ref, text in context.text_filters.absent:
        suffix = _format_table_suffix(column_ref.table, context)
        yield f"No row{suffix} has {column_ref.column} {text!r}, or anything like it."
    for table_name in sorted(context.usage.tables):
        rows = format_count(tables[table_name].row_count, "row")
        rows += _format_table_suffix(table_name, context)
        column_refs = sorted(ref for ref in context.usage.columns if ref.table == table_name)
        matched_cells = context.text_filters.matched_cells
        filtered_refs = [ref for ref in column_refs if matched_cells.get(ref)]
        nullable_refs = [
            ref
            for ref in column_refs
            if tables.get_column(ref).has_nulls and ref not in filtered_refs
        ]
        for column_ref in filtered_refs:
            cells = matched_cells[column_ref]
            texts = " or ".join(repr(text[:60]) for text in sorted(cells)[:MAX_LISTED_ITEMS])
            if len(cells) > MAX_LISTED_ITEMS:
                texts += f" or {len(cells) - MAX_LISTED_ITEMS:,} more"
            verb = _conjugate_have(cells.total())
            start = f"{cells.total():,} of {rows} {verb} {column_ref.column} {texts}"
            yield start + _describe_nulls(nullable_refs, {column_ref: list(cells)}, context)
            nullable_refs = []
        if not filtered_refs:
            yield f"The answer is from {rows}" + _describe_nulls(nullable_refs, {}, context)


def _describe_nulls(
    column_refs: list[ColumnRef], filters: dict[ColumnRef, list[str]], context: RuleContext
) -> str:
    """Return the end of a sentence, with the null counts among the rows that match `filters`."""
    clauses = []
    for column_ref in column_refs[:MAX_LISTED_ITEMS]:
        if null_count := count_nulls(context.tables, column_ref, filters):
            clauses.append(f"; {null_count:,} {_conjugate_have(null_count)} no {column_ref.column}")
    return "".join(clauses) + "."


def _conjugate_have(count: int) -> str:
    return "has" if count == 1 else "have"


def _format_table_suffix(table_name: str, context: RuleContext) -> str:
    return f" of {table_name}" if len(context.tables) > 1 else ""
