"""Inject one realistic defect into a sample of a table."""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from random import Random
from typing import NamedTuple

from benchmarks.defect_questions import Question, Row
from benchmarks.defect_tables import SourceTable

MAX_DEFECTIVE_FRACTION = 0.06
ABBREVIATIONS = {
    "New York City": "NYC",
    "Sub-Saharan Africa": "SSA",
    "Western Europe": "W. Europe",
    "northeast": "NE",
    "northwest": "NW",
    "southeast": "SE",
    "southwest": "SW",
    "female": "F",
    "male": "M",
    "Female": "F",
    "Yes": "Y",
    "yes": "y",
    "F": "Female",
    "M": "Male",
    "TX": "Texas",
}


@dataclass
class Sample:
    """The tables for `question`, which an injector edits in place and lists in `defective_rows`."""

    source: SourceTable
    question: Question
    rows: list[Row]
    joined_rows: list[Row]
    rng: Random
    defective_rows: list[Row] = field(default_factory=list)

    def select_rows(self, column: str, max_count: int = 0) -> list[Row]:
        """Mark a few rows with a cell in `column` as defective, and return them."""
        rows = [row for row in self.rows if row[column]]
        max_count = max_count or max(2, round(MAX_DEFECTIVE_FRACTION * len(rows)))
        self.defective_rows = self.rng.sample(rows, self.rng.randint(1, max_count))
        return self.defective_rows

    def edit_measure(self, edit: Callable[[Decimal], object], max_count: int = 0) -> None:
        column = self.question.measure
        for row in self.select_rows(column, max_count):
            row[column] = str(edit(Decimal(row[column])))

    def insert_copies(self, rows: list[Row], originals: list[Row]) -> list[Row]:
        """Insert a copy of each of `originals` into `rows`, after its original or at the end."""
        copies = [dict(row) for row in originals]
        is_appended = self.rng.random() < 0.5
        for copy in copies:
            rows.insert(len(rows) if is_appended else rows.index(copy) + 1, copy)
        return copies


def _format_number(number: Decimal) -> str:
    return f"{number.normalize():f}"


