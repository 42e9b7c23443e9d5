"""Large tables, for which a script and a query are compared on a sample."""

import datetime
import random
from decimal import Decimal

import polars
import pytest

from tests.support.table_model import FakeTableModel, ask
from titan_solver import Solver, UsageError, replay
from titan_solver.datasources.loading import load_tables
from titan_solver.readers import bulk_csv, bulk_parquet, tail_scan
from titan_solver.readers.read import open_table
from titan_solver.sql.run import evaluate_query
from titan_solver.tables import payload
from titan_solver.values.types import coerce_answer

ROW_COUNT = 24_000
rng = random.Random(2)
ROWS = [
    {
        "id": n,
        "client": rng.randrange(6000),
        "land": "Åland" if n == 13_001 else rng.choice(["UK", "Korea, South", "Peru"]),
        "day": datetime.date(2024, 1, 1) + datetime.timedelta(n % 366),
        "amount": {17_000: None, 15_003: 500.0, 14_000: 1.00001}.get(
            n, rng.randrange(49_999) / 50 + 0.01
        ),
    }
    for n in range(ROW_COUNT)
]


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr("titan_solver.tables.table.MAX_IN_MEMORY_ROWS", 9000)
    monkeypatch.setattr(bulk_parquet, "MIN_ROWS", 9000)
    monkeypatch.setattr("titan_solver.sql.sample.BASE_SAMPLE_ROWS", 300)
    for module in (bulk_csv, tail_scan):
        monkeypatch.setattr(module, "MIN_FILE_BYTES", 0)


@pytest.fixture(params=["csv", "parquet", "frame"])
def table(request, tmp_path):
    frame = polars.DataFrame(ROWS)
    path = tmp_path / f"data.{request.param}"
    if request.param == "frame":
        return frame
    getattr(frame, f"write_{request.param}")(path)
    return path


def test_query_runs_on_all_rows_and_script_on_sample(table, monkeypatch):
    monkeypatch.setattr(payload, "MAX_ROWS", 9000)
    model = FakeTableModel(
        "sum(r['amount'] for r in rows if r['land'] != 'UK')",
        "SELECT sum(amount) FROM data WHERE land <> 'UK'",
    )
    result = ask("Total amount outside the UK?", model, table)
    expected = sum(Decimal(repr(row["amount"] or 0)) for row in ROWS if row["land"] != "UK")
    assert result.answer == pytest.approx(float(expected), abs=1e-6)
    assert "'Åland'" in model.prompts[0]
    # The rare category is reviewed, since it may be another name for the one that is excluded.
    assert ["verdict" in prompt for prompt in model.prompts] == [False, False, True]
    assert "then ran on all 24,000" in " ".join(result.evidence)


@pytest.mark.parametrize(
    ("python", "sql"),
    [
        ("sum((r['amount'] or 0) > 500 for r in rows)", "count(*) FILTER (amount >= 500)"),
        ("len({r['land'][0] for r in rows if r['land'] < 'Z'})", "count(DISTINCT land)"),
        ("sum(1 for r in rows if r['amount'] != 500)", "count(amount) - 1"),
    ],
)
def test_sample_includes_rows_on_which_script_and_query_differ(python, sql):
    model = FakeTableModel(python, f"SELECT {sql} FROM data")
    result = ask("How many with amount 500, or land Z?", model, ROWS, max_calls=2)
    first, second = (candidate.value for candidate in result.candidates)
    assert (result.status, abs(first - second)) == ("unsure", 1)


def test_sample_includes_joined_rows(monkeypatch):
    monkeypatch.setattr(payload, "MAX_ROWS", 9000)
    clients = [{"client": n, "tier": "AB"[n % 2] * 4} for n in range(10_000)]
    model = FakeTableModel(
        "tier = {c['client']: c['tier'] for c in clients}\n"
        "    return Counter(tier[o['client']] for o in orders)",
        "SELECT tier, count(*) AS n FROM orders JOIN clients USING (client) GROUP BY 1",
        parameters="orders, clients",
    )
    result = ask("Orders by tier?", model, {"orders": ROWS, "clients": clients})
    assert {"tier": "BBBB", "n": sum(row["client"] % 2 for row in ROWS)} in result.answer


