"""The real tables that defects are injected into, and model-written questions about each."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache

from benchmarks.defect_questions import Join, Question, Row
from benchmarks.problems import QUESTION_DIRECTORY


@dataclass(frozen=True)
class SourceTable:
    """The file at `path` in `questions/`, sampled as the table `name`.

    `units` has a format for each numeric column that has a unit. The other columns determine each
    of `derived_columns`. `excluded` is a (column, value) whose rows have a real defect. With
    `joined_columns`, those columns of `joined_path` form a second table.
    """

    name: str
    path: str
    questions: tuple[Question, ...]
    id_column: str = ""
    units: Mapping[str, str] = field(default_factory=dict)
    derived_columns: tuple[str, ...] = ()
    excluded: tuple[str, str] | None = None
    joined_path: str = ""
    joined_columns: tuple[str, ...] = ()

    def read_rows(self) -> list[Row]:
        """Return the rows, without the columns that have moved to the joined table."""
        moved_columns = self.joined_columns[1:] if self.joined_path == self.path else ()
        return [
            {column: cell for column, cell in row.items() if column not in moved_columns}
            for row in _read_csv(self.path)
            if self.excluded not in row.items()
        ]

    def read_joined_rows(self) -> list[Row]:
        """Return one row for each value of the key, which is the first of `joined_columns`."""
        rows = {
            row[self.joined_columns[0]]: {column: row[column] for column in self.joined_columns}
            for row in _read_csv(self.joined_path)
        }
        return list(rows.values())


@cache
def _read_csv(path: str) -> list[Row]:
    with (QUESTION_DIRECTORY / path).open(newline="", encoding="utf-8-sig") as file:
        return [
            {column or "ID": cell.strip() for column, cell in row.items()}
            for row in csv.DictReader(file)
        ]


_COUNTRIES = Join("countries", "country", "country")
_CUSTOMERS = Join("customers", "sbcustid", "sbtxcustid")
_GDP = "Economy (GDP per Capita)"

# fmt: off
SOURCE_TABLES = (
    SourceTable("insurance", "statistics/tables/insurance.csv", (
        Question("What are the total charges in the northeast?",
                 "sum", "charges", ("region", "northeast")),
        Question("What is the average BMI of the women?", "mean", "bmi", ("sex", "female")),
        Question("How many people live in the southeast?", "count", where=("region", "southeast")),
        Question("Show the average charges by region.", "mean", "charges", group="region"),
        Question("Which region has the highest total charges?",
                 "sum", "charges", group="region", is_top=True),
        Question("Wie hoch ist das Durchschnittsalter der Raucher?",
                 "mean", "age", ("smoker", "yes")),
    ), units={"charges": "{} USD", "age": "{} yrs"}),
    SourceTable("cardholders", "statistics/tables/Credit.csv", (
        Question("What is the total balance of the married cardholders?",
                 "sum", "Balance", ("Married", "Yes")),
        Question("What is the mean credit limit?", "mean", "Limit"),
        Question("How many cardholders have a rating above 400?", "count", "Rating", threshold=400),
        Question("Give the average income for each ethnicity.",
                 "mean", "Income", group="Ethnicity"),
        Question("¿Cuál es el límite de crédito medio de las mujeres?",
                 "mean", "Limit", ("Gender", "Female")),
    ), id_column="ID", units={"Balance": "${}", "Limit": "USD {}"}),
    SourceTable("abalone", "statistics/tables/abalone.csv", (
        Question("What is the average shell weight of the females?",
                 "mean", "Shell weight", ("Sex", "F")),
        Question("What is the total whole weight of all abalone?", "sum", "Whole weight"),
        Question("List the mean number of rings by sex.", "mean", "Rings", group="Sex"),
        Question("雄性鲍鱼的平均长度是多少？", "mean", "Length", ("Sex", "M")),
    ), units={"Shell weight": "{} g", "Whole weight": "{}g", "Length": "{} mm"}),
    SourceTable("passengers", "statistics/tables/titanic.csv", (
        Question("What was the average age of the male passengers?",
                 "mean", "Age", ("Sex", "male")),
        Question("How much did the passengers pay in fares in total?", "sum", "Fare"),
        Question("How many passengers were female?", "count", where=("Sex", "female")),
        Question("What was the average fare by sex?", "mean", "Fare", group="Sex"),
        Question("¿Cuántos pasajeros tenían más de 40 años?", "count", "Age", threshold=40),
    ), id_column="PassengerId", units={"Age": "{} years", "Fare": "£{}"}),
    SourceTable("loans", "statistics/tables/test_Y3wMUE5_7gLdaTN.csv", (
        Question("What is the total loan amount for rural properties?",
                 "sum", "LoanAmount", ("Property_Area", "Rural")),
        Question("What is the average applicant income of graduates?",
                 "mean", "ApplicantIncome", ("Education", "Graduate")),
        Question("How many applications are there per property area?",
                 "count", group="Property_Area"),
        Question("Which property area has the highest average loan amount?",
                 "mean", "LoanAmount", group="Property_Area", is_top=True),
        Question("城市地区（Urban）的平均贷款金额是多少？",
                 "mean", "LoanAmount", ("Property_Area", "Urban")),
    ), id_column="Loan_ID", units={"ApplicantIncome": "{}/month"}),
    SourceTable("hotels", "statistics/tables/hotel_data.csv", (
        Question("How many reviews do the properties in Brooklyn have in total?",
                 "sum", "review_count", ("city_name", "Brooklyn")),
        Question("What is the average star rating in New York City?",
                 "mean", "star_rating", ("city_name", "New York City")),
        Question("How many of the properties are hostels?",
                 "count", where=("hotel_type", "Hostel")),
        Question("Wie viele Unterkünfte gibt es in jeder Stadt?", "count", group="city_name"),
    ), id_column="hotel_id", units={"review_count": "{} reviews", "star_rating": "{} stars"}),
    SourceTable("happiness", "statistics/tables/2015.csv", (
        Question("What is the average happiness score in Western Europe?",
                 "mean", "Happiness Score", ("Region", "Western Europe")),
        Question("How many countries are in Sub-Saharan Africa?",
                 "count", where=("Region", "Sub-Saharan Africa")),
        Question("Show the mean happiness score of each region.",
                 "mean", "Happiness Score", group="Region"),
        Question("Which region has the highest average GDP per capita?",
                 "mean", _GDP, group="Region", is_top=True),
        Question("¿Cuál es la puntuación media de felicidad?", "mean", "Happiness Score"),
    ), id_column="Country", derived_columns=("Happiness Score",)),
    SourceTable("counties", "statistics/tables/election2016.csv", (
        Question("How many votes did the Democrats get in total?", "sum", "votes_dem"),
        Question("How many Republican votes were cast in Texas?",
                 "sum", "votes_gop", ("state_abbr", "TX")),
        Question("What is the average Democratic share per county?", "mean", "per_dem"),
        Question("Which state cast the most votes?",
                 "sum", "total_votes", group="state_abbr", is_top=True),
        Question("Wie viele Stimmen wurden insgesamt abgegeben?", "sum", "total_votes"),
    ), id_column="combined_fips", excluded=("state_abbr", "AK"),
        derived_columns=("votes_dem", "votes_gop", "total_votes", "per_dem")),
    SourceTable("prices", "statistics/tables/GODREJIND.csv", (
        Question("What was the total turnover?", "sum", "Turnover"),
        Question("What was the average closing price?", "mean", "Close Price"),
        Question("On how many days was the closing price above 600?",
                 "count", "Close Price", threshold=600),
        Question("What was the mean traded quantity per day?", "mean", "Total Traded Quantity"),
        Question("可交割数量的总和是多少？", "sum", "Deliverable Qty"),
    ), id_column="Date", units={"Close Price": "Rs {}", "Turnover": "{} INR"},
        derived_columns=("Turnover", "Total Traded Quantity", "Deliverable Qty")),
    SourceTable("players", "statistics/tables/baseball_data.csv", (
        Question("What is the total payroll, in thousands of dollars?",
                 "sum", "salary_in_thousands_of_dollars"),
        Question("What is the mean on-base percentage?", "mean", "on_base_percentage"),
        Question("How many players had more than 100 hits?",
                 "count", "number_of_hits", threshold=100),
    )),
    SourceTable("observations", "statistics/tables/gapminder_cleaned.csv", (
        Question("What is the average life expectancy over all observations in Africa?",
                 "mean", "lifeexp", ("continent", "africa"), join=_COUNTRIES),
        Question("How many observations are from Asia?",
                 "count", where=("continent", "asia"), join=_COUNTRIES),
        Question("Count the observations for each continent.",
                 "count", group="continent", join=_COUNTRIES),
        Question("Show the mean GDP per capita of the observations by continent.",
                 "mean", "gdppercap", group="continent", join=_COUNTRIES),
        Question("What is the mean population over the observations in the Americas?",
                 "mean", "pop", ("continent", "americas"), join=_COUNTRIES),
        Question("Wie viele Beobachtungen stammen aus Europa?",
                 "count", where=("continent", "europe"), join=_COUNTRIES),
    ), units={"lifeexp": "{} years", "gdppercap": "${}"},
        joined_path="statistics/tables/gapminder_cleaned.csv",
        joined_columns=("country", "continent")),
    SourceTable("transactions", "business/broker/sbtransaction.csv", (
        Question("How many shares did inactive customers trade, over all transactions?",
                 "sum", "sbtxshares", ("sbcuststatus", "inactive"), join=_CUSTOMERS),
        Question("How many transactions were made by active customers?",
                 "count", where=("sbcuststatus", "active"), join=_CUSTOMERS),
        Question("Show the total commission of all transactions by customer status.",
                 "sum", "sbtxcommission", group="sbcuststatus", join=_CUSTOMERS),
        Question("¿Cuántas transacciones hay por ciudad del cliente?",
                 "count", group="sbcustcity", join=_CUSTOMERS),
        Question("What is the total amount of all buy transactions, whatever their status?",
                 "sum", "sbtxamount", ("sbtxtype", "buy")),
    ), id_column="sbtxid", units={"sbtxshares": "{} sh", "sbtxcommission": "{} USD"},
        derived_columns=("sbtxamount",), excluded=("sbtxid", "TX032"),
        joined_path="business/broker/sbcustomer.csv",
        joined_columns=("sbcustid", "sbcustname", "sbcustcity", "sbcustcountry", "sbcuststatus")),
)
# fmt: on
