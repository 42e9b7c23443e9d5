"""Time `titan batch` on 200,000 and 2,000,000 rows, starting from an empty script store."""

import sys
from pathlib import Path

from benchmarks.measure import TITAN_COMMAND, start_scripted_server, time_process, write_sales
from tests.support.script_model import SKILLS, FakeScriptModel

BASELINE_SCRIPT = """
import csv, sys
with open(sys.argv[1], newline="") as source, open(sys.argv[2], "w", newline="") as out:
    writer = csv.writer(out)
    for row in csv.DictReader(source):
        writer.writerow([*row.values(), int(row["a"]) * int(row["b"])])
"""
INTEGER_QUESTION = "What is {a} times {b}?"
OTHER_QUESTIONS = {
    "money": "What is {price} times {b}?",
    "text": 'How many vowels are in "{word}"?',
}


def time_batch(
    label: str, table_path: Path, question: str, extension: str, baseline_seconds: float
) -> None:
    """Time one computed column, written in the format `extension`, against `baseline_seconds`."""
    server = start_scripted_server(FakeScriptModel(SKILLS))
    output_path = table_path.with_name(f"out.{extension}")
    command = [*TITAN_COMMAND, "batch", table_path, "--question", question, "-o", output_path]
    seconds = time_process(label, command)
    print(f"    {len(server.seen)} calls, {seconds / baseline_seconds:.1f} times the plain loop")


def main(temp_directory: Path) -> None:
    for row_count in (200_000, 2_000_000):
        table_path = write_sales(temp_directory / "sales.csv", row_count)
        baseline_seconds = time_process(
            f"plain loop, {row_count:,} rows",
            [sys.executable, "-c", BASELINE_SCRIPT, table_path, temp_directory / "plain.csv"],
        )
        time_batch("column of whole numbers", table_path, INTEGER_QUESTION, "csv", baseline_seconds)
        if row_count >= 10**6:
            continue
        for name, question in OTHER_QUESTIONS.items():
            time_batch(f"column of {name}", table_path, question, "csv", baseline_seconds)
        for extension in ("jsonl", "parquet", "xlsx"):
            label = f"to .{extension}"
            time_batch(label, table_path, INTEGER_QUESTION, extension, baseline_seconds)