def test_large_table_supports_reuse_replay_and_reload_after_change(tmp_path):
    path = tmp_path / "data.csv"
    polars.DataFrame(ROWS).write_csv(path)
    solver = Solver(model=FakeTableModel("len(rows)", "SELECT count(*) FROM data"))
    assert solver.solve("How many?", data=path, trace=tmp_path / "t.json").answer == ROW_COUNT
    assert replay(tmp_path / "t.json").answer == ROW_COUNT
    stale_tables = solver.load(path)
    polars.DataFrame(ROWS[1:]).write_csv(path)
    result = solver.solve("How many?", data=path)
    assert (result.answer, result.reused) == (ROW_COUNT - 1, True)
    with pytest.raises(UsageError, match="changed"):
        ask(
            "Sum?",
            FakeTableModel(None, "SELECT sum(id), max(day), sum(amount) FROM data"),
            stale_tables,
        )


@pytest.mark.parametrize(
    "body", ["len({tuple(r.values()) for r in rows})", "sum(r['i' + 'd'] >= 0 for r in rows)"]
)
def test_script_receives_columns_that_it_accesses_dynamically(body):
    assert ask("How many?", FakeTableModel(body), ROWS, method="pal-zs").answer == ROW_COUNT


IRREGULAR_CELLS = [
    " 7 ",
    "",
    "NA",
    "tbd",
    "1e3",
    "-0.125",
    "$5",
    " x\xa0",
    "e\u0301",
    "2024-02-29",
    "3/25/24",
]


@pytest.mark.parametrize("seed", range(6))
def test_duckdb_relation_matches_python_reader(tmp_path, seed):
    rng = random.Random(seed)
    lines = [
        [f"n{n}", "ab"[n % 2], f"{n % 90}.5", f"2024-01-{n % 28 + 1:02}"] for n in range(17_000)
    ]
    for _ in range(5):
        lines[rng.randrange(4100, 17_000)][rng.randrange(1, 4)] = rng.choice(IRREGULAR_CELLS)
    path = tmp_path / "t.csv"
    path.write_text("\n".join(map(",".join, [list("abcd"), *lines])), encoding="utf-8")
    tables = load_tables(path, {})
    copied_rows = coerce_answer(evaluate_query('FROM "rows"', tables, 30, datetime.datetime.now()))
    expected_rows = (
        row for batch in tables["t"].iter_batches("abcd") for row in zip(*batch, strict=True)
    )
    assert [tuple(row.values()) for row in copied_rows] == [
        tuple(None if cell == "" else cell for cell in row) for row in expected_rows
    ]


@pytest.mark.parametrize(
    "line", ["", "a,b", ",5", "x,1,2", "x", '"x\ny",3', '"x"y,3', " ,4", "x,5"]
)
@pytest.mark.parametrize("footer", ["", "\n\nSource: us\n"])
def test_tail_scan_matches_full_scan(tmp_path, monkeypatch, line, footer):
    lines = ["a,b", *(f"n{n},{n % 7}" for n in range(20_500))]
    lines[10_000] = line
    path = tmp_path / "t.csv"
    path.write_text("\n".join(lines) + footer)
    tail_chunks = []
    read_last_chunks = tail_scan.read_last_chunks

    def record_last_chunks(*args, **kwargs):
        tail_chunks.extend(read_last_chunks(*args, **kwargs))
        return tail_chunks

    monkeypatch.setattr(tail_scan, "read_last_chunks", record_last_chunks)
    tail_scanned = open_table(path, {})
    monkeypatch.setattr(tail_scan, "read_last_chunks", lambda *args, **kwargs: [])
    fully_scanned = open_table(path, {})
    for name in ("row_range", "skipped_rows", "row_errors", "evidence"):
        assert getattr(tail_scanned, name) == getattr(fully_scanned, name)
    assert bool(tail_chunks) == (line == "x,5")
