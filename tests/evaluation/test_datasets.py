"""Loading and sampling published and custom datasets."""

import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.scripted_server import Response
from titan_solver import UsageError
from titan_solver.evaluation.custom_dataset import read_custom_dataset
from titan_solver.evaluation.datasets import (
    SOURCES,
    DatasetSource,
    Problem,
    load_datasets,
    sample_problems,
)
from titan_solver.settings import Settings

EXPECTED_ROWS = [("Half of £3, please?", 1.5), ("The café's code?", "007")]
ENGLISH_CSV = 'input,target\n"Half of £3, please?",1.5\nThe café\'s code?,007\n'
GERMAN_CSV = "Input;Target\nHalf of £3, please?;1,5\nThe café's code?;007\n"


def test_published_datasets_load_all_rows(shared):
    datasets = load_datasets(["paper"], shared / "sets", Settings())
    row_counts = [1319, 1319, 2096, 1000, 395, 600, 149, 660, 1100, 500, 1100]
    assert [len(rows) for rows in datasets.values()] == row_counts
    assert all("Louis, 7, 50, 11" in row.question for row in datasets["penguins"])


@given(st.integers(), st.integers(1, 30))
def test_smaller_sample_is_a_prefix_of_a_larger_one(seed, limit):
    rows = list(range(40))
    larger_sample = sample_problems("set", rows, limit + 5, seed)
    assert sample_problems("set", rows, limit, seed) == larger_sample[:limit]
    assert len(set(larger_sample)) == limit + 5


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", ENGLISH_CSV.encode()),
        ("a.CSV", ENGLISH_CSV.replace("\n", "\r\n").encode("utf-8-sig")),
        ("a.csv", ("My questions\n\n" + ENGLISH_CSV + ",\n\n").encode("cp1252")),
        ("a.csv", GERMAN_CSV.encode()),
        ("a.tsv", GERMAN_CSV.replace(";", "\t").encode("utf-16")),
        (
            "a.jsonl",
            '{"input": "Half of £3, please?", "target": 1.5}\r\n\r\n'
            '{"target": "007", "input": "The café\'s code?"}'.encode("utf-8-sig"),
        ),
    ],
)
def test_custom_dataset_is_read_in_any_encoding_and_dialect(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_custom_dataset(tmp_path / name, Settings()) == [(*row, []) for row in EXPECTED_ROWS]


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("question,answer\na,1\n", "no header"),
        ("input,target\n", "no rows"),
        ("input,target\na,1\nb\n", "Row 3 .* no target"),
        ("input,target\na, b,1\n", "Row 2 .* more cells"),
        ("input;target\na;1,250\n", "decimal or thousands"),
        ("input;target\na;1.250\n", "decimal or thousands"),
        ("input,target\na,01/02/2024\n", "day or its month"),
        ("input;target\na;1,5\nb;2.5\n", "mixes"),
    ],
)
def test_invalid_or_ambiguous_custom_dataset_is_rejected(tmp_path, content, expected_message):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(UsageError, match=expected_message):
        read_custom_dataset(tmp_path / "a.csv", Settings())


def test_dataset_is_downloaded_verified_and_cached(server, monkeypatch, tmp_path):
    content = b'Mail "a@b"?@1\n'
    source = DatasetSource("repo/commit", "t.txt", hashlib.sha256(content).hexdigest())
    monkeypatch.setitem(SOURCES, "finding", source)
    monkeypatch.setenv("TITAN_DATA_URL", server.url)
    monkeypatch.setenv("TITAN_CACHE", str(tmp_path))
    server.reply = [Response(b"", 404), Response(b"tampered"), Response(content)]

    def load_problems():
        return load_datasets(["finding"], None, Settings())["finding"]

    for expected_message in ("could not be downloaded", "SHA-256"):
        with pytest.raises(UsageError, match=expected_message):
            load_problems()
    assert load_problems() == load_problems() == [Problem(1, 'Mail "a@b"?', "1")]
    assert [request.path for request in server.seen] == ["/repo/commit/t.txt"] * 3
