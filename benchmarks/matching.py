"""Measure how often paraphrases and near misses match a recipe among 500, on `local:medium`.

This replays recorded replies. With RECORD=1, the real model generates any that are missing.
"""

import os
import statistics
import tomllib
from collections import Counter
from collections.abc import Iterator
from itertools import islice, product
from pathlib import Path

from benchmarks.recorded import RecordedModel, open_recording_model
from titan_solver import Result, Solver

DATASET_DIRECTORY = Path(__file__).with_name("paraphrases")
RECIPE_COUNT = 500
ORDERS_CSV = """\
region,product,units,revenue
North,lamp,12,240
South,desk,3,900
North,desk,25,7500
South,lamp,10,200
North,chair,7,560
South,chair,16,1280
"""
SUBJECTS = """hotel gym library clinic museum ferry bakery warehouse nursery cinema marina laundry
    pharmacy stadium vineyard studio canteen quarry airport campsite school theatre brewery dairy
    nightclub florist workshop observatory aquarium""".split()
# Each is a recipe name's suffix and a question template, in which "@" is replaced by a subject.
DISTRACTOR_TEMPLATES = [
    ("deposit", "What deposit does the @ take on a booking of ${price}?"),
    ("cleaning", "What does it cost to clean {area} square metres of the @?"),
    ("staffing", "How many staff does the @ need for {visitors} visitors?"),
    ("insurance", "What is the yearly insurance premium for a @ worth ${worth}?"),
    ("power", "What is the @'s power bill for {energy} kWh at {price} cents?"),
    ("discount", "What does a ${price} @ voucher cost at {rate}% off?"),
    ("holiday", "How many days of holiday has a @ employee earned after {months} months?"),
    ("depreciation", "What is @ equipment that cost ${cost} worth after {years} years?"),
    ("occupancy", "What percentage of the @'s {places} places do {guests} guests fill?"),
    ("waste", "What is the disposal fee for {weight} kg of @ waste?"),
    ("water", "How many litres of water does the @ use in {days} days?"),
    ("bonus", "What bonus does a @ manager earn on a profit of ${profit}?"),
    ("break_even", "How many sales at ${price} cover the @'s fixed costs of ${costs}?"),
    ("rent", "What is the @'s rent for {weeks} weeks?"),
    ("points", "How many loyalty points does spending ${amount} at the @ earn?"),
    ("reorder", "How much stock should the @ reorder if it sells {units} units a day?"),
    ("royalty", "What royalty does the @ owe on a turnover of ${turnover} at {rate}%?"),
]


def main(temp_directory: Path) -> None:
    recording_model = open_recording_model("medium")
    for name in os.environ.get("SETS", "measured").split():
        model = RecordedModel("medium", recording_model, file_suffix="-matching")
        counts = measure_matching(name, temp_directory, model, verbose=True)
        print(name, *(f"{key}: {count:g}" for key, count in sorted(counts.items())), sep="\n  ")


def load_recipe_specs(dataset_name: str) -> dict[str, dict]:
    return tomllib.loads((DATASET_DIRECTORY / f"{dataset_name}.toml").read_text(encoding="utf-8"))


def measure_matching(
    dataset_name: str, temp_directory: Path, model: RecordedModel, verbose: bool = False
) -> Counter[str]:
    """Return the number of questions for each "category, outcome", and usage statistics.

    With `verbose`, print each incorrect answer and each unanswered paraphrase.
    """
    specs = load_recipe_specs(dataset_name)
    orders_path = temp_directory / "orders.csv"
    orders_path.write_text(ORDERS_CSV)
    recipe_directory = write_recipes(specs, temp_directory / dataset_name)
    solver = Solver(model=model, recipes=recipe_directory, locked=True, reuse=False)
    counts = Counter[str]()
    usages = []
    for recipe_name, spec in specs.items():
        data = orders_path if "tables" in spec else None
        for category, question, inputs in _iter_questions(spec):
            result = solver.solve(question, data=data)
            expected = solver.recipes[recipe_name](*inputs, data=data) if inputs else None
            outcome = _classify_result(result, expected)
            counts[f"{category}, {outcome}"] += 1
            if result.usage.calls:
                usages.append(result.usage)
            if verbose and (outcome == "wrong" or (inputs and outcome != "right")):
                print(f"{outcome}: {question} -> {result.error or result.evidence}", flush=True)
    counts["most calls"] = max(usage.calls for usage in usages)
    counts["questions that took a call"] = len(usages)
    counts["median input_tokens"] = statistics.median(usage.input_tokens for usage in usages)
    counts["median output_tokens"] = statistics.median(usage.output_tokens for usage in usages)
    counts["replies lacking"] = model.missing_count
    return counts


def _iter_questions(spec: dict) -> Iterator[tuple[str, str, list | None]]:
    """Yield (category, question, inputs). `inputs` is None if no answer is expected."""
    for question, *inputs in spec["rewordings"]:
        yield "rewordings", question, inputs
    for miss_type, question in spec["misses"]:
        yield f"near misses ({miss_type})", question, None
    for question in spec.get("incomplete", ()):
        yield "incomplete", question, None


def _classify_result(result: Result, expected: object) -> str:
    if result.needs:
        return "needs"
    if result.error:
        return "no recipe"
    return "right" if result.answer == expected else "wrong"


def write_recipes(specs: dict[str, dict], recipe_directory: Path) -> Path:
    """Write `specs` to `recipe_directory`, padded to `RECIPE_COUNT` with distractor recipes."""
    all_specs = dict(specs)
    distractors = islice(product(SUBJECTS, DISTRACTOR_TEMPLATES), RECIPE_COUNT - len(specs))
    for subject, (suffix, template) in distractors:
        fields = [segment.partition("}")[0] for segment in template.split("{")[1:]]
        all_specs[f"{subject}_{suffix}"] = {
            "question": template.replace("@", subject),
            "inputs": ", ".join(f"{field}: float" for field in fields),
            "value": "-1",
        }
    recipe_directory.mkdir()
    for name, spec in all_specs.items():
        lines = [
            "from datetime import date",
            "FORMAT = 1",
            f"QUESTION = {spec['question']!r}",
            f"TABLES = {spec.get('tables', {})}",
            f"def solution({spec['inputs']}):\n    return {spec['value']}\n",
        ]
        (recipe_directory / f"{name}.py").write_text("\n".join(lines), encoding="utf-8")
    return recipe_directory
