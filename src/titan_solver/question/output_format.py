"""Detect the output format that a question requests, from English keywords."""

import re
import string
from collections.abc import Sequence
from dataclasses import replace

from titan_solver._support.jsonio import to_plain_text
from titan_solver.question.literals import QuestionLiteral, split_around_literals
from titan_solver.values.agreement import OutputFormat, RowPart, make_unordered_key
from titan_solver.values.formatted_number import FormattedNumber

# Item order is significant unless the question matches _SELECTION and does not match _ORDER.
_SELECTION = re.compile(
    r"(?i)\b(which|who|list|find|all|what are|name|each|every|unique|distinct)\b"
)
_ORDER = re.compile(
    r"(?i)\b(order|sort|rank|ascend|descend|increas|decreas|alphabet|chronolog|revers|first|next"
    r"|last|top\b|sequen|series|respective|then\b|step|path|route|swap|rotat|shift|\w+est to\b)"
    r"|[a-z] and (the |its |their )?[a-z]{3}"  # Such as "the quotient and the remainder".
)
_ROUNDING = re.compile(
    r"(?i)\b(round|nearest|decimal|significant|places|precision|d\.?p\b|s\.f|truncat"
    r"|to the (cent|penny|dollar|euro|tenth|hundredth))"
)
_STRING = re.compile(r"(?i)\b(format|as (a )?(text|string)|in words|spel|writ|separator)|yyyy")
_LIST = re.compile(r"(?i)\b(list|array)\b(?!\W*\[)")
_TIES_TO_EVEN = re.compile(
    r"(?i)banker|\b(half|halves|ties?)\b[^.?!]{0,30}\beven\b|\b(to|nearest) even\b|half_even"
    r"|\bpython\b"
)
# In a table question, "orders" is often a noun, and rows are unordered unless this matches.
_TABLE_ORDER = re.compile(
    r"(?i)\b(in (\w+ ){0,2}order|order(ed)? (them |it )?by|sort|rank|ascend|descend|alphabet"
    r"|chronolog|\w+est (to|first)\b|(most|least) (\w+ )?first|respectiv"
    r"|(top|bottom) (\d|[a-z]+ \w+ by))"
)
_LABEL_REQUEST = re.compile(
    # In "Return the users who ...", the word is a relative pronoun and requests nothing.
    r"(?i)(^|[,.:?] |\b(me|know|out) )(\w+ )?(which|who|whose)\b|\bnames? of\b|^name\b"
    r"|\bwhat (?!is|are|was|were|s\b|percent|share|fraction|prop)\w+"
)
_QUANTITY_REQUEST = re.compile(r"(?i)\bhow (many|much)\b")
_MULTI_VALUE_REQUEST = re.compile(
    r"(?i)\b(each|every|along|together|also|(and|with) (how|what|by how|its|their|his|her))\b"
    r"|[?.] +\w|\b(show|table|chart|plot)\b(?<!the table)(?<!the chart)(?<!this table)"
)
_PRECISION = re.compile(
    r"(?i)\b(?:(\d|one|two|three|four) (?:decimal|d\.?p\b)|(nearest (?:cent|penny)|to the cent)"
    r"|nearest (?:whole|integer))"
)
_OPTION = re.compile(
    r"(?m)(?:^ *\(?([A-Z])[).]|\(([A-Z])\)) +(.+?)[,;]? *(?=$|(?: or)? \([A-Z]\) )"
)
_PRECISION_WORDS = {"one": 1, "two": 2, "three": 3, "four": 4}


def detect_table_output_format(last_turn: str, output_format: OutputFormat) -> OutputFormat:
    """Extend `output_format` with the requirements that are specific to a table question."""
    return replace(
        output_format,
        is_table_question=True,
        requires_order=bool(_TABLE_ORDER.search(last_turn)),
        row_part=_detect_row_part(last_turn),
        precision=None if output_format.ties_to_even else _detect_precision(last_turn),
    )


def detect_output_format(question: str, literals: Sequence[QuestionLiteral]) -> OutputFormat:
    """Return the output format that `question` requests. Quoted strings are not searched."""
    string_literals = [literal for literal in literals if literal.type == "text"]
    unquoted_text = " ".join(split_around_literals(question, string_literals))
    lists = [literal.value for literal in literals if literal.type == "list"]
    strings = [literal.value for literal in string_literals]
    strings += [item for items in lists for item in items]
    strings += [
        to_plain_text(literal.value)
        for literal in literals
        if literal.type == "number" and isinstance(literal.value, FormattedNumber)
    ]
    return OutputFormat(
        requires_order=not _SELECTION.search(unquoted_text) or bool(_ORDER.search(unquoted_text)),
        requires_rounding=bool(_ROUNDING.search(unquoted_text)),
        requires_string=bool(_STRING.search(unquoted_text)),
        requires_list=bool(_LIST.search(unquoted_text)),
        ties_to_even=bool(_TIES_TO_EVEN.search(unquoted_text)),
        question_strings=frozenset(text.lower() for text in strings if isinstance(text, str)),
        options=_find_options(question),
        question_lists=frozenset(map(make_unordered_key, lists)),
    )


def _find_options(question: str) -> tuple[tuple[str, str], ...]:
    """Return the letter and text of each option, if `question` has options lettered from A."""
    options = tuple((first or second, text) for first, second, text in _OPTION.findall(question))
    letters = "".join(letter for letter, _ in options)
    return options if len(options) > 1 and string.ascii_uppercase.startswith(letters) else ()


def _detect_row_part(last_turn: str) -> RowPart:
    """Return the single part of a result row that `last_turn` requests, or "" for the full row."""
    requests_label = _LABEL_REQUEST.search(last_turn)
    requests_quantity = _QUANTITY_REQUEST.search(last_turn)
    if _MULTI_VALUE_REQUEST.search(last_turn) or (requests_label and requests_quantity):
        return ""
    if requests_label:
        return "label"
    is_grouped = re.search(r"(?i)\b(by|per)\b", last_turn)
    return "figure" if requests_quantity and not is_grouped else ""


def _detect_precision(last_turn: str) -> int | None:
    """Return the number of decimal places that `last_turn` requests, if any."""
    match = _PRECISION.search(last_turn)
    if not match:
        return None
    digit_count, cents = match.groups()
    if digit_count:
        return _PRECISION_WORDS.get(digit_count.lower()) or int(digit_count)
    return 2 if cents else 0
