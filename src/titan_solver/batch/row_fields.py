"""Convert a column's cells to the values of a question template's field."""

import datetime
from collections.abc import Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from titan_solver._support.jsonio import to_plain_text
from titan_solver.batch.blank_defaults import infer_blank_default
from titan_solver.errors import UsageError
from titan_solver.question.template import QuestionTemplate, to_field_value
from titan_solver.readers.columns import UNCACHED_FORMULA_MESSAGE, Column
from titan_solver.readers.text_file import REPLACEMENT_CHARACTER
from titan_solver.settings import MAX_QUESTION_CHARACTERS
from titan_solver.tables import formatting, value_parsers
from titan_solver.tables.cells import UncachedFormula, format_cell, format_cells, is_blank
from titan_solver.values.formatted_number import preserve_trailing_zeros


class FieldValues(NamedTuple):
    """A field's value in each row of a block, and the error of each invalid row by its index."""

    values: Sequence[Any]
    errors: dict[int, str]


class RowField:
    """A template field. Its cells are parsed by `column`, or used unparsed if that is None."""

    def __init__(self, name: str, template: QuestionTemplate, column: Column | None) -> None:
        self.name = name
        self.column = column
        self.is_percent = bool(column and column.is_percent)
        self._is_quoted = template.is_quoted(name)
        if self._is_quoted:
            data_type = "text"
        elif column and (column.data_type != "text" or column.stats.count_cells("word")):
            data_type = column.data_type
        else:  # A computed field, or a column with no value to infer a type from.
            data_type = "number"
        self.blank_default = infer_blank_default(template, name, data_type)

    def read_values(
        self, cells: Sequence[Any], row_numbers: Sequence[int], has_invalid_bytes: bool
    ) -> FieldValues:
        """Parse `cells`, applying the default to blank ones. Errors cite `row_numbers`."""
        values = self._parse_cells(cells)
        if self._are_all_valid(values, has_invalid_bytes):
            return FieldValues(values, {})
        values = list(values)
        errors = {}
        for index, (cell, value) in enumerate(zip(cells, values, strict=True)):
            is_missing = (
                value is None
                and cell is not UncachedFormula
                and (not self.column or self.column.is_missing(cell))
            )
            if self.blank_default is not None and (is_missing or is_blank(cell)):
                values[index] = self.blank_default
            elif error := self._describe_error(cell, value, is_missing, has_invalid_bytes):
                errors[index] = f"In row {row_numbers[index]}, {self.name} {error}."
        return FieldValues(values, errors)

    def parse_example(self, cell: Any) -> Any:
        """Return the field's value for an example's `cell`. Raise `UsageError` if it is invalid."""
        if self._is_quoted:
            return to_plain_text(cell)
        parsed_cell = self._parse_example_text(cell.strip()) if isinstance(cell, str) else cell
        value = _convert_value(parsed_cell)
        if value is None:
            raise UsageError(
                f"The example's {cell!r} does not fit the column {self.name}",
                hint="give a value of the column's type",
                parameter="examples",
            )
        return value

    def _parse_example_text(self, text: str) -> Any:
        """Parse `text` in the column's format. A number may also use a decimal point."""
        column = self.column
        if not text and self.blank_default is not None:
            return self.blank_default
        if column is None or column.data_type == "text":
            return text
        value = column.parse_text(text, self.is_percent)
        if column.data_type != "number":
            return value
        if value is None:
            value = value_parsers.parse_number(text, ".", self.is_percent)
        return _keep_trailing_zeros(column, text, value)

    def _are_all_valid(self, values: Sequence[Any], has_invalid_bytes: bool) -> bool:
        """Return True if no value needs a per-row check, which is the common case."""
        types = set(map(type, values))
        if type(None) in types:
            return False
        if str not in types:
            return True
        return (
            types == {str}
            and max(map(len, values)) < MAX_QUESTION_CHARACTERS
            and not has_invalid_bytes
            and self.blank_default in (None, "")
        )

    def _parse_cells(self, cells: Sequence[Any]) -> Sequence[Any]:
        """Return the value of each of `cells`, with None for a missing or unparsable one."""
        if self._is_quoted:
            return cells if set(map(type, cells)) == {str} else format_cells(cells)
        column = self.column
        values = column.parse_cells(cells) if column else cells
        pairs = zip(cells, values, strict=True)
        if self.is_percent:
            overrides = {cell: _to_percent(cell, value) for cell, value in dict(pairs).items()}
        elif set(map(type, values)) <= {str, int, type(None)}:
            return values
        elif column and column.data_type == "number" and column.is_all_text:
            # A float needs conversion only if it is an integer or is written with a trailing zero.
            unconverted = {
                cell: value
                for cell, value in pairs
                if type(value) is not float or cell[-1] == "0" or value.is_integer()
            }
            overrides = {
                cell: _keep_trailing_zeros(column, cell, value)
                for cell, value in unconverted.items()
            }
        else:
            return list(map(_convert_value, values))
        return list(map(overrides.get, cells, values, strict=True))

    def _describe_error(
        self, cell: Any, value: Any, is_missing: bool, has_invalid_bytes: bool
    ) -> str | None:
        """Return the text that follows the field's name in a row's error, or None if valid."""
        if cell is UncachedFormula:
            return UNCACHED_FORMULA_MESSAGE
        if is_missing:
            return "is empty; fill it in, or say in the question that blank means none"
        if value is None and self.column:
            type_label = "percentage" if self.is_percent else self.column.type_label
            return f"is {formatting.quote_cell(cell)}, which is no {type_label}; fix it"
        if isinstance(value, str) and len(value) >= MAX_QUESTION_CHARACTERS:
            return "is too long; shorten it"
        if isinstance(value, str) and has_invalid_bytes and REPLACEMENT_CHARACTER in value:
            return "has a byte that can't be read; fix it, or name the file's --encoding"
        return None


def _convert_value(cell: Any) -> Any:
    if isinstance(cell, Fraction):  # A previous question's answer can be a Fraction.
        return to_field_value(float(cell))
    return to_field_value(format_cell(cell) if isinstance(cell, datetime.timedelta) else cell)


def _keep_trailing_zeros(column: Column, cell: str, value: Any) -> Any:
    """Return `value` as a field value that retains the trailing zeros of the text `cell`."""
    has_group_separator = column.decimal_mark == "," and "." in cell
    text = "" if has_group_separator else cell.strip().replace(column.decimal_mark, ".")
    return preserve_trailing_zeros(to_field_value(value), text)


def _to_percent(cell: Any, value: Any) -> Any:
    """Return the ratio `value` multiplied by 100.

    Return None for a nonzero text `cell` without "%": 20 could mean 20% or 2000%.
    """
    if value is None or (isinstance(cell, str) and value and "%" not in cell):
        return None
    percent = Decimal(str(value)).scaleb(2)
    return to_field_value(float(f"{percent:.15g}") if isinstance(value, float) else percent)