def inject_unparsable_cells(sample: Sample) -> str:
    column = sample.question.measure
    formats: dict[str, Callable[[Decimal], str]] = {"approximation sign": "~{}".format}
    numbers = sorted(Decimal(row[column]) for row in sample.rows if row[column])
    if unit := sample.source.units.get(column):
        formats["unit"] = unit.format
    if numbers[len(numbers) // 2] >= 1000:
        formats["k suffix"] = lambda number: f"{_format_number(number / 1000)}k"
        separator = sample.rng.choice(", '")
        formats["thousands separator"] = lambda number: f"{number:,}".replace(",", separator)
    elif any(number % 1 for number in numbers):
        formats["decimal comma"] = lambda number: str(number).replace(".", ",")
    name = sample.rng.choices(list(formats), [1] + [3] * (len(formats) - 1))[0]
    sample.edit_measure(formats[name])
    return name


def inject_sentinels(sample: Sample) -> str:
    column = sample.question.measure
    numbers = [float(row[column]) for row in sample.rows if row[column]]
    digit_count = max(2, len(str(int(max(numbers)))) + sample.rng.randint(0, 2))
    sentinels = [-1, -99, -999, -9999, 10**digit_count - 1, 10 ** (digit_count + 1) - 1]
    if min(numbers) > max(numbers) / 5:  # Otherwise 0 is a plausible value.
        sentinels.append(0)
    sentinel = sample.rng.choice(sentinels)
    sample.edit_measure(lambda _: sentinel)
    return str(sentinel)


def inject_outliers(sample: Sample) -> str:
    factor = sample.rng.choice([10, 100, 1000])
    sample.edit_measure(lambda number: _format_number(number * factor), max_count=2)
    return f"x{factor}"


def inject_wrong_signs(sample: Sample) -> str:
    sample.edit_measure(lambda number: -number, max_count=5)
    return "negated"


def inject_mixed_scales(sample: Sample) -> str:
    """Rescale a contiguous block of rows, as if it came from a source with another unit."""
    factor = Decimal(sample.rng.choice(["0.001", "0.01", "100", "1000"]))
    row_count = round(len(sample.rows) * sample.rng.uniform(0.08, 0.3))
    start = sample.rng.randrange(len(sample.rows) - row_count)
    column = sample.question.measure
    sample.defective_rows = [row for row in sample.rows[start : start + row_count] if row[column]]
    for row in sample.defective_rows:
        row[column] = _format_number(Decimal(row[column]) * factor)
    return f"x{factor}"


def inject_spellings(sample: Sample) -> str:
    question = sample.question
    column = question.category_column
    value = question.where[1] if question.where else sample.rng.choice(sample.rows)[column]
    variants = [value.upper(), value.lower(), value.title()]
    variant_groups = [[variant for variant in variants if variant != value]]
    if len(value) > 4:
        index = sample.rng.randrange(1, len(value) - 1)
        head = value[:index]
        char = value[index]
        tail = value[index + 1 :]
        variant_groups.append(
            [head + tail, head + char * 2 + tail, head + tail[0] + char + tail[1:]]
        )
    if value in ABBREVIATIONS:
        variant_groups.append([ABBREVIATIONS[value]])
    elif len(value) > 7 and " " not in value:
        variant_groups.append([f"{value[:4]}."])
    variant = sample.rng.choice(sample.rng.choice(variant_groups))
    rows = [row for row in sample.rows if row[column] == value]
    if len(rows) > 4 and all(row[column] != variant for row in sample.rows):
        sample.defective_rows = sample.rng.sample(rows, sample.rng.randint(1, len(rows) // 4))
    for row in sample.defective_rows:
        row[column] = variant
    return f"{value!r} as {variant!r}"


def inject_repeated_rows(sample: Sample) -> str:
    originals = sample.select_rows(next(iter(sample.rows[0])))
    sample.defective_rows = sample.insert_copies(sample.rows, originals)
    return "exact copies"


def inject_repeated_ids(sample: Sample) -> str:
    """Enter some records again with a revised measure. Both versions count as defective."""
    column = sample.question.measure
    originals = sample.select_rows(column, max_count=6)
    copies = sample.insert_copies(sample.rows, originals)
    for copy in copies:
        number = Decimal(copy[column])
        copy[column] = str((number * sample.rng.randint(85, 115) / 100).quantize(number))
    sample.defective_rows = [*originals, *copies]
    return "entered again with a revised value"


def inject_repeated_join_keys(sample: Sample) -> str:
    originals = sample.rng.sample(sample.joined_rows, sample.rng.randint(1, 4))
    sample.defective_rows = sample.insert_copies(sample.joined_rows, originals)
    name_columns = [column for column in originals[0] if "name" in column]
    if not name_columns or sample.rng.random() < 0.5:
        return "exact copies in the joined table"
    for copy in sample.defective_rows:
        copy[name_columns[0]] = copy[name_columns[0]].upper()
    return "copies with another spelling in the joined table"


def inject_unmatched_join_keys(sample: Sample) -> str:
    assert sample.question.join
    column = sample.question.join.foreign_key
    edits: dict[str, Callable[[str], str]] = {"case": str.swapcase}
    if sample.rows[0][column][-1].isdigit():
        edits["no padding"] = lambda key: key[0] + key[1:].lstrip("0")
        edits["hyphen"] = lambda key: f"{key[0]}-{key[1:]}"
    else:
        edits["typo"] = lambda key: key[:3] + key[2:]
        edits["footnote marker"] = "{}*".format
    name = sample.rng.choice(list(edits))
    for row in sample.select_rows(column):
        row[column] = edits[name](row[column])
    return name


def inject_contradictions(sample: Sample) -> str:
    """Use cells of other rows, which are plausible alone but contradict the rest of the row."""
    cells = [row[sample.question.measure] for row in sample.rows]
    sample.edit_measure(lambda _: sample.rng.choice(cells))
    return "cells of other rows"


def inject_implied_missing_cells(sample: Sample) -> str:
    sample.edit_measure(lambda _: "")
    return "blank cells that the other columns determine"


class Defect(NamedTuple):
    """`inject` returns a description of its parameters.

    If `is_recoverable`, the dirty table still has the information that the clean answer needs.
    """

    inject: Callable[[Sample], str]
    is_applicable: Callable[[SourceTable, Question], object]
    is_recoverable: bool = False


def _has_measure(_: SourceTable, question: Question) -> bool:
    return bool(question.measure)


def _has_category(_: SourceTable, question: Question) -> bool:
    return bool(question.category_column) and not question.join


def _has_id_and_measure(source: SourceTable, question: Question) -> bool:
    return bool(source.id_column and question.measure)


def _has_join(_: SourceTable, question: Question) -> bool:
    return question.join is not None


def _has_derived_measure(source: SourceTable, question: Question) -> bool:
    return question.measure in source.derived_columns


DEFECTS = {
    "unparsable cells": Defect(inject_unparsable_cells, _has_measure, is_recoverable=True),
    "sentinels": Defect(inject_sentinels, _has_measure),
    "outliers": Defect(inject_outliers, _has_measure),
    "spellings": Defect(inject_spellings, _has_category, is_recoverable=True),
    "wrong signs": Defect(inject_wrong_signs, _has_measure),
    "mixed scales": Defect(inject_mixed_scales, _has_measure),
    "repeated rows": Defect(inject_repeated_rows, lambda *_: True),
    "repeated ids": Defect(inject_repeated_ids, _has_id_and_measure),
    "repeated join keys": Defect(inject_repeated_join_keys, _has_join),
    "unmatched join keys": Defect(inject_unmatched_join_keys, _has_join, is_recoverable=True),
    "contradictions": Defect(inject_contradictions, _has_derived_measure),
    "implied missing cells": Defect(
        inject_implied_missing_cells, _has_derived_measure, is_recoverable=True
    ),
}
