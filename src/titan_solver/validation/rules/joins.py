"""Rules on how a program combines tables. `anomalies/joins.py` checks the keys themselves."""

import asyncio
from collections.abc import AsyncIterator, Iterator

from titan_solver.sql.edited_tables import apply_edit
from titan_solver.sql.edits import Deduplicate
from titan_solver.tables.foreign_keys import has_key_name
from titan_solver.tables.formatting import format_list
from titan_solver.tables.similarity import QuestionTokens, split_words
from titan_solver.validation.anomalies.joins import is_lookup_key, measure_key
from titan_solver.validation.context import RuleContext
from titan_solver.validation.rule import Finding, Severity, define_rule


@define_rule("join.fan-out", Severity.PROGRAM, "its join counts some rows more than once")
async def check_join_fan_out(context: RuleContext) -> AsyncIterator[Finding]:
    """Find a sum over the parent side of a one-to-many join, and a many-to-many join."""
    tables = context.tables
    if context.sample_executor:
        return
    for join in context.usage.joins:
        if not join.is_count_sensitive:
            continue
        for key, other_key in ((join.left, join.right), (join.right, join.left)):
            stats = await asyncio.to_thread(measure_key, tables, key)
            other_stats = await asyncio.to_thread(measure_key, tables, other_key)
            is_aggregated = other_key[0].table in join.aggregated_tables
            is_many_to_many = not is_lookup_key(other_stats, stats)
            # A lookup table with a repeated key is a fault of the data, not of the program.
            if is_lookup_key(stats, other_stats) or not (is_aggregated or is_many_to_many):
                continue
            edit = Deduplicate(tuple(column_ref.column for column_ref in key))
            edited_tables = await asyncio.to_thread(apply_edit, tables, key[0].table, edit)
            if stats.repeat_count and not context.has_same_value(
                await context.rerun(edited_tables)
            ):
                yield Finding(
                    f"The join counts rows of {other_key[0].table} more than once, as "
                    f"{key[0].table} has several rows with the same {' and '.join(edit.columns)}",
                    user_hint="say which of those to use",
                    repair_hint="Count each row once",
                )
                break


@define_rule(
    "join.inner-anti-join", Severity.PROGRAM, "it looks for unmatched rows after an inner join"
)
def check_inner_anti_join(context: RuleContext) -> Iterator[Finding]:
    usage = context.usage
    joined_tables = {ref.table for join in usage.joins for ref in (*join.left, *join.right)}
    inner_tables = joined_tables - usage.outer_joined_tables
    for condition in usage.conditions:
        if condition.selects_nulls and all(
            ref.table in inner_tables
            and has_key_name(ref)
            and not context.tables.get_column(ref).has_nulls
            for ref in condition.column_refs
        ):
            yield Finding(
                "The join leaves out the rows with no partner, which the query then looks for",
                repair_hint="Use a LEFT JOIN",
            )
            return


@define_rule(
    "table.ignored-sibling", Severity.PROGRAM, "it reads only one of several tables of one layout"
)
def check_sibling_tables(context: RuleContext) -> Iterator[Finding]:
    """Find a program that reads January and not February, though the question names neither."""
    tables = context.tables
    tokens = QuestionTokens(context.task.question)
    for name in sorted(context.usage.tables):
        siblings = [
            other_name
            for other_name, table in tables.items()
            if other_name != name and table.columns.keys() == tables[name].columns.keys()
        ]
        unread_names = [sibling for sibling in siblings if sibling not in context.usage.tables]
        is_named = any(
            tokens.find_matching_words(word)
            or word in tokens.words
            or any(question_word.startswith(word) for question_word in tokens.content_words)
            for word in set(split_words(name)).difference(*map(split_words, siblings))
        )
        if unread_names and not is_named:
            yield Finding(
                f"The script reads {name}, but not {format_list(unread_names)} "
                "with the same columns",
                user_hint="say which you mean",
                repair_hint="Use them all",
            )
            return
