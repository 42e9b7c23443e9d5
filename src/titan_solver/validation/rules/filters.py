"""Rules that compare a program's conditions and sort keys with the cells that they apply to."""

import re
from collections.abc import Iterator

from titan_solver.sql.data_queries import fetch_rows, fetch_text_counts, quote_column, quote_table
from titan_solver.tables.categories import list_categories
from titan_solver.tables.similarity import split_words
from titan_solver.tables.value_parsers import ISO_DATE_PATTERN
from titan_solver.validation.context import RuleContext
from titan_solver.validation.rule import Finding, Severity, define_rule
from titan_solver.validation.text_filters import collect_singular_words, format_cell_list
from titan_solver.values.types import is_number

_MAX_CATEGORY_COUNT = 20
_MAX_RARE_SHARE = 0.02
_LEADING_NUMBER = re.compile(r"[$€£]?(\d[\d,]*(?:\.\d+)?)")
_TYPE_NOUNS = {"number": "numbers", "date": "dates", "truth": "True and False", "text": "texts"}


@define_rule("filter.type-mismatch", Severity.PROGRAM, "it compares a column with another type")
def check_comparison_types(context: RuleContext) -> Iterator[Finding]:
    for comparison in context.usage.comparisons:
        data_types = {context.tables.get_column(ref).data_type for ref in comparison.column_refs}
        if not comparison.is_typed or comparison.operator != "equal" or len(data_types) > 1:
            continue
        data_type = data_types.pop()
        literal = comparison.literal
        if isinstance(literal, str):
            # A comparison of a number with a word such as "n/a" is only a precaution.
            spells_value = data_type == "truth" or any(map(str.isdigit, literal))
            is_mismatch = data_type != "text" and spells_value
        else:
            is_mismatch = data_type == "text"
        if is_mismatch and data_type in _TYPE_NOUNS:
            column_name = min(comparison.column_refs).column
            yield Finding(
                f"The column {column_name} holds {_TYPE_NOUNS[data_type]}, "
                f"which never equal {literal!r}"
            )


@define_rule("order.numbers-as-text", Severity.PROGRAM, "it sorts numbers as texts")
def check_text_order(context: RuleContext) -> Iterator[Finding]:
    for column_ref in sorted(context.usage.ranked_columns):
        if context.tables.get_column(column_ref).data_type != "text":
            continue
        cells = sorted(fetch_text_counts(context.tables, column_ref))
        matches = filter(None, map(_LEADING_NUMBER.match, cells))
        numbers = [float(match[1].replace(",", "")) for match in matches]
        if 2 * len(numbers) > len(cells) and numbers != sorted(numbers):
            yield Finding(
                f"The column {column_ref.column} holds texts, which don't sort as their numbers do",
                user_hint="clean that column",
                repair_hint="Take the number out of each text",
            )


@define_rule(
    "filter.unmatched-text",
    Severity.PROGRAM,
    "it looks for a text that the table writes in another way",
)
def check_unmatched_texts(context: RuleContext) -> Iterator[Finding]:
    for column_ref, text, detail in context.text_filters.misspelled:
        problem = f"No cell of the column {column_ref.column} is {text!r}"
        yield _build_text_finding(problem, detail)


@define_rule("filter.absent-text", Severity.HINT, "it looks for a text that no row has")
def check_absent_texts(context: RuleContext) -> Iterator[Finding]:
    for column_ref, text in context.text_filters.absent[:1]:
        problem = f"No cell of the column {column_ref.column} is {text!r}"
        categories = list_categories(context.tables[column_ref.table], column_ref.column)
        detail = f", and it has {', '.join(map(repr, categories))}" if categories else ""
        yield Finding(
            problem + detail,
            repair_hint="If the question means no other cell, keep the test as it is",
            redacted_message=problem,
        )


@define_rule("filter.partial-word", Severity.PROGRAM, "it finds a text inside another word")
def check_partial_words(context: RuleContext) -> Iterator[Finding]:
    """Find a substring search for a complete cell, such as `male`, that also matches `female`."""
    filters = context.text_filters
    for comparison in filters.comparisons:
        if comparison.operator == "equal":
            continue
        text = comparison.search_text
        for column_ref in filters.list_text_columns(comparison):
            cells = filters.match_cells(comparison, column_ref)
            other_cells = [
                cell
                for cell in cells
                if not collect_singular_words(text) <= collect_singular_words(cell)
                and not filters.question_tokens.contains_text(cell)
            ]
            if other_cells and split_words(text) in map(split_words, cells):
                problem = f"The script looks for {text!r} within the cells of {column_ref.column}"
                yield _build_text_finding(
                    problem, f"and so takes {format_cell_list(other_cells)} too"
                )


