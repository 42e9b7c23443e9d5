"""Generate seeded everyday questions, with computed targets, in categories that the paper omits.

The embedded model's drafts are tuned on one seed, and measured on another. Recorded replies are
keyed by prompt, so the order of the random draws must not change.
"""

import math
import statistics
from collections.abc import Iterator
from datetime import date, timedelta
from fractions import Fraction
from itertools import pairwise
from random import Random
from typing import Any, NamedTuple

type QuestionAndTarget = tuple[str, Any]

NAMES = "Aiko Bruno Carla Dev Elif Femi Greta Hugo Ines Jonas".split()


class Employee(NamedTuple):
    name: str
    age: int
    sales: int


def generate_date_questions(rng: Random) -> Iterator[QuestionAndTarget]:
    start = date(rng.randint(1995, 2030), rng.randint(1, 12), rng.randint(1, 28))
    day_count = rng.randint(20, 400)
    end = start + timedelta(day_count)
    start_text = f"{start:%B} {start.day}, {start.year}"
    question = f"An invoice dated {start_text} is due {day_count} days later. When is it due?"
    yield question, end.isoformat()
    yield f"How many nights is a stay from {start} to {end}?", day_count
    yield f"What day of the week was {start.day} {start:%B} {start.year}?", f"{start:%A}"
    days = [start + timedelta(offset) for offset in range(day_count + 1)]
    question = f"How many Mondays are there from {start} to {end}, both days included?"
    yield question, sum(day.weekday() == 0 for day in days)
    birth_date = date(start.year - rng.randint(18, 60), rng.randint(1, 12), rng.randint(1, 28))
    age = start.year - birth_date.year
    if (start.month, start.day) < (birth_date.month, birth_date.day):
        age -= 1
    yield f"Someone was born on {birth_date}. How old were they on {start}, in whole years?", age
    hour = rng.randint(6, 9)
    start_minute = rng.randint(10, 55)
    end_minute = rng.randint(10, 55)
    break_minutes = rng.randint(20, 50)
    question = (
        f"A shift starts at {hour}:{start_minute} and ends at {hour + 8}:{end_minute}, with a "
        f"break of {break_minutes} minutes. How many minutes are worked?"
    )
    yield question, 480 + end_minute - start_minute - break_minutes


def generate_unit_questions(rng: Random) -> Iterator[QuestionAndTarget]:
    # These operands have a different meaning in each question.
    a = rng.randint(3, 9)
    b = rng.randint(2, 11)
    c = rng.randint(12, 90)
    yield f"A shelf is {a} feet {b} inches long. How many centimetres is that?", (12 * a + b) * 2.54
    yield f"A tap drips {c} ml a minute. How many litres is that in {a} days?", c * 1.44 * a
    yield f"Convert {5 * c} degrees Celsius to Fahrenheit.", 9 * c + 32
    yield f"A train covers {c} km in {5 * a} minutes. What is its speed in km/h?", c * 12 / a
    question = f"A floor is {a} m by {b} m. How many square tiles of 25 cm a side cover it?"
    yield question, 16 * a * b


def generate_money_questions(rng: Random) -> Iterator[QuestionAndTarget]:
    price = Fraction(rng.randint(300, 9000), 100)
    count = rng.randint(3, 14)
    rate = rng.randint(5, 24)
    amount = 100 * rng.randint(20, 90)
    order_number = rng.randint(100, 999)
    question = (
        f"Order {order_number} is {count} lamps at ${float(price):.2f} each, plus {rate}% tax. "
        "Total?"
    )
    yield question, float(price * count * (100 + rate) / 100)
    sale_price = amount * (100 - rate) // 100
    yield f"After a {rate}% discount a sofa costs ${sale_price}. What was it before?", amount
    question = (
        f"${amount} earns {count}% a year, compounded yearly. How much interest after 3 years?"
    )
    yield question, amount * (1 + count / 100) ** 3 - amount
    hours = rng.randint(30, 55)
    question = f"Pay is ${rate} an hour, and double that past 38 hours. What do {hours} hours pay?"
    yield question, rate * (hours + max(0, hours - 38))
    new_amount = amount * (100 + rate) // 100
    yield f"Sales rose from {amount} to {new_amount}. By what percent did they rise?", rate
    question = (
        f"Tax is 0% on the first $1,000, 10% on the next $2,000 and {rate + 10}% on the rest. "
        f"What is the tax on ${amount + 1500:,}?"
    )
    yield question, 200 + (amount - 1500) * (rate + 10) / 100


