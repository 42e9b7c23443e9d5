"""The question generator, checked against independent reference solutions."""

import ast
import re
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from titan_solver.evaluation import generate
from titan_solver.evaluation.generator import TASKS
from titan_solver.evaluation.question_templates import QUESTION_TEMPLATES


def test_generator_is_seeded_and_uses_three_templates_per_task():
    rows = list(generate(list(TASKS), 300, seed=1))
    assert rows == list(generate(list(TASKS), 300, seed=1))
    assert rows != list(generate(list(TASKS), 300, seed=2))
    patterns = {(row["task"], re.sub(r'"[^"]*"|\[.*?\]|\d', "", row["input"])) for row in rows}
    assert list(Counter(task for task, _ in patterns).values()) == [3] * 19


def parse_template_fields(row):
    """Return the values of the template fields in the question of `row`."""
    for template in QUESTION_TEMPLATES[row["task"]]:
        pattern = re.sub(r"\\{(\w+)\\}", r"(?P<\1>.*)", re.escape(template))
        if match := re.fullmatch(pattern, row["input"]):
            fields = match.groupdict().items()
            return {
                name: ast.literal_eval(text) if name in NON_STRING_FIELDS else text
                for name, text in fields
            }
    raise AssertionError(f"No template matches {row['input']}")


def find_most_distinct(first, second, options):
    letter_counts = [
        len({second if letter == first else letter for letter in word}) for word in options
    ]
    return [
        word
        for word, count in zip(options, letter_counts, strict=True)
        if count == max(letter_counts)
    ]


NON_STRING_FIELDS = ("options", "words", "length", "limit")
# Each function returns all valid answers, using a different algorithm from the generator's.
REFERENCE_SOLUTIONS = {
    "lacks_part": lambda part, options: [word for word in options if part not in word],
    "most_distinct": find_most_distinct,
    "exactly_once": lambda part, options, example="": [
        option for option in options if option.count(part) == 1
    ],
    "starts_with": lambda letter, options: [word for word in options if word.startswith(letter)],
    "long_words": lambda text, length: [len(re.findall(rf"\w{{{length},}}", text))],
    "digits": lambda text: [len(re.findall(r"\d", text))],
    "letter_count": lambda letter, text: [len(re.findall(f"(?i){letter}", text))],
    "distinct_letters": lambda text: [len(Counter(text.upper()))],
    "vowels": lambda text: [len(re.findall("[aeiou]", text))],
    "has_space": lambda text: [len(text.split()) > 1],
    "case_differs": lambda first, second: [
        list(map(str.isupper, first)) != list(map(str.isupper, second))
    ],
    "many_spaces": lambda text, limit: [len(text.split()) - 1 > limit],
    "repeats_word": lambda text: [bool(re.search(r"\b(\w+)\b.*\b\1\b", text))],
    "spelling_differs": lambda one, other, first, second: [
        any(a != b and {a, b} != {one, other} for a, b in zip(first, second, strict=True))
    ],
    "initials": lambda text: ["".join(re.findall(r"\b\w", text))],
    "swap_first_two": lambda text: [re.sub("^(.)(.)", r"\2\1", text)],
    "replace_last": lambda text, letter: [re.sub(".$", letter, text)],
    "capitalise": lambda text: [text[0].upper() + text[1:]],
    "trade_initials": lambda words: [re.sub(r"(.)(\w*) (.)", r"\3\2 \1", " ".join(words)).split()],
}


@given(st.integers())
def test_generated_targets_match_reference_solutions(seed):
    rows = list(generate(list(TASKS), 5, seed))
    assert {row["task"] for row in rows} == REFERENCE_SOLUTIONS.keys()
    for row in rows:
        assert REFERENCE_SOLUTIONS[row["task"]](**parse_template_fields(row)) == [row["target"]]
