"""Generate seeded business tables, and analysts' questions about them with computed targets.

The tables have coded categories, nulls, dates and a foreign key. The embedded model's drafts are
tuned on the first two of `DOMAINS`, and measured on the others with another seed.

Recorded replies are keyed by prompt, so the order of the random draws must not change.
"""

import csv
import json
import random
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

type Row = dict[str, Any]
type QuestionAndTarget = tuple[str, Any]

MONTHS = "January February March April May June July August September October November".split()
FIRST_NAMES = "Ada Bela Chen Dara Emil Fay Gus Hana Ivo Jun Kai Lena".split()
LAST_NAMES = "Abara Bauer Costa Dietz Engel Faro Gill Hoang Ito Joshi".split()


class Domain(NamedTuple):
    """The table names, column names and category values of one business domain.

    The fact table, `table_name`, refers through `party_column` to a table of parties, which has
    `group_column`. `locations` maps a location's name in a question to its value in the table.
    """

    table_name: str
    location_column: str
    locations: dict[str, str]
    category_column: str
    categories: list[str]
    amount_column: str
    quantity_column: str
    date_columns: tuple[str, str]
    flag_column: str
    party_column: str
    group_column: str
    groups: list[str]


DOMAINS = [
    Domain(
        table_name="orders",
        location_column="country",
        locations={
            "the United States": "USA",
            "South Korea": "Korea, South",
            "the United Kingdom": "UK",
            "France": "France",
        },
        category_column="channel",
        categories=["web", "phone", "store"],
        amount_column="amount",
        quantity_column="quantity",
        date_columns=("ordered", "delivered"),
        flag_column="returned",
        party_column="customer",
        group_column="segment",
        groups=["Retail", "Trade", "Public"],
    ),
    Domain(
        table_name="claims",
        location_column="state",
        locations={"Texas": "TX", "New York": "NY", "Ohio": "OH", "California": "CA"},
        category_column="cause",
        categories=["Fire", "Flood", "Theft", "Storm"],
        amount_column="payout",
        quantity_column="items",
        date_columns=("filed", "settled"),
        flag_column="disputed",
        party_column="agent",
        group_column="grade",
        groups=["Junior", "Senior"],
    ),
    Domain(
        table_name="repairs",
        location_column="city",
        locations={
            "Los Angeles": "LA",
            "New York City": "NYC",
            "Saint Louis": "St. Louis",
            "Reno": "Reno",
        },
        category_column="device",
        categories=["laptop", "tablet", "printer"],
        amount_column="cost",
        quantity_column="hours",
        date_columns=("opened", "closed"),
        flag_column="urgent",
        party_column="technician",
        group_column="shift",
        groups=["Early", "Late", "Weekend"],
    ),
    Domain(
        table_name="bookings",
        location_column="destination",
        locations={"Germany": "DE", "Spain": "ES", "Italy": "IT", "Portugal": "PT", "Greece": "GR"},
        category_column="board",
        categories=["B&B", "Half board", "Room only"],
        amount_column="price",
        quantity_column="guests",
        date_columns=("booked", "paid"),
        flag_column="insured",
        party_column="agency",
        group_column="tier",
        groups=["Gold", "Silver", "Bronze"],
    ),
    Domain(
        table_name="donations",
        location_column="region",
        locations={
            "the north east": "North-East",
            "the south west": "South-West",
            "Wales": "WALES",
        },
        category_column="campaign",
        categories=["Winter", "Schools", "Water", "Gala"],
        amount_column="value",
        quantity_column="reminders",
        date_columns=("pledged", "received"),
        flag_column="recurring",
        party_column="donor",
        group_column="type",
        groups=["Company", "Private", "Trust"],
    ),
]
# No prompt or validation rule has been changed because of a result on these.
HOLDOUT_DOMAINS = [
    Domain(
        table_name="shipments",
        location_column="origin",
        locations={"Japan": "JP", "Brazil": "BR", "India": "IN", "Canada": "CA"},
        category_column="mode",
        categories=["air", "rail", "sea"],
        amount_column="freight",
        quantity_column="pallets",
        date_columns=("dispatched", "unloaded"),
        flag_column="damaged",
        party_column="carrier",
        group_column="class",
        groups=["National", "Regional"],
    ),
    Domain(
        table_name="invoices",
        location_column="office",
        locations={"San Francisco": "SF", "Washington": "Washington, D.C.", "Boston": "Boston"},
        category_column="service",
        categories=["Audit", "Payroll", "Tax advice"],
        amount_column="fee",
        quantity_column="lines",
        date_columns=("issued", "settled"),
        flag_column="discounted",
        party_column="client",
        group_column="sector",
        groups=["Energy", "Health", "Media"],
    ),
]


