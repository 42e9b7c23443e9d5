"""Accuracy regression tests, which replay the embedded model's recorded replies."""

import pytest

from benchmarks.accuracy import RunConfig, measure_accuracy
from benchmarks.recorded import RecordedModel
from benchmarks.table_accuracy import write_analyst_dataset
from titan_solver.evaluation import evaluate


@pytest.mark.parametrize(
    ("limit", "min_correct", "min_confirmed_correct", "max_confirmed_incorrect"),
    [(None, 32, 26, 1), (10, 88, 71, 1)],
)
def test_auto_accuracy_does_not_regress(
    limit, min_correct, min_confirmed_correct, max_confirmed_incorrect, request, tmp_path
):
    if limit:
        request.getfixturevalue("shared")
    model = RecordedModel("medium")
    summary = measure_accuracy(
        RunConfig("medium", ("auto",), limit), model, tmp_path / "run"
    ).summary
    assert not model.missing_count, "A prompt has changed: RECORD=1 python -m benchmarks accuracy"
    assert sum(entry["correct"] for entry in summary) >= min_correct
    assert sum(entry["confirmed_correct"] for entry in summary) >= min_confirmed_correct
    assert (
        sum(entry["confirmed"] - entry["confirmed_correct"] for entry in summary)
        <= max_confirmed_incorrect
    )


def test_auto_table_accuracy_does_not_regress(tmp_path):
    model = RecordedModel("medium", file_suffix="-tables")
    [counts] = evaluate([write_analyst_dataset(tmp_path)], tmp_path / "run", model=model).summary
    assert not model.missing_count, (
        "A prompt has changed: RECORD=1 python -m benchmarks table_accuracy"
    )
    assert counts["correct"] >= 56
    assert counts["confirmed"] == counts["confirmed_correct"] >= 49
