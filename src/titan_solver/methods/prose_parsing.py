"""Parse the answer from a prose reply, for the methods that write no script."""

import ast
import re
from dataclasses import replace
from fractions import Fraction
from typing import Any

from titan_solver.errors import NoAnswerError
from titan_solver.question.task import Task
from titan_solver.result import Attempt
from titan_solver.values.types import BOOLEAN_WORDS, coerce_answer, parse_number_text

_ANSWER_MARKER = re.compile(r"(?i)\banswer\**(?: is\b\**:?|\s*[:=])\**\s*")
_BOXED = re.compile(r"\\boxed\{(?:\\text\{)?([^{}]*)\}")
_NUMBER = re.compile(r"(?<![\w.])-?[$€£]?\d+(?:,\d{3})*(?:\.\d+)?(?:/[1-9]\d*)?(?!\d)")
_QUOTED = re.compile(r"""["“`]([^"”`]+)["”`]|(?<!\w)'([^']+)'(?!\w)""")
_LIST = re.compile(r"\[[^][]*\]")
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_PREDICATE_WORD = re.compile(r"\b(?:is|are) (?:an? )?(\S+)$")
MAX_STATEMENT_LENGTH = 2000


def parse_prose_attempt(attempt: Attempt, task: Task) -> Attempt:
    """Return `attempt` with the value that its prose states, or with a fault if it states none."""
    try:
        value = coerce_answer(extract_prose_answer(attempt.prose or "", task.question), task.type)
    except NoAnswerError as error:
        return replace(attempt, value=None, fault=error.fault)
    return replace(attempt, value=value, fault=None)


def extract_prose_answer(reply: str, question: str) -> Any:
    """Return the last boxed value in `reply`, else that after "Answer:", else the last line's."""
    sections = _BOXED.findall(reply) or _ANSWER_MARKER.split(reply)
    lines = [line for line in sections[-1].splitlines() if line.strip("`*<>.\"' \t")]
    if not lines:
        raise NoAnswerError("The model's reply states no answer; ask again.")
    line = lines[0] if _ANSWER_MARKER.search(reply) else lines[-1]
    statement = line[:MAX_STATEMENT_LENGTH].replace("**", "").strip().rstrip(".").strip("<> ")
    return _parse_statement(statement, question)


def _parse_statement(statement: str, question: str) -> Any:
    if list_literals := _LIST.findall(statement):
        try:
            return ast.literal_eval(list_literals[-1])
        except MemoryError, OverflowError, RecursionError, SyntaxError, TypeError, ValueError:
            pass
    if boolean_match := re.match(r"(?i)(yes|no|true|false)(?:$|[,.])", statement):
        return BOOLEAN_WORDS[boolean_match[1].lower()]
    if date_match := _DATE.search(statement):
        return date_match[0]
    if " " in statement:
        return _parse_sentence(statement, question)
    word = statement.strip("\"'`“”")
    if _NUMBER.fullmatch(word.rstrip("%")) and word[0] != "0":
        return _parse_number(word)
    return _parse_word(word)


def _parse_sentence(sentence: str, question: str) -> Any:
    """Return the value in `sentence`, preferring one that is not repeated from `question`."""
    numbers = _NUMBER.findall(_QUOTED.sub("", sentence).rpartition("=")[2])
    if numbers:
        question_numbers = _NUMBER.findall(question)
        new_numbers = [number for number in numbers if number not in question_numbers]
        return _parse_number((new_numbers or numbers)[0])
    strings = [double or single for double, single in _QUOTED.findall(sentence)]
    if strings:
        new_strings = [string for string in strings if f'"{string}"' not in question]
        return _parse_word((new_strings or strings)[-1])
    match = _PREDICATE_WORD.search(sentence)
    return match[1] if match else sentence


def _parse_word(word: str) -> Any:
    """Return `word` as a number if it is one. A zero-padded code such as "007" stays a string."""
    return _parse_number(word) if re.fullmatch(r"0|0\.\d+%?|[1-9]\d*", word) else word


def _parse_number(text: str) -> Any:
    """Parse a number, percentage or fraction. Return `text` unchanged if it is none of them."""
    numerator, _, denominator = text.rstrip("%").partition("/")
    number = parse_number_text(numerator)
    if number is None:
        return text
    return Fraction(number) / int(denominator) if denominator else number
