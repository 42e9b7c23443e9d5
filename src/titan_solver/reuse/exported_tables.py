"""The functions that exported scripts import for tables and SQL. Their names must not change."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

from titan_solver.datasources.loading import load_tables
from titan_solver.errors import TitanError
from titan_solver.settings import DEFAULT_TIMEOUT_SECONDS, FileOptions
from titan_solver.tables.table import Tables
from titan_solver.values.types import coerce_answer
lazy from titan_solver.sql.reply import normalize_query
lazy from titan_solver.sql.run import evaluate_query
lazy from titan_solver.sql.syntax import bind_parameters, parse_query, render_sql


def rows_by_name(
    paths: Sequence[str], names: Sequence[str], options: FileOptions
) -> list[list[dict[str, Any]]]:
    """Load `paths` and return the rows of each table in `names`.

    If the names do not match but the number of tables does, return all tables in order.
    """
    try:
        tables = load_tables([*map(Path, paths)], options)
    except TitanError as error:
        raise SystemExit(str(error)) from None
    if tables.keys() >= set(names):
        return [rows_of(tables, name) for name in names]
    if len(tables) != len(names):
        raise SystemExit(f"The script takes the tables {', '.join(names)}; give a file for each.")
    return [rows_of(tables, name) for name in tables]


def rows_of(tables: Tables, name: str) -> list[dict[str, Any]]:
    """Return the rows of the table `name` as dicts."""
    column_names = list(tables[name].columns)
    batches = tables[name].iter_batches(column_names)
    rows = (row for batch in batches for row in zip(*batch, strict=True))
    return [dict(zip(column_names, row, strict=True)) for row in rows]


def query(sql: str, tables: Mapping[str, Any], inputs: Mapping[str, Any]) -> Any:
    """Return the value of `sql` on `tables`, with `inputs` bound to its parameters."""
    loaded_tables = load_tables(tables, {"keep_totals": True})
    tree = normalize_query(parse_query(bind_parameters(sql, inputs)), loaded_tables)
    now = datetime.now().astimezone()
    value = evaluate_query(render_sql(tree), loaded_tables, DEFAULT_TIMEOUT_SECONDS, now)
    return coerce_answer(value)
