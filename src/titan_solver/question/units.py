"""Recognize English units of measure, so that pounds are never passed as kilograms."""

import re
from typing import NamedTuple


class Unit(NamedTuple):
    """A unit with its canonical `name` and its `dimension`, such as time."""

    dimension: str
    name: str


PERCENT = Unit("share", "percent")
# A recipe input that declares no unit is assumed not to be in any of these.
NON_DEFAULT_UNITS = {
    PERCENT,
    Unit("money", "cent"),
    Unit("scale", "thousands"),
    Unit("scale", "millions"),
}
# By dimension. A unit's spellings are joined by slashes, canonical name first; plurals are implied.
_SPELLINGS = {
    "time": """millisecond/ms sec/seconds minute/min hour/hr/h/hourly day/daily/night/nightly
        week/wk/weekly fortnight/fortnightly/biweekly month/mo/monthly quarterly/quarters
        year/yr/yearly/annual/annually/annum decade""",
    "mass": """milligram/mg gram/g kilogram/kg/kilo tonne ton lb/pound ounce/oz stone""",
    "length": """millimetre/millimeter/mm centimetre/centimeter/cm metre/meter/m/sqm
        kilometre/kilometer/km/kph/kmh inch/inches foot/feet/ft/sqft yard/yd mile/mi/mph/mpg
        acre hectare""",
    "volume": "millilitre/milliliter/ml litre/liter/l gallon/gal pint quart",
    "money": """$/dollar/usd/buck €/euro/eur £/gbp/sterling/pound/quid ¥/yen/jpy ₹/rupee/inr
        franc/chf yuan/cny/rmb peso/mxn cad aud nzd sek nok dkk pln brl zar cent/penny/pence""",
    "heat": "celsius/centigrade/°c fahrenheit/°f kelvin",
    "data": "byte kb/kilobyte mb/megabyte gb/gigabyte tb/terabyte",
    "energy": "wh kwh mwh joule calorie/kcal",
    "power": "watt kw/kilowatt mw/megawatt hp/horsepower",
    "angle": "degree radian",
    "share": "percent/%/percentage/pct/proportion/fraction bp/bps permille/‰",
    "scale": "thousands millions",
}
_TOKEN = re.compile(r"°[cf]\b|[$€£¥₹%‰]|(?<![^\W\d_]['’])[^\W\d_]+")
# These words are units only if they follow a number.
_AMBIGUOUS_UNIT_WORDS = {"min", "ms", "mo", "mi", "h", "g", "l", "m", "stone"}


def _build_unit_index() -> dict[str, set[Unit]]:
    units_by_spelling: dict[str, set[Unit]] = {}
    for dimension, entries in _SPELLINGS.items():
        for entry in entries.split():
            spellings = entry.split("/")
            for spelling in spellings:
                units_by_spelling.setdefault(spelling, set()).add(Unit(dimension, spellings[0]))
    return units_by_spelling


_UNITS_BY_SPELLING = _build_unit_index()


def tokenize_unit_text(text: str) -> list[str]:
    """Return the words and unit symbols in `text`, in lower case."""
    return _TOKEN.findall(re.sub(r"\bper cent\b", "percent", text.lower()))


def lookup_units(word: str) -> set[Unit]:
    """Return every unit that `word` can denote: "pound" is both a mass and a currency."""
    if word not in _UNITS_BY_SPELLING and len(word) > 2:
        word = word.removesuffix("s")
    return _UNITS_BY_SPELLING.get(word, set())


def find_unit_words(text: str) -> list[str]:
    """Return the words in `text` that denote a unit. A field in braces counts as a number."""
    text = re.sub(r"(?i)\b(to|nearest) (the )?(nearest )?(cent|penny)\b", "", text)
    words_after_numbers = set(re.findall(r"[\d}][ -]?([a-z]+)", text.lower()))
    return [
        word
        for word in tokenize_unit_text(text)
        if lookup_units(word) and (word not in _AMBIGUOUS_UNIT_WORDS or word in words_after_numbers)
    ]


def find_adjacent_units(before: str, after: str) -> set[Unit]:
    """Return the possible units of a value that is between the strings `before` and `after`."""
    prefix_match = re.search(r"(?:[$€£¥₹]|\b[A-Z]{3}) ?$", before[-5:])
    suffix_match = re.match(r"[ -]?(?:per cent\b|°[CF]|[$€£¥₹%‰]|[^\W\d_]+)", after)
    words = []
    if prefix_match:
        words += tokenize_unit_text(prefix_match[0])
    if suffix_match:
        words += tokenize_unit_text(suffix_match[0])
    return {unit for word in words for unit in lookup_units(word)}
