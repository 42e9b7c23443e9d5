"""The data detectors find ordinary defects at any size, and rarely report clean data."""

import random
from datetime import date, timedelta

import polars
import pytest

from tests.support.review_model import FakeReviewModel, list_candidate_values, list_resolutions
from tests.support.table_files import expand_lines, write_file
from titan_solver.datasources.loading import load_tables
from titan_solver.settings import Settings
from titan_solver.validation.anomalies.detectors import detect_all_anomalies

DISTRIBUTIONS = {
    "normal": lambda rng: round(rng.gauss(170, 12), 1),
    "centered": lambda rng: round(rng.gauss(8, 5), 2),
    "lognormal": lambda rng: round(rng.lognormvariate(4, 0.9), 2),
    "uniform": lambda rng: round(rng.uniform(0, 500), 2),
    "count": lambda rng: rng.binomialvariate(40, 0.06),
}
CITIES = {"Lyon": "France", "Paris": "France", "Köln": "Deutschland", "大阪": "日本"}


def detect_anomalies(source):
    return detect_all_anomalies(load_tables(source, Settings().file_options))


def detect_rule_ids(source):
    return [rule_id for rule_id, _ in detect_anomalies(source)]


def generate_orders():
    rng = random.Random(5)
    rows = []
    for index in range(300):
        city = rng.choice(list(CITIES))
        quantity = rng.randint(2, 9)
        price = rng.randint(80, 240) / 4
        rows.append(
            {
                "order_id": 1000 + index,
                "Stadt": city,
                "país": CITIES[city],
                "région": rng.choice(["southwest", "northeast", "Île-de-France"]),
                "数量": quantity,
                "Preis": price,
                "сумма": quantity * price,
                "Gewicht": round(rng.gauss(14, 2), 1),
                "fecha": date(2024, 1, 1) + timedelta(index),
                "entrega": date(2024, 1, 1) + timedelta(index + rng.randint(1, 6)),
            }
        )
    return rows


def set_cells(column_name, *values):
    def inject_defect(rows):
        for row, value in zip(rows[140::7], values, strict=False):
            row[column_name] = value

    return inject_defect


def solve_without_review(script, query, data, parameters="rows"):
    model = FakeReviewModel(script, query, parameters=parameters)
    return model.solve("Wie lautet das Ergebnis?", data, profile="compact", reuse=False)


@pytest.fixture(params=["csv", "frame"])
def build_source(request, tmp_path):
    """Return a function that converts rows to a CSV file or to a data frame."""

    def convert_rows(rows):
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        for name, values in columns.items():
            if any(isinstance(value, str) for value in values):
                columns[name] = list(map(str, values))
        frame = polars.DataFrame(columns, strict=False)
        return frame if request.param == "frame" else write_file(tmp_path, frame.write_csv())

    return convert_rows


