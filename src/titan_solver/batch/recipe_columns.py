"""Run a recipe as a computed column, binding its inputs to the columns of the same names."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from typing import Any, NamedTuple

from titan_solver._support.loop import iter_results_in_order
from titan_solver.batch.questions import TemplateQuestions, collect_table_evidence
from titan_solver.batch.recipe_rows import run_recipe_on_rows
from titan_solver.errors import UsageError
from titan_solver.question.template import QuestionTemplate
from titan_solver.question.units import PERCENT
from titan_solver.readers.table import Block, Table
from titan_solver.recipes.matching.roles import get_input_context
from titan_solver.recipes.recipe import METHOD, NO_MODEL, Recipe
from titan_solver.recipes.table_binding import TableError
from titan_solver.result import Result, make_failed_result
from titan_solver.settings import FileOptions
from titan_solver.tables.formatting import format_list
from titan_solver.tables.names import to_snake_case
from titan_solver.values.types import coerce_answer

PREFETCH_BLOCK_COUNT = 2  # Overlaps reading a block with running others in the sandbox.
# A sentinel for a blank nullable input. In a row's values, None marks an unparsable cell.
_BLANK = "\0"


class ResultBlock(NamedTuple):
    """The results of a block of rows. `errors` has their error messages, with row numbers."""

    row_numbers: Sequence[int]
    results: list[Result[Any]]
    errors: list[str]


@dataclass(frozen=True)
class RecipeColumn:
    """A recipe bound to a table. `input_columns` maps input names to column keys."""

    recipe: Recipe
    table: Table
    input_columns: dict[str, str]
    fixed_inputs: Mapping[str, Any]
    questions: TemplateQuestions

    @classmethod
    def from_tables(
        cls,
        recipe: Recipe,
        fixed_inputs: Mapping[str, Any],
        tables: Sequence[Table],
        file_options: FileOptions,
    ) -> RecipeColumn | None:
        """Bind `recipe` to the table with a column for each required input not in `fixed_inputs`.

        Return None if no table matches and no column is required. Otherwise raise `TableError`
        unless exactly one of `tables` matches.
        """
        inputs = {
            name: spec
            for name, spec in recipe.definition.inputs.items()
            if name not in fixed_inputs
        }
        required_names = {name for name, spec in inputs.items() if spec.is_required}
        bindings = [(table, _match_input_columns(table, list(inputs))) for table in tables]
        complete_bindings = [
            (table, input_columns)
            for table, input_columns in bindings
            if input_columns and required_names <= input_columns.keys()
        ]
        if len(complete_bindings) > 1:
            table_names = format_list([table.name for table, _ in complete_bindings])
            raise TableError(
                f"The recipe {recipe.name} fits {table_names}",
                hint="choose one with --sheet",
                parameter="sheet",
                client_hint="choose one with `sheet`",
            )
        if not complete_bindings:
            if not required_names:
                return None
            table, input_columns = max(bindings, key=lambda binding: len(binding[1]))
            missing_names = required_names - input_columns.keys()
            name = next(name for name in inputs if name in missing_names)
            raise TableError(
                f"The recipe {recipe.name} needs {name}, and {table.name} has no such column",
                hint=f"add one, or give --set {name}=VALUE",
                parameter="inputs",
                client_hint=f"add one, or give {name} in `inputs`",
            )
        table, input_columns = complete_bindings[0]
        questions = TemplateQuestions(
            table,
            _build_template(recipe, input_columns),
            answer_type=None,
            examples=(),
            file_options=file_options,
        )
        nullable_keys = {key for name, key in input_columns.items() if inputs[name].is_nullable}
        for field in questions.fields:
            if field.name in nullable_keys and field.blank_default is None:
                field.blank_default = _BLANK
        return cls(recipe, table, input_columns, fixed_inputs, questions)

    @property
    def evidence(self) -> list[str]:
        return [*collect_table_evidence(self.table), *self.questions.evidence]

    def iter_blocks(self) -> Iterator[ResultBlock]:
        return iter_results_in_order(
            map(self._answer_block, self.table.iter_blocks()), PREFETCH_BLOCK_COUNT
        )

    async def _answer_block(self, block: Block) -> ResultBlock:
        fields = self.questions.fields
        field_names = [field.name for field in fields]
        field_indexes = {name: field_names.index(key) for name, key in self.input_columns.items()}
        # A cell of 15% is 15 for an input whose unit is percent, and 0.15 for any other.
        ratio_inputs = [
            name
            for name, index in field_indexes.items()
            if fields[index].is_percent
            and PERCENT not in get_input_context(self.recipe.definition, name).units
        ]
        groups, errors = self.questions.group_rows(block, {})
        results = {
            row_index: make_failed_result(error, NO_MODEL, METHOD)
            for row_index, error in errors.items()
        }
        for group in groups:
            rows = [
                {name: values[index] for name, index in field_indexes.items()}
                for values in group.values
            ]
            if ratio_inputs or _BLANK in chain(*group.values):
                rows = [
                    {name: _to_input(value, name in ratio_inputs) for name, value in row.items()}
                    for row in rows
                ]
            group_results = await run_recipe_on_rows(
                self.recipe, [{**self.fixed_inputs, **row} for row in rows]
            )
            results |= zip(group.row_indexes, group_results, strict=True)
        ordered_results = [results[row_index] for row_index in range(len(block))]
        # Unlike other errors, that of an invalid cell already states its row number.
        invalid_cell_rows = errors.keys() - block.get_row_errors().keys()
        messages = []
        for row_index, result in enumerate(ordered_results):
            if row_index in invalid_cell_rows:
                messages.append(errors[row_index])
            elif result.error:
                messages.append(f"Row {block.row_numbers[row_index]}: {result.error}")
        return ResultBlock(block.row_numbers, ordered_results, messages)


def _to_input(value: Any, is_ratio: bool) -> Any:
    if value is _BLANK:
        return None
    return coerce_answer(Fraction(str(value)) / 100) if is_ratio else value


def _match_input_columns(table: Table, input_names: Sequence[str]) -> dict[str, str]:
    """Map each of `input_names` to its column's key, matched exactly or else in snake case."""
    input_columns: dict[str, str] = {}
    for name in input_names:
        matching_keys = [key for key in table.keys if to_snake_case(key) == to_snake_case(name)]
        if name in matching_keys:
            input_columns[name] = name
        elif len(matching_keys) > 1:
            raise UsageError(
                f"The columns {format_list(matching_keys)} could each be {name}", hint="rename one"
            )
        elif matching_keys:
            input_columns[name] = matching_keys[0]
    return input_columns


def _build_template(recipe: Recipe, input_columns: Mapping[str, str]) -> QuestionTemplate:
    """Return the recipe's question as a template whose fields are the keys in `input_columns`.

    The question's text is retained because it may define a default for blank cells.
    """
    original = recipe.definition.templates[0]
    # Each input, with the text that follows it.
    parts = list(zip(original.placeholders, original.segments[1:], strict=True))
    parts += [(name, " ") for name in input_columns if name not in original.placeholders]
    segments = [original.segments[0]]
    placeholders = []
    for name, segment in parts:
        if name not in input_columns:
            segments[-1] += name + segment
            continue
        # Exactly the string inputs must be quoted, so that a cell such as 007 is not parsed.
        is_string = recipe.definition.inputs[name].value_type is str
        is_quoted = name in original.placeholders and original.is_quoted(name)
        if is_string and not is_quoted:
            segments[-1] += '"'
            segment = '"' + segment
        elif is_quoted and not is_string:
            segments[-1] += " "  # Separates the field from its opening quote.
        segments.append(segment)
        placeholders.append(input_columns[name])
    return QuestionTemplate(segments, placeholders)
