"""Infer foreign keys from column names, and generate the Python code that follows them."""

import re
from collections.abc import Iterator, Set
from typing import NamedTuple

from titan_solver.tables.similarity import is_same_word, split_words
from titan_solver.tables.table import ColumnRef, Tables

_KEY_SUFFIX = re.compile(r"\b(id|no|nr|number|code|key)$")
_FUNCTION_HEADER = re.compile(r"def solution\(.*\):\n(?P<indent> +)")


class ForeignKey(NamedTuple):
    """Each value of `referencing` identifies a row of another table by its `referenced` column."""

    referencing: ColumnRef
    referenced: ColumnRef


def has_key_name(column_ref: ColumnRef) -> bool:
    """Return whether the column's name ends in a word such as `id` or `code`."""
    return bool(_KEY_SUFFIX.search(" ".join(split_words(column_ref.column))))


def infer_foreign_keys(tables: Tables) -> Iterator[ForeignKey]:
    """Yield the foreign keys whose referencing column is named after the referenced table."""
    key_columns = sorted(filter(has_key_name, tables.column_refs))
    for referencing in key_columns:
        name_words = split_words(referencing.column)
        for referenced in key_columns:
            if referenced.table == referencing.table:
                continue
            mentions_table = any(
                is_same_word(name_word, table_word)
                for name_word in name_words[:-1]
                for table_word in split_words(referenced.table)
            )
            if mentions_table and split_words(referenced.column) in (name_words, name_words[-1:]):
                yield ForeignKey(referencing, referenced)


def find_foreign_keys_within(columns: Set[ColumnRef], tables: Tables) -> list[ForeignKey]:
    """Return the foreign keys whose two columns are both in `columns`."""
    return [key for key in infer_foreign_keys(tables) if set(key) <= columns]


def iter_lookup_dicts(tables: Tables) -> Iterator[tuple[ForeignKey, str, str]]:
    """Yield each foreign key, the name of its lookup dict, and the statement that defines it."""
    foreign_keys = list(infer_foreign_keys(tables))
    for foreign_key in foreign_keys:
        table_name, column_name = foreign_key.referenced
        dict_name = f"{table_name}_by_key" if len(foreign_keys) > 1 else "by_key"
        statement = f"{dict_name} = {{x[{column_name!r}]: x for x in {table_name}}}"
        yield foreign_key, dict_name, statement


def insert_lookup_dicts(reply: str, tables: Tables) -> str:
    """Define each lookup dict that the script in `reply` uses without defining it.

    A small model that is told to create such a dict often assumes that it already exists.
    """
    for _, dict_name, statement in iter_lookup_dicts(tables):
        header = _FUNCTION_HEADER.search(reply)
        is_defined = re.search(rf"\b{dict_name}\s*[=,)]", reply)
        is_used = re.search(rf"\b{dict_name}[.\[]", reply)
        if header and is_used and not is_defined:
            reply = f"{reply[: header.end()]}{statement}\n{header['indent']}{reply[header.end() :]}"
    return reply