def generate_tables(domain: Domain, rng: random.Random) -> tuple[list[Row], list[Row]]:
    """Return the rows of the fact table and of the party table."""
    names = rng.sample([f"{first} {last}" for first in FIRST_NAMES for last in LAST_NAMES], 40)
    parties = [
        {"id": party_id, "name": name, "group": rng.choice(domain.groups)}
        for party_id, name in enumerate(names, 101)
    ]
    facts = []
    for row_id in range(1, rng.randint(400, 700)):
        start = date(2023, 1, 1) + timedelta(rng.randrange(730))
        facts.append(
            {
                "id": row_id,
                "party": rng.choice(parties[: -rng.randint(3, 30)]),
                "location": rng.choice(list(domain.locations.values())),
                "category": rng.choice(domain.categories),
                "amount": Decimal(rng.randint(500, 99_999)) / 100 if row_id % 37 else None,
                "quantity": rng.randint(1, 12),
                "start": start,
                "end": start + timedelta(rng.randint(1, 30)) if row_id % 19 else None,
                "flag": rng.choice("YNN"),
            }
        )
    return facts, parties


def generate_single_table_questions(
    domain: Domain, rows: list[Row], rng: random.Random
) -> Iterator[QuestionAndTarget]:
    (location, location_code), (other_location, other_code) = rng.sample(
        list(domain.locations.items()), 2
    )
    category = rng.choice(domain.categories)
    year = rng.choice([2023, 2024])
    min_quantity = rng.randint(4, 10)
    month = rng.randint(1, 11)
    amount_threshold = 50 * rng.randint(4, 18)
    day_threshold = rng.randint(7, 21)

    # The nouns and participles that the questions use
    records = domain.table_name
    amount = domain.amount_column
    flagged = domain.flag_column
    started, ended = domain.date_columns

    location_rows = filter_rows(rows, "location", location_code)
    other_location_rows = filter_rows(rows, "location", other_code)
    category_rows = filter_rows(rows, "category", category)
    year_rows = [row for row in rows if row["start"].year == year]
    durations = [(row["end"] - row["start"]).days for row in rows if row["end"]]

    yield f"What is the total {amount} for {location}?", sum_amounts(location_rows)
    yield f"How many {records} in {location} were {flagged}?", count_flagged(location_rows)
    question = f"What is the average {amount} of {category} {records}, to 2 decimal places?"
    yield question, round_half_up(compute_mean_amount(category_rows), 2)
    totals = aggregate_by(rows, "category", sum_amounts)
    question = f"Which {domain.category_column} has the highest total {amount}?"
    yield question, max(totals, key=totals.get)
    question = f"Show the total {amount} by {domain.location_column}."
    yield question, aggregate_by(rows, "location", sum_amounts)
    question = f"How many {records} of each {domain.category_column} were {started} in {year}?"
    yield question, aggregate_by(year_rows, "category", len)
    question = f"How many {records} were {started} in {MONTHS[month - 1]} {year}?"
    yield question, sum(row["start"].month == month for row in year_rows)
    yield f"How many {records} have no {amount}?", len(rows) - len(list_amounts(rows))
    question = f"What percentage of {records} were {flagged}? Round to one decimal."
    yield question, round_half_up(Decimal(100 * count_flagged(rows)) / len(rows), 1)
    question = f"How many {records} took more than {day_threshold} days from {started} to {ended}?"
    yield question, sum(duration > day_threshold for duration in durations)
    question = f"How many {records} outside {location} have a {amount} above {amount_threshold}?"
    outside_amounts = list_amounts([row for row in rows if row["location"] != location_code])
    yield question, sum(value > amount_threshold for value in outside_amounts)
    question = f"What is the largest {amount} among {category} {records}?"
    yield question, max(list_amounts(category_rows))
    question = f"What is the median {amount} in {other_location}?"
    yield question, median(list_amounts(other_location_rows))
    question = f"What is the total {amount} of {location} minus that of {other_location}?"
    yield question, sum_amounts(location_rows) - sum_amounts(other_location_rows)
    question = (
        f"What is the total {amount} of {records} with at least "
        f"{min_quantity} {domain.quantity_column}?"
    )
    yield question, sum_amounts([row for row in rows if row["quantity"] >= min_quantity])
    yield f"How many {records} have not been {ended} yet?", len(rows) - len(durations)
    question = f"What was the total {amount} of {records} {started} in the first quarter of {year}?"
    yield question, sum_amounts([row for row in year_rows if row["start"].month <= 3])
    question = f"When was the most recent {category} one {started}?"
    yield question, max(row["start"] for row in category_rows)
    means = aggregate_by(year_rows, "location", compute_mean_amount)
    question = f"Which {domain.location_column} had the lowest average {amount} in {year}?"
    yield question, min(means, key=means.get)
    question = f"On average, how many days pass between {started} and {ended}? Give one decimal."
    yield question, round_half_up(Decimal(sum(durations)) / len(durations), 1)