def generate_list_questions(rng: Random) -> Iterator[QuestionAndTarget]:
    values = [rng.randint(1, 99) for _ in range(rng.randint(8, 14))]
    threshold = rng.randint(30, 60)
    yield f"What is the median of {values}?", statistics.median(values)
    question = f"Add up the odd numbers above {threshold} in {values}."
    yield question, sum(value for value in values if value % 2 and value > threshold)
    yield f"What is the second largest different value in {values}?", sorted(set(values))[-2]
    question = f"Daily readings were {values}. What was the largest rise from one day to the next?"
    yield question, max(current - previous for previous, current in pairwise(values))
    scores = values[:6]
    scores_text = ", ".join(map(str, scores))
    question = f"Six judges gave {scores_text}. Drop the highest and lowest, and average the rest."
    yield question, sum(sorted(scores)[1:-1]) / 4


def generate_table_questions(rng: Random) -> Iterator[QuestionAndTarget]:
    first_index = rng.randint(0, 4)
    staff = [
        Employee(name, age=rng.randint(20, 64), sales=10 * rng.randint(10, 90) + index)
        for index, name in enumerate(NAMES[first_index : first_index + 5])
    ]
    table = "Our staff:\nname, age, sales\n"
    table += "".join(f"{name}, {age}, {sales}\n" for name, age, sales in staff)
    age_threshold = rng.randint(30, 45)
    by_sales = sorted(staff, key=lambda employee: employee.sales)
    yield f"{table}Who has the second lowest sales?", by_sales[1].name
    question = f"{table}What are the total sales of those older than {age_threshold}?"
    yield question, sum(employee.sales for employee in staff if employee.age > age_threshold)
    question = f"{table}Then Zoe joins, aged 29 with sales of 500. What is the average age now?"
    yield question, (sum(employee.age for employee in staff) + 29) / 6
    leaver = staff[1]
    remaining = [employee for employee in staff if employee is not leaver]
    question = f"{table}{leaver.name} leaves. How many of the rest are under 50 and sold over 300?"
    yield question, sum(employee.age < 50 and employee.sales > 300 for employee in remaining)
    question = f"{table}How much more did the best seller sell than the last one listed?"
    yield question, by_sales[-1].sales - staff[-1].sales


def generate_distractor_questions(rng: Random) -> Iterator[QuestionAndTarget]:
    # These operands have a different meaning in each question.
    a = rng.randint(30, 90)
    b = rng.randint(4, 12)
    c = rng.randint(13, 25)
    name = NAMES[rng.randint(0, 9)]
    question = (
        f"{name} is {c} and picks {a} figs, {b} of which are a bit small. "
        f"A friend picks {c + b}. How many figs have they?"
    )
    yield question, a + c + b
    question = (
        f"Bus {c} has {a} riders. {b} get off and some get on, making {a + c}. How many got on?"
    )
    yield question, c + b
    question = (
        f"{a} guests need tables that seat {b}. The hall has {c} windows. "
        "How many tables are needed?"
    )
    yield question, math.ceil(a / b)
    question = (
        f"{name} baked {a} buns and {c} pies, then sold {b} buns and {b - 2} pies. "
        "How many more buns than pies were sold?"
    )
    yield question, 2
    daily_output = rng.randint(1_000_000, 9_000_000)
    question = (
        f"A plant makes {daily_output} bolts a day and scraps {a} of them daily. "
        f"How many good bolts does it make in {b} weeks?"
    )
    yield question, (daily_output - a) * 7 * b


def generate_counting_questions(rng: Random) -> Iterator[QuestionAndTarget]:
    # These operands have a different meaning in each question.
    a = rng.randint(3, 6)
    b = rng.randint(7, 13)
    upper_bound = rng.randint(200, 900)
    question = f"How many numbers from 1 to {upper_bound} are divisible by {a} but not by {b}?"
    yield question, sum(number % a == 0 and number % b != 0 for number in range(1, upper_bound + 1))
    yield f"In how many ways can {a} of {b + 5} people be chosen for a team?", math.comb(b + 5, a)
    question = f"What is the sum of the digits of {a} to the power of {3 * b}?"
    yield question, sum(map(int, str(a ** (3 * b))))
    question = (
        f"Two lights flash every {4 * a} and {2 * b} seconds. "
        "After how many seconds do they next flash together?"
    )
    yield question, math.lcm(4 * a, 2 * b)


GENERATORS = {
    "dates": generate_date_questions,
    "units": generate_unit_questions,
    "money": generate_money_questions,
    "lists": generate_list_questions,
    "tables": generate_table_questions,
    "distractors": generate_distractor_questions,
    "counting": generate_counting_questions,
}


def generate_everyday_questions(seed: int) -> list[dict[str, Any]]:
    """Return 36 dataset rows, one for each question template."""
    rng = Random(seed)
    return [
        {"input": question, "target": target, "set": category}
        for category, generate_questions in GENERATORS.items()
        for question, target in generate_questions(rng)
    ]