@pytest.mark.parametrize(
    ("rule_id", "inject_defect", "expected_text"),
    [
        ("data.sentinel", set_cells("Gewicht", -1, -1, -1), "-1 in 3 rows"),
        ("data.sentinel", set_cells("Gewicht", -999), "-999 in 1 row"),
        ("data.sentinel", set_cells("Gewicht", 9999, 9999), "9999 in 2 rows"),
        ("data.sentinel", set_cells("Gewicht", 0, 0, 0, 0), "0 in 4 rows"),
        ("data.outlier", set_cells("Gewicht", 142), "142 in 1 row"),
        ("data.outlier", set_cells("Gewicht", 0.014), "0.014 in 1 row"),
        ("data.outlier", set_cells("fecha", date(1900, 1, 1)), "1900-01-01"),
        ("data.outlier", set_cells("entrega", date(2204, 5, 23)), "2204-05-23"),
        ("data.wrong-sign", set_cells("Gewicht", -13.5, -15.1), "2 rows"),
        ("data.mixed-scale", set_cells("Gewicht", *range(12_000, 16_000, 200)), "20 rows"),
        ("data.unparsed", set_cells("Gewicht", "12 kg"), "12 kg"),
        ("data.unparsed", set_cells("Gewicht", "ca. 15", "十四"), "ca. 15"),
        ("data.unparsed", set_cells("fecha", "Mai 2024"), "Mai 2024"),
        ("data.spelling", set_cells("région", "SW", "SW"), "'SW'"),
        ("data.spelling", set_cells("région", "Southwest"), "'Southwest'"),
        ("data.spelling", set_cells("région", "south-west"), "'south-west'"),
        ("data.spelling", set_cells("région", "nortaest", "norhteast"), "'norhteast'"),
        ("data.spelling", set_cells("région", "Ile de France"), "'Ile de France'"),
        ("data.duplicate-row", lambda rows: rows.extend(rows[10:13]), "3 rows"),
        ("data.duplicate-id", set_cells("order_id", 1003), "1003"),
        ("data.contradiction", set_cells("сумма", 199.5), "199.5"),
        ("data.contradiction", set_cells("сумма", None), "missing"),
        ("data.contradiction", lambda rows: rows[9].update(Stadt="Lyon", país="日本"), "Lyon"),
        ("data.contradiction", set_cells("entrega", date(2024, 2, 1)), "entrega"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_defect_in_300_rows_is_detected(rule_id, inject_defect, expected_text, build_source):
    rows = generate_orders()
    inject_defect(rows)
    anomalies = detect_anomalies(build_source(rows))
    assert {detected_id for detected_id, _ in anomalies} == {rule_id}
    assert any(expected_text in anomaly.message for _, anomaly in anomalies)


def test_clean_300_rows_have_no_anomaly(build_source):
    assert detect_rule_ids(build_source(generate_orders())) == []


@pytest.mark.parametrize(
    ("rule_id", "values"),
    [
        ("data.sentinel", [34, 51, -1, 28, 45, 39]),
        ("data.sentinel", [34, 999, 51, 28, 999, 39]),
        ("data.sentinel", [3.5, -99, -2.0, 7.5, 1.0, 4.5]),
        ("data.outlier", [1200, 1350, 980, 1100, 125_000, 1275]),
        ("data.outlier", [172, 168, 1.81, 175, 190, 164]),
        ("data.wrong-sign", [34, 51, -42, 28, 45, 39]),
        ("data.unparsed", ["12", "15", "11 kg", "14", "13", "16"]),
        ("data.unparsed", ["120", "150", "1.1万", "140", "130", "160"]),
        ("data.spelling", ["München", "Berlin", "München", "Munchen", "Berlin", "München"]),
        ("data.spelling", ["Москва", "москва", "Казань", "Москва", "Казань", "Москва"]),
        ("data.spelling", ["USA", "U.S.A.", "Peru", "USA", "Peru", "Chile"]),
        ("data.spelling", ["ＡＢＣ商事", "ABC商事", "山田", "ABC商事", "山田", "山田"]),
    ],
    ids=str,
)
def test_defect_in_6_rows_is_detected(rule_id, values, build_source):
    rows = [{"名前": name, "値": value} for name, value in zip("甲乙丙丁戊己", values, strict=True)]
    assert detect_rule_ids(build_source(rows)) == [rule_id]


@pytest.mark.parametrize(
    "values",
    [
        [-3, 4, -1, 0, 7, 2],
        [-1, 0, 1, 1, 0, -1],
        [0, 0, 1, 0, 2, 5],
        [19, 29, 49, 99, 99, 59],
        [2, 9, 40, 150, 700, 2600],
        [1998, 2004, 2011, 2019, 2020, 2024],
        [7, 7, 7, 7, 7, 7],
        [None, None, 5, None, None, None],
        ["Iran", "Iran", "Iran", "Iraq", "Iran", "Iran"],
        ["Austria", "Austria", "Austria", "Australia", "Austria", "Austria"],
        ["male", "male", "male", "female", "male", "male"],
        ["A+", "A", "A-", "A", "B+", "B"],
        ["C", "C++", "C#", "C", "C", "C++"],
        ["Room 101", "Room 101", "Room 101", "Room 102", "Room 101", "Room 101"],
        ["S", "M", "L", "XL", "M", "M"],
        ["北京", "北京", "北京", "南京", "北京", "东京"],
        ["ガス", "ガス", "ガス", "カス", "バス", "パス"],
        ["कम", "काम", "काम", "काम", "नाम", "नीम"],
    ],
    ids=str,
)
def test_plausible_6_rows_have_no_anomaly(values):
    assert detect_rule_ids(polars.DataFrame({"name": list("uvwxyz"), "value": values})) == []


def test_negative_amounts_with_a_distinct_status_are_no_anomaly():
    rows = [{"Art": "Kauf", "Betrag": 20 + index} for index in range(60)]
    rows += [{"Art": "Erstattung", "Betrag": -amount} for amount in (35, 52)]
    assert detect_rule_ids(rows) == []


def test_rows_that_repeat_by_chance_are_no_anomaly():
    rng = random.Random(1)
    rows = [{"sexe": rng.choice("FH"), "note": rng.randint(1, 5)} for _ in range(300)]
    assert detect_rule_ids(rows) == []


@pytest.mark.parametrize(
    ("script", "query", "expected"),
    [
        ("len(rows)", "SELECT count(*) FROM rows", 6),
        ("min(r['Lohn'] for r in rows)", "SELECT min(Lohn) FROM rows", 30),
        ("median(r['Lohn'] for r in rows)", "SELECT median(Lohn) FROM rows", 34),
        (
            "sum(r['Lohn'] for r in rows if r['Ort'] == 'Ulm')",
            "SELECT sum(Lohn) FROM rows WHERE Ort = 'Ulm'",
            64,
        ),
    ],
    ids=["count", "minimum", "median", "other rows"],
)
def test_anomaly_that_leaves_the_answer_unchanged_is_no_finding(script, query, expected, tmp_path):
    lines = "Name,Ort,Lohn / a,Ulm,30 / b,Ulm,34 / c,Kiel,34 / d,KIEL,32 / e,Kiel,39 / f,Kiel,41000"
    path = write_file(tmp_path, expand_lines(lines))
    assert sorted(detect_rule_ids(path)) == ["data.outlier", "data.spelling"]
    result = solve_without_review(script, query, path)
    assert (result.status, result.answer, result.findings) == ("confirmed", expected, [])


def test_two_defects_give_one_question_and_a_candidate_with_both_corrections():
    cities = ["Kiel", "Kiel", "KIEL", "Kiel", "Ulm", "Ulm"]
    frame = polars.DataFrame({"Ort": cities, "Lohn": [30, -1, 34, 38, 33, 36]})
    result = solve_without_review(
        "mean(r['Lohn'] for r in rows if r['Ort'] == 'Kiel')",
        "SELECT avg(Lohn) FROM rows WHERE Ort = 'Kiel'",
        frame,
    )
    assert (result.status, len(result.needs)) == ("unsure", 1)
    assert list_candidate_values(result)[:2] == pytest.approx([34, 67 / 3])


@pytest.mark.parametrize(
    ("codes", "extra_product", "expected_rule_id", "expected_values"),
    [
        (["ab", "cd", "ef", "ab", "cd", "AB"], [], "data.spelling", [22, 20]),
        (["ab", "cd", "ef", "ab", "cd", "zz"], [], "join.unmatched-key", [20]),
        (["ab", "cd", "ef", "ab", "cd", "ef"], [("ab", 3)], "data.duplicate-id", [26, 32]),
    ],
    ids=["spelling", "unmatched", "repeated"],
)
def test_join_that_loses_or_multiplies_rows_is_detected(
    codes, extra_product, expected_rule_id, expected_values
):
    products = [("ab", 2), ("cd", 5), ("ef", 6), ("gh", 4), *extra_product]
    data = {
        "ventas": [{"n": index, "clave": code} for index, code in enumerate(codes)],
        "productos": [{"clave": code, "precio": price} for code, price in products],
    }
    result = solve_without_review(
        "sum(p['precio'] for v in ventas for p in productos if p['clave'] == v['clave'])",
        "SELECT sum(precio) FROM ventas v JOIN productos p ON v.clave = p.clave",
        data,
        parameters="ventas, productos",
    )
    assert (result.status, list_candidate_values(result)) == ("unsure", expected_values)
    assert (expected_rule_id, "open") in list_resolutions(result)


@pytest.mark.parametrize("row_count", [6, 30, 300])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_clean_columns_rarely_have_an_anomaly(distribution, row_count):
    rng = random.Random(row_count)
    generate = DISTRIBUTIONS[distribution]
    columns = {f"x{index}": [generate(rng) for _ in range(row_count)] for index in range(34)}
    messages = [anomaly.message for _, anomaly in detect_anomalies(polars.DataFrame(columns))]
    # In 30 rows, one value far out in the negative tail looks exactly like a wrong sign.
    max_count = 2 if (distribution, row_count) == ("centered", 30) else 1  # 1 is 3% of the columns.
    assert len(messages) <= max_count, messages


@pytest.mark.parametrize("row_count", [30, 300])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_injected_defect_is_detected(distribution, row_count):
    rng = random.Random(row_count)
    columns = {}
    for index in range(12):
        values = [DISTRIBUTIONS[distribution](rng) for _ in range(row_count)]
        values[rng.randrange(row_count)] = [-999, 100 * max(values), 999_999][index % 3]
        columns[f"x{index}"] = [float(value) for value in values]
    anomalies = detect_anomalies(polars.DataFrame(columns))
    assert {anomaly.edit.column for _, anomaly in anomalies} == set(columns)


@pytest.mark.parametrize("row_count", [50_000, 50_001])
@pytest.mark.parametrize(
    ("rule_id", "last_line", "expected_differences"),
    [
        ("data.sentinel", "x,Nord,-999", [0, -999]),
        ("data.unparsed", "x,Nord,45 kg", [45, 0]),
        ("data.spelling", "x,NORD,45", [45, 0]),
        ("data.duplicate-row", "k0,Nord,20", [0, 20]),
    ],
)
def test_finding_and_values_are_the_same_at_the_large_table_threshold(
    rule_id, last_line, expected_differences, row_count, tmp_path
):
    weights = [20 + index % 61 for index in range(40_000)]
    lines = [f"k{index},Nord,{weight}" for index, weight in enumerate(weights)]
    lines += [f"k{index},Süd,50" for index in range(len(weights), row_count - 1)]
    path = write_file(tmp_path, "\n".join(["id,Zone,Gewicht", *lines, last_line]))
    result = solve_without_review(
        "sum(r['Gewicht'] or 0 for r in rows if r['Zone'] == 'Nord')",
        "SELECT sum(Gewicht) FROM rows WHERE Zone = 'Nord'",
        path,
    )
    assert (result.status, list_resolutions(result)) == ("unsure", [(rule_id, "open")])
    differences = [value - sum(weights) for value in list_candidate_values(result)]
    assert differences == expected_differences


@pytest.mark.parametrize(
    ("compute", "formula"),
    [
        (lambda row: round(100 * row["a"] / row["b"], 2), "a / b * 100"),
        (lambda row: round(row["a"] * row["b"] / 100, 2), "a * b * 0.01"),
        (lambda row: round(row["a"] + row["b"] + row["c"], 2), "a + b + c"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_missing_cell_that_a_formula_determines_is_filled(compute, formula):
    rng = random.Random(2)
    rows = [{name: round(rng.uniform(20, 90), 2) for name in "abc"} for _ in range(60)]
    for row in rows:
        row["d"] = compute(row)
    assert detect_rule_ids(rows) == []
    expected = rows[7].pop("d")
    [(_, anomaly)] = detect_anomalies(rows)
    assert f"d equals {formula}, except in 1 row" in anomaly.message
    assert anomaly.edit.cells == ((7, expected),)


def test_row_entered_again_with_another_figure_is_detected():
    rows = [
        {"Tag": date(2024, 1, 1) + timedelta(day), "Kurs": 50 + day % 7, "Ort": "Ulm", "Zahl": day}
        for day in range(80)
    ]
    assert detect_rule_ids(rows) == []
    [(rule_id, anomaly)] = detect_anomalies([*rows, {**rows[9], "Kurs": 55.5}])
    assert rule_id == "data.duplicate-id"
    assert anomaly.message.endswith("1 row with the same cells as an earlier row, except for Kurs")


def test_placeholder_date_needs_a_smaller_gap_than_another_date():
    births = [{"born": date(1950, 3, 2) + timedelta(375 * index)} for index in range(40)]
    assert detect_rule_ids([*births, {"born": date(1900, 1, 1)}]) == ["data.outlier"]
    assert detect_rule_ids([*births, {"born": date(1921, 4, 9)}]) == []
