"""The list of all rules. The rules for tables load only when a question has tables."""

from collections.abc import Collection
from functools import cache

from titan_solver.errors import UsageError
from titan_solver.validation.rule import Rule
from titan_solver.validation.rules import inputs, programs
lazy from titan_solver.validation.rules import answers, data, filters, joins, rows, units, wording


@cache
def list_text_rules() -> tuple[Rule, ...]:
    return (
        programs.check_hard_coded_answer,
        programs.check_examples,
        programs.check_earlier_cases,
        programs.check_random_numbers,
        inputs.check_unrelated_inputs,
        inputs.check_miscopied_inputs,
        inputs.check_ignored_subject,
        inputs.check_unused_numbers,
        inputs.check_unused_texts,
        inputs.check_invented_inputs,
        inputs.check_assumed_numbers,
    )


@cache
def list_table_rules() -> tuple[Rule, ...]:
    return (
        rows.check_constant_result,
        programs.check_random_numbers,
        inputs.check_assumed_numbers,
        filters.check_comparison_types,
        filters.check_text_order,
        filters.check_unmatched_texts,
        filters.check_absent_texts,
        filters.check_partial_words,
        filters.check_percent_scale,
        filters.check_midnight_boundary,
        filters.check_merged_years,
        filters.check_rare_categories,
        wording.check_omitted_categories,
        wording.check_omitted_numbers,
        wording.check_unused_question_numbers,
        wording.check_zero_for_missing,
        wording.check_unstated_filters,
        answers.check_count_type,
        answers.check_label_type,
        answers.check_options,
        rows.check_row_order,
        rows.check_nulls_as_zero,
        rows.check_ties,
        joins.check_inner_anti_join,
        joins.check_join_fan_out,
        joins.check_sibling_tables,
        units.check_unit_columns,
        units.check_units_in_cells,
        *data.DATA_RULES,
        data.check_filtered_suspect_values,
    )


def list_rules() -> list[Rule]:
    """Return every rule once, sorted by id."""
    rules = {rule.id: rule for rule in (*list_text_rules(), *list_table_rules())}
    return [rules[rule_id] for rule_id in sorted(rules)]


def validate_rule_ids(rule_ids: Collection[str]) -> None:
    """Raise `UsageError` if one of `rule_ids` names no rule."""
    if rule_ids and (unknown_ids := set(rule_ids) - {rule.id for rule in list_rules()}):
        raise UsageError(
            f"There is no rule {min(unknown_ids)!r}",
            hint="give --disable-rule an id from `titan rules`",
            parameter="disable_rule",
        )
