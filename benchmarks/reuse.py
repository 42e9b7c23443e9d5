"""Measure how many model calls reuse saves, with a scripted model that writes correct scripts."""

import random
import re
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks.measure import SHARED_DATA_DIRECTORY, start_scripted_server, time_function
from titan_solver import Solver
from titan_solver._support.digest import compute_digest
from titan_solver.evaluation.datasets import load_datasets
from titan_solver.evaluation.generator import TASKS, generate
from titan_solver.evaluation.question_templates import QUESTION_TEMPLATES
from titan_solver.question.literals import find_literals
from titan_solver.reuse.store import Store
from titan_solver.settings import Settings
from titan_solver.values.compare import matches_target

# For each of the generator's tasks, an expression over the fields of its question templates.
TASK_EXPRESSIONS = {
    "lacks_part": "next(w for w in options if part not in w)",
    "most_distinct": "max(options, key=lambda w: len(set(w.replace(first, second))))",
    "exactly_once": "next(w for w in options if w.count(part) == 1)",
    "starts_with": "next(w for w in options if w.startswith(letter))",
    "long_words": "sum(len(w) >= length for w in text.split())",
    "digits": "sum(map(str.isdigit, text))",
    "letter_count": "text.lower().count(letter.lower())",
    "distinct_letters": "len(set(text.lower()))",
    "vowels": "sum(c in 'aeiou' for c in text.lower())",
    "has_space": "int(' ' in text)",
    "case_differs": "int(first != second)",
    "many_spaces": "int(text.count(' ') > limit)",
    "repeats_word": "int(len(set(text.split())) < len(text.split()))",
    "spelling_differs": "int(first.replace(one, other) != second.replace(one, other))",
    "initials": "''.join(w[0] for w in text.split())",
    "swap_first_two": "text[1] + text[0] + text[2:]",
    "replace_last": "text[:-1] + letter",
    "capitalise": "text[0].upper() + text[1:]",
    "trade_initials": "[words[1][0] + words[0][1:], words[0][0] + words[1][1:]]",
}
# Maps a regex that identifies a task in the published datasets to the task id and the parameter
# names of the question's literals, in order. "_" skips a literal. The first match applies.
PUBLISHED_TASK_PATTERNS = {
    "four (letters|characters)": ("long_words", ""),
    r"(single|one|solitary) \"\w+\"": ("exactly_once", "_ part _ options"),
    "does not (include|have|contain)": ("lacks_part", "part options"),
    "three words": ("most_distinct", "first second options"),
    "digits|numeric": ("digits", "text"),
    "uppercase letters": ("letter_count", "letter text"),
    "unique characters|distinct letters": ("distinct_letters", "text"),
    "vowels": ("vowels", "text"),
    "any space": ("has_space", "_ text"),
    "capitalization": ("case_differs", "first second"),
    "repeated word": ("repeats_word", "text"),
    "spelling": ("spelling_differs", "one other first second"),
    "more than 3": ("many_spaces", "_ text"),
    "The words are:": ("trade_initials", "words"),
    "each word|every word": ("initials", "text"),
    "second|two letters": ("swap_first_two", "text"),
    "last character|final letter": ("replace_last", "letter text"),
    "": ("capitalise", "text"),
}


def build_script(task_id: str, arguments: dict[str, Any]) -> str:
    """Return a correct script for `task_id`, with `arguments` as its parameters' defaults."""
    parameters = ", ".join(f"{name}={value!r}" for name, value in arguments.items() if name != "_")
    expression = TASK_EXPRESSIONS[task_id]
    if "limit" not in arguments:
        expression = expression.replace("> limit", "> 3")
    return f"def solution({parameters}):\n    return {expression}"


def build_generated_cases() -> list[tuple[str, str]]:
    """Return (question, script) pairs for generated questions that use each literal once."""
    scripts = {}
    for row in generate(list(TASKS), 1500, seed=5):
        question = row["input"]
        task_id = row["task"]
        if task_id == "exactly_once":  # Its templates have repeated and unused literals.
            continue
        for template in QUESTION_TEMPLATES[task_id]:
            pattern = re.sub(r"\\{(\w+)\\}", r"(?P<\1>.*)", re.escape(template))
            if match := re.fullmatch(pattern, question):
                by_offset = {literal.start: literal.value for literal in find_literals(question)}
                arguments = {name: by_offset[match.start(name)] for name in match.groupdict()}
                scripts[question] = build_script(task_id, arguments)
    return list(scripts.items())


def build_published_cases() -> list[tuple[str, str]]:
    """Return (question, script) pairs for the paper's four text datasets."""
    cases = []
    for problems in load_datasets(list(TASKS), SHARED_DATA_DIRECTORY / "sets", Settings()).values():
        for problem in problems:
            question = problem.question
            task_id, parameter_names = next(
                task
                for pattern, task in PUBLISHED_TASK_PATTERNS.items()
                if re.search(pattern, question)
            )
            values = [literal.value for literal in find_literals(question)]
            arguments = dict(zip(parameter_names.split(), values, strict=False))
            if not arguments:
                arguments = {"text": question.partition(" : ")[2], "length": 4}
            cases.append((question, build_script(task_id, arguments)))
    return cases


def evaluate_script(script: str) -> Any:
    """Return the value of `script`. It comes from `build_script`, so it needs no sandbox."""
    namespace: dict[str, Any] = {}
    exec(script, namespace)
    return namespace["solution"]()


def count_calls(label: str, cases: list[tuple[str, str]]) -> None:
    scripts = dict(cases)
    random.Random(0).shuffle(cases)

    def handle_request(request: Any) -> str:
        prompt = request.prompt.removeprefix("Question: ")
        script = scripts[re.split(r"\n\n|\nThe function must", prompt)[0]]
        if "Begin with" in prompt:  # This draft gets an equivalent script with different code.
            return script.replace("return", "value =") + "\n    return value"
        return script

    server = start_scripted_server(handle_request)
    start_time = time.perf_counter()
    with Solver() as solver:
        results = solver.solve_many([question for question, _ in cases])
    seconds = time.perf_counter() - start_time
    incorrect_count = sum(
        result.reused and not matches_target(result.answer, evaluate_script(script))
        for (_, script), result in zip(cases, results, strict=True)
    )
    call_count = len(server.seen)
    failed_count = sum(bool(result.error) for result in results)
    print(
        f"{label}: {len(cases):,} questions, {call_count:,} calls "
        f"({3 * len(cases) / call_count:.1f} times fewer than 3 each), "
        f"{incorrect_count} wrongly reused, {failed_count} unanswered, {seconds:.1f} s"
    )


def time_store_lookup(temp_directory: Path) -> None:
    prototype = Store().list_scripts(1)[0]
    store = Store(temp_directory / "large.sqlite")
    for index in range(100_000):
        script = replace(
            prototype,
            id=f"{index:012x}",
            key=compute_digest(index),
            pattern_key=compute_digest(index // 2),
        )
        store.add_script(script)

    def query_store(index: int) -> None:
        store.list_masks(compute_digest(index * 25))
        store.find_scripts(compute_digest(index * 50))

    time_function("look-up among 100,000 templates", query_store, 2000)


def main(temp_directory: Path) -> None:
    count_calls("generated, 54 wordings", build_generated_cases())
    if SHARED_DATA_DIRECTORY.is_dir():
        count_calls("the four task sets", build_published_cases())
    time_store_lookup(temp_directory)
