"""Bind the tables and columns that a recipe declares to those in the user's data."""

from typing import NamedTuple

from titan_solver.errors import UsageError
from titan_solver.recipes.definition import ColumnSpec, Definition
from titan_solver.tables.formatting import format_list
from titan_solver.tables.names import to_snake_case, to_table_identifier
from titan_solver.tables.table import ColumnRef, LoadedTable, Tables


class TableError(UsageError):
    """The data lacks a table or a column that a recipe uses."""


class TableBinding(NamedTuple):
    """The mapping from a recipe's tables and columns to those in `tables`.

    `table_names` maps each declared table name to the actual one. `renamed_columns` does the same
    for the columns whose actual name differs.
    """

    tables: Tables
    table_names: dict[str, str]
    renamed_columns: dict[str, str]
    column_specs: dict[ColumnRef, ColumnSpec]

    @property
    def evidence(self) -> list[str]:
        """The evidence lines of `tables`, except those about tables that the recipe ignores."""
        bound_names = self.table_names.values()
        unused_prefixes = tuple(f"{name}: " for name in self.tables if name not in bound_names)
        return [
            line for line in self.tables.collect_evidence() if not line.startswith(unused_prefixes)
        ]


def bind_tables(recipe: Definition, tables: Tables | None) -> TableBinding:
    """Bind `recipe` to `tables`. Raise `TableError` if they don't satisfy its `TABLES`."""
    if tables is None:
        message = f"The recipe {recipe.name} is about a table"
        if keys := [key for columns in recipe.tables.values() for key in columns]:
            message += f" with the columns {format_list(keys)}"
        raise TableError(message, hint="give it with --data", parameter="data")
    binding = TableBinding(tables, table_names={}, renamed_columns={}, column_specs={})
    for declared_name, columns in recipe.tables.items():
        bound_names = binding.table_names.values()
        unbound_tables = [table for table in tables.values() if table.name not in bound_names]
        table = find_table(recipe.name, declared_name, list(columns), unbound_tables)
        if not table.row_count:  # Its columns have no types, and every sum would be 0.
            raise TableError(
                f"{table.source_name} has no rows; "
                f"give the recipe {recipe.name} a table with at least one."
            )
        binding.table_names[declared_name] = table.name
        for declared_key, column_spec in columns.items():
            actual_key = find_column_key(table, declared_key) or declared_key
            _check_column_type(recipe.name, table, actual_key, column_spec)
            binding.column_specs[ColumnRef(table.name, actual_key)] = column_spec
            if actual_key != declared_key:
                binding.renamed_columns[declared_key] = actual_key
    return binding


def find_table(
    recipe_name: str, table_name: str, column_keys: list[str], tables: list[LoadedTable]
) -> LoadedTable:
    """Return the table named `table_name`, or else the only one that has all `column_keys`."""
    identifier = to_table_identifier(table_name)
    candidates = tables
    for table in tables:
        if identifier in (table.name, *table.aliases):
            candidates = [table]
            break
    if not candidates:
        raise TableError(
            f"The recipe {recipe_name} needs the table {table_name} too",
            hint="add it with --data",
            parameter="data",
        )
    missing_keys = {
        table: [key for key in column_keys if not find_column_key(table, key)]
        for table in candidates
    }
    matches = [table for table in candidates if not missing_keys[table]]
    if len(matches) > 1:
        names = format_list([table.name for table in matches])
        raise TableError(
            f"The recipe {recipe_name} fits the tables {names}",
            hint=f"choose one with --sheet, or give it as --data {table_name}=FILE",
            parameter="sheet",
            client_hint="choose one with `sheet`",
        )
    if matches:
        return matches[0]
    closest = min(candidates, key=lambda table: len(missing_keys[table]))
    raise TableError(
        f"The recipe {recipe_name} uses the column {missing_keys[closest][0]}, which "
        f"{closest.source_name} lacks; its columns are {format_list(list(closest.columns))}."
    )


def find_column_key(table: LoadedTable, key: str) -> str | None:
    """Return the only column key of `table` that equals `key`, ignoring case and punctuation."""
    if key in table.columns:
        return key
    matches = [other for other in table.columns if to_snake_case(other) == to_snake_case(key)]
    return matches[0] if len(matches) == 1 else None


def _check_column_type(
    recipe_name: str, table: LoadedTable, key: str, column_spec: ColumnSpec
) -> None:
    """Raise `TableError` if the column `key` has values of a type other than the declared one.

    A string never equals a number, so a filter would silently match no row.
    """
    column = table.columns[key]
    if column.data_type == column_spec.data_type:
        return
    if all(value is None for value in table.get_values(key)):
        return
    evidence = list(column.collect_evidence().values())
    reason = f" ({evidence[0].rstrip('.')})" if evidence else ""
    raise TableError(
        f"The recipe {recipe_name} needs {column_spec.data_type} cells in the column {key}, but "
        f"those of {table.source_name} are {column.data_type}{reason}; "
        "fix the file or the recipe's TABLES."
    )
