"""Locate the external test data, and read output files."""

import csv
import json
from pathlib import Path

SHARED_DATA = Path(__file__).parents[3] / "shared" / "data"


def read_json_lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def read_csv_rows(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))
