"""Time the real embedded model on ten easy questions, each batch type and a table question."""

import time
from collections.abc import Callable
from pathlib import Path

from titan_solver import Result, Solver
from titan_solver.values.compare import matches_target

QUESTIONS = {
    'How many vowels are in "onomatopoeia"?': 8,
    'How many times does the letter "s" appear in "possessions"?': 5,
    "What is 48271 times 9973?": 481406683,
    'Reverse the word "lighthouse".': "esuohthgil",
    "A crate holds 24 bottles. How many bottles are in 37 crates?": 888,
    "What is the sum of the whole numbers from 1 to 500?": 125250,
    "A coat costs $80 and is 15% off. What is the sale price?": 68,
    'How many words are in "the tide came in before dawn"?': 6,
    "What is the largest number in [14, 92, 37, 88]?": 92,
    "How many days are there from 2024-01-15 to 2024-03-01?": 46,
}
WORDS = "harbour quince Idaho sequoia rhythm eerie banana strength audio canoe".split() * 100
ORDERS = [
    {"item": word, "count": index % 12 + 2, "price": index % 40 + 1.25}
    for index, word in enumerate(WORDS)
]


def report_results(label: str, targets: list[object], solve: Callable[[], list[Result]]) -> None:
    """Call `solve`, and print its accuracy against `targets`, its call count and its duration."""
    start_time = time.perf_counter()
    results = solve()
    is_correct = [
        matches_target(result.answer, target)
        for result, target in zip(results, targets, strict=True)
        if not result.error
    ]
    call_count = sum(result.usage.calls for result in results)
    seconds = time.perf_counter() - start_time
    print(
        f"{label}: of {len(results)}, {sum(is_correct)} right and {is_correct.count(False)} wrong; "
        f"{call_count} calls, {seconds:.0f} s on {results[0].model}",
        flush=True,
    )


def main(temp_directory: Path) -> None:
    numbered_words = [f"{word}{index}" for index, word in enumerate(WORDS)]
    reversal_questions = [f'Write "{word}" backwards.' for word in numbered_words]
    with Solver() as solver:
        report_results(
            "easy questions", list(QUESTIONS.values()), lambda: solver.solve_many(list(QUESTIONS))
        )
        report_results(
            "rows of questions",
            [word[::-1] for word in numbered_words],
            lambda: solver.solve_many(reversal_questions),
        )
        report_results(
            "column of text",
            [sum(letter in "aeiou" for letter in word.lower()) for word in WORDS],
            lambda: solver.solve_many(ORDERS, question='How many vowels does "{item}" have?'),
        )
        cost_template = "What do {count} items at ${price} each cost?"
        report_results(
            "column of money",
            [order["count"] * order["price"] for order in ORDERS],
            lambda: solver.solve_many(ORDERS, question=cost_template),
        )
        report_results(
            "table question",
            [sum(order["count"] for order in ORDERS if order["item"] == "quince")],
            lambda: [solver.solve("What is the total count of quince?", data=ORDERS)],
        )