@define_rule("filter.percent-scale", Severity.PROGRAM, "it takes a fraction for a percentage")
def check_percent_scale(context: RuleContext) -> Iterator[Finding]:
    percents = {literal.value for literal in context.task.literals if literal.is_percent}
    for comparison in context.usage.comparisons:
        column_ref = min(comparison.column_refs)
        is_unscaled = is_number(comparison.literal) and comparison.literal in percents - {0}
        holds_fractions = context.tables.get_column(column_ref).is_percent
        if is_unscaled and holds_fractions and not comparison.transform:
            yield Finding(
                f"The column {column_ref.column} holds 15% as 0.15", repair_hint="Compare it so"
            )


@define_rule("filter.midnight", Severity.PROGRAM, "it ends a day at the start of that day")
def check_midnight_boundary(context: RuleContext) -> Iterator[Finding]:
    """Find a date that is compared with timestamps, and so excludes the rest of its day."""
    for comparison in context.usage.comparisons:
        day = str(comparison.literal)
        column_ref = min(comparison.column_refs)
        splits_day = comparison.operator == "equal" or comparison.boundary_side == "lower"
        if not splits_day or comparison.transform or not re.fullmatch(ISO_DATE_PATTERN, day):
            continue
        schema = context.tables.get_column(column_ref)
        if schema.data_type != "date" or not schema.has_time:
            continue
        column = quote_column(context.tables, column_ref)
        query = f"""SELECT 1 FROM {quote_table(context.tables, column_ref.table)}
            WHERE {column}::DATE = '{day}' AND {column} > '{day}' LIMIT 1"""
        if fetch_rows(context.tables, [column_ref], query):
            yield Finding(
                f"The column {column_ref.column} holds times, "
                f"and the script takes {day} for midnight",
                user_hint="state the times that count",
                repair_hint="Compare only the date of each cell",
            )


@define_rule("group.merged-years", Severity.PROGRAM, "it merges the same month of different years")
def check_merged_years(context: RuleContext) -> Iterator[Finding]:
    if context.usage.date_parts != {"month"}:
        return
    filtered_refs = {
        column_ref
        for condition in context.usage.conditions
        for column_ref in condition.column_refs
        if condition.literals
    }
    for column_ref in sorted(context.usage.value_columns - filtered_refs):
        if context.tables.get_column(column_ref).data_type != "date":
            continue
        column = quote_column(context.tables, column_ref)
        query = f"""SELECT 1 FROM {quote_table(context.tables, column_ref.table)}
            GROUP BY month({column}) HAVING min(year({column})) < max(year({column}))"""
        if fetch_rows(context.tables, [column_ref], query):
            yield Finding(
                "The script takes the same month of different years as one",
                user_hint="ask by year and month, or accept this result",
                repair_hint="Group by YYYY-MM",
            )


@define_rule(
    "filter.rare-category",
    Severity.HINT,
    "it excludes a rare category, which may be a synonym of one that it includes",
    models=("large",),
)
def check_rare_categories(context: RuleContext) -> Iterator[Finding]:
    for column_ref, matched_cells in context.text_filters.matched_cells.items():
        counts = fetch_text_counts(context.tables, column_ref)
        max_rare_count = min(_MAX_RARE_SHARE * counts.total(), matched_cells.total() / 5)
        rare_counts = {
            cell: count
            for cell, count in counts.items()
            if cell not in matched_cells and count <= max_rare_count
        }
        # In a column with a long tail, rare categories are the norm.
        is_exception = sum(rare_counts.values()) <= 3 * _MAX_RARE_SHARE * counts.total()
        if rare_counts and is_exception and len(counts) <= _MAX_CATEGORY_COUNT:
            yield Finding(
                f"The condition on {column_ref.column} does not name its rare values "
                f"{format_cell_list(sorted(rare_counts))}"
            )


def _build_text_finding(problem: str, detail: str) -> Finding:
    return Finding(
        f"{problem}, {detail}",
        user_hint="name the cells that you mean",
        repair_hint="Use the cells as they are written",
        redacted_message=problem,
    )
