"""Measure reading and writing large files in CPU seconds, which machine load barely affects."""

import os
import random
import subprocess
import sys
from pathlib import Path

from benchmarks.measure import TITAN_COMMAND, start_scripted_server, write_sales
from tests.support.script_model import SKILLS, FakeScriptModel

ROW_COUNT = 1_000_000


def measure_cpu_time(label: str, arguments: list[object]) -> None:
    """Run `titan` with `arguments`, and print its CPU time and peak memory."""
    command = [*TITAN_COMMAND, *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    assert child.returncode == 0, command
    peak_mib = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    print(f"{label:58}{usage.ru_utime + usage.ru_stime:9.1f} CPU s{peak_mib:7,.0f} MiB", flush=True)


def format_euros(cents: int) -> str:
    return f"{cents / 100:,.2f}".translate(str.maketrans(",.", ".,"))


def write_accounting_export(path: Path) -> Path:
    """Write a German CSV with a title, quotes, decimal commas, an invalid cell and a total row."""
    rng = random.Random(1)
    total_cents = 0
    with path.open("w", encoding="utf-8", newline="\r\n") as file:
        file.write("Umsatz, 2024\n\nDatum;Kunde;Ort;Menge;Betrag\n")
        for index in range(ROW_COUNT):
            day = f"{rng.randint(1, 28):02}.{rng.randint(1, 12):02}.2024"
            city = "Bad Ems" if index % 2 else "Köln"
            quantity = "tbd" if index == ROW_COUNT // 2 else index % 50
            cents = rng.randrange(10**6)
            file.write(f'{day};"Müller {index}";{city};{quantity};{format_euros(cents)}\n')
            total_cents += cents
        file.write(f"Summe;;;;{format_euros(total_cents)}\n")
    return path


def main(temp_directory: Path) -> None:
    sales_path = write_sales(temp_directory / "sales.csv", 200_000)
    for extension in ("csv", "jsonl", "parquet", "xlsx"):
        start_scripted_server(FakeScriptModel(SKILLS))
        output_path = temp_directory / f"out.{extension}"
        measure_cpu_time(
            f"a column of 200,000 rows, to .{extension}",
            ["batch", sales_path, "--question", "What is {a} times {b}?", "-o", output_path],
        )
    wide_path = write_sales(temp_directory / "wide.csv", ROW_COUNT, column_count=10)
    measure_cpu_time("read, a million rows of 10 columns", ["read", wide_path])
    for extension in ("csv", "jsonl", "parquet"):
        output_path = temp_directory / f"clean.{extension}"
        measure_cpu_time(f"    with -o {output_path.name}", ["read", wide_path, "-o", output_path])
    export_path = write_accounting_export(temp_directory / "export.csv")
    measure_cpu_time("read, an untidy million rows", ["read", export_path])
    write_sales(wide_path, 4 * ROW_COUNT, column_count=10)
    measure_cpu_time("read, four million rows", ["read", wide_path])