def generate_join_questions(
    domain: Domain, facts: list[Row], party_rows: list[Row], rng: random.Random
) -> Iterator[QuestionAndTarget]:
    rows = [row | {"name": row["party"]["name"], "group": row["party"]["group"]} for row in facts]
    totals = aggregate_by(rows, "name", sum_amounts)
    group = rng.choice(domain.groups)
    location, location_code = rng.choice(list(domain.locations.items()))
    name = rng.choice(sorted(totals))
    group_rows = filter_rows(rows, "group", group)

    # The nouns that the questions use
    records = domain.table_name
    amount = domain.amount_column
    party = domain.party_column
    parties = pluralize(party)

    question = f"What is the total {amount} for {parties} of the {group} {domain.group_column}?"
    yield question, sum_amounts(group_rows)
    question = f"What is the name of the {party} with the highest total {amount}?"
    yield question, max(totals, key=totals.get)
    question = f"How many {records} does each {party} {domain.group_column} have?"
    yield question, aggregate_by(rows, "group", len)
    yield f"How many {parties} have no {records}?", len(party_rows) - len(totals)
    yield f"What is the total {amount} for {name}?", totals[name]
    yield f"Name the top 3 {parties} by total {amount}.", sorted(totals, key=totals.get)[:-4:-1]
    question = f"How many different {parties} have {records} in {location}?"
    yield question, len({row["name"] for row in filter_rows(rows, "location", location_code)})
    question = f"How many {domain.flag_column} {records} do {group} {parties} have?"
    yield question, count_flagged(group_rows)


def write_dataset(
    output_directory: Path, domains: list[Domain], seed: int, questions_per_domain: int
) -> Path:
    """Write an evaluation dataset and its tables to `output_directory`, and return its path."""
    rng = random.Random(seed)
    output_directory.mkdir(parents=True, exist_ok=True)
    problems = []
    for domain in domains:
        facts, parties = generate_tables(domain, rng)
        fact_file = f"{domain.table_name}.csv"
        party_file = f"{pluralize(domain.party_column)}.csv"
        _write_fact_table(output_directory / fact_file, domain, facts)
        party_header = ["Id", "Name", domain.group_column.title()]
        _write_csv(output_directory / party_file, [party_header, *map(dict.values, parties)])
        candidates = [
            {"input": question, "target": target, "data": [fact_file]}
            for question, target in generate_single_table_questions(domain, facts, rng)
        ]
        candidates += [
            {"input": question, "target": target, "data": [fact_file, party_file]}
            for question, target in generate_join_questions(domain, facts, parties, rng)
        ]
        indexes = sorted(rng.sample(range(len(candidates)), questions_per_domain))
        problems += [candidates[index] for index in indexes]
    path = output_directory / "analysts.jsonl"
    lines = [json.dumps(problem, default=str) for problem in problems]
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


def list_amounts(rows: list[Row]) -> list[Decimal]:
    """Return the non-null amounts of `rows`."""
    return [row["amount"] for row in rows if row["amount"] is not None]


def sum_amounts(rows: list[Row]) -> Decimal:
    return sum(list_amounts(rows), Decimal(0))


def compute_mean_amount(rows: list[Row]) -> Decimal:
    return sum_amounts(rows) / len(list_amounts(rows))


def count_flagged(rows: list[Row]) -> int:
    return sum(row["flag"] == "Y" for row in rows)


def filter_rows(rows: list[Row], key: str, value: str) -> list[Row]:
    return [row for row in rows if row[key] == value]


def aggregate_by(
    rows: list[Row], key: str, aggregate: Callable[[list[Row]], Any]
) -> dict[str, Any]:
    """Group `rows` by `key`, and return the result of `aggregate` for each group."""
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    return {value: aggregate(group_rows) for value, group_rows in groups.items()}


def round_half_up(number: Decimal, decimal_count: int) -> Decimal:
    return number.quantize(Decimal(10) ** -decimal_count, ROUND_HALF_UP)


def pluralize(noun: str) -> str:
    return f"{noun[:-1]}ies" if noun.endswith("y") else f"{noun}s"


def _write_fact_table(path: Path, domain: Domain, facts: list[Row]) -> None:
    column_names = [
        "id",
        f"{domain.party_column} id",
        domain.location_column,
        domain.category_column,
        domain.amount_column,
        domain.quantity_column,
        *domain.date_columns,
        domain.flag_column,
    ]
    header = [name.capitalize() for name in column_names]
    rows = [(fact | {"party": fact["party"]["id"]}).values() for fact in facts]
    _write_csv(path, [header, *rows])


def _write_csv(path: Path, rows: list[Any]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
