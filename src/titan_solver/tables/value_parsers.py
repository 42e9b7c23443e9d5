"""Parse numbers, dates and durations in the notations of many locales."""

import datetime
import re
from decimal import Decimal
from typing import NamedTuple

Number = int | float | Decimal
DEFAULT_LATEST_YEAR = 2068
MAX_EXACT_FLOAT_LENGTH = 16  # A float preserves every digit of a number up to this length.
GROUP_SEPARATORS = " \xa0\u202f'’"
CURRENCY = re.compile(
    r"(?:R|US|CA?|AU?|NZ|HK)?\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|CAD|AUD|JPY|INR|SEK|NOK|DKK|PLN|CZK"
    r"|kr\.?|zł|Kč"
)
# DuckDB also evaluates these patterns, so they must not use Python-only regex syntax.
INTEGER_PATTERN = r"(?:0|[1-9]\d{0,29})"
_LONG_INTEGER_PATTERN = r"[1-9]\d*"
PLAIN_NUMBER_PATTERN = rf"{INTEGER_PATTERN}(?:\.\d+)?"
GROUPED_NUMBER_PATTERNS = {
    ".": (
        rf"(?:{INTEGER_PATTERN}|[1-9]\d{{0,2}}"
        rf"(?:(?:[,{GROUP_SEPARATORS}]\d{{3}})+|(?:,\d\d)+,\d{{3}}))(?:\.\d+)?"
    ),
    ",": rf"(?:{INTEGER_PATTERN}|[1-9]\d{{0,2}}(?:[.{GROUP_SEPARATORS}]\d{{3}})+)(?:,\d+)?",
}
ISO_DATE_PATTERN = (
    r"[12]\d{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])"
    r"|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
)
ISO_TIME_PATTERN = r"[T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d+)?)?(?:Z|[-+][01]\d:[0-5]\d)?"

_MAX_TEXT_LENGTH = 1000
_MONTH_PREFIXES = (
    "jan ene gen jän|feb fév fev|mar mär mrz mrt maa|apr avr abr|may mai mag mei|jun juin giu|"
    "jul juil lug|aug aoû ago|sep set|oct okt ott out|nov|dec dez déc dic"
)
_MONTH_NUMBERS = {
    prefix: month_number
    for month_number, prefixes in enumerate(_MONTH_PREFIXES.split("|"), 1)
    for prefix in prefixes.split()
}
_MONTH_PATTERN = (
    rf"(?P<name>(?i:{'|'.join(sorted(_MONTH_NUMBERS, key=len, reverse=True))}))[^\W\d]*\.?"
)
_YEAR_PATTERN = r"(?P<year>\d{4}|\d\d)"
_TIME_PATTERN = (
    r"(?:(?:T|,? )(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))?"
    r"(?: ?(?P<meridiem>[AaPp])[Mm]|(?P<zone>Z| UTC|[-+]\d\d:?\d\d))?)?"
)
_DATE_FORMATS = [
    re.compile(date_pattern + _TIME_PATTERN)
    for date_pattern in (
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        rf"(?P<first>\d\d?)(?:[-/]|\. ?)(?P<next>\d\d?)(?:[-/]|\. ?){_YEAR_PATTERN}",
        rf"(?P<day>\d\d?)(?:st|nd|rd|th)?[-. /]+{_MONTH_PATTERN}[-, /]+{_YEAR_PATTERN}",
        rf"{_MONTH_PATTERN} (?P<day>\d\d?)(?:st|nd|rd|th)?,? (?P<year>\d{{4}})",
    )
]
_NUMBER_OR_DATE_START = re.compile(
    rf"(?:{CURRENCY.pattern}|{_MONTH_PATTERN})?\W*(?:{CURRENCY.pattern})?\W*\d"
)
_DURATION = re.compile(r"(-?)(\d{1,6}):([0-5]\d):([0-5]\d(?:\.\d+)?)")


def _compile_number_regex(decimal_mark: str) -> re.Pattern[str]:
    """Compile the regex for a number with `decimal_mark`, and any currency or percent sign.

    It excludes identifiers: digits with a leading zero, and long `+49…` phone numbers.
    """
    currency = rf"(?:{CURRENCY.pattern})"
    digits = (
        rf"(?:{GROUPED_NUMBER_PATTERNS[decimal_mark]}"
        rf"|(?:{_LONG_INTEGER_PATTERN})?\{decimal_mark}\d+"
        rf"|{_LONG_INTEGER_PATTERN})(?:[eE][-+]?\d\d?)?"
    )
    amount = rf"(?:{currency}\s?)?[-−]?{digits}(?:\s?(?:{currency}|%))?"
    return re.compile(rf"(?:[-−–] ?|\+ ?(?!\d{{9}}))?{amount}|\({amount}\)|{digits}-")


_NUMBER_REGEXES = {
    decimal_mark: _compile_number_regex(decimal_mark) for decimal_mark in GROUPED_NUMBER_PATTERNS
}
_NON_DIGIT_REGEXES = {
    decimal_mark: re.compile(rf"[^\d\{decimal_mark}]") for decimal_mark in GROUPED_NUMBER_PATTERNS
}
_EXPONENT = re.compile(r"(?<=\d)[eE][-+]?\d+")
_FULL_WIDTH_TO_ASCII = {code_point: code_point - 0xFEE0 for code_point in range(0xFF01, 0xFF21)}
_MINUS = re.compile(r"[-−–(]")


def may_be_number_or_date(text: str) -> bool:
    """Return whether `text` begins like a number or a date. This rejects most words quickly."""
    return len(text) <= _MAX_TEXT_LENGTH and bool(_NUMBER_OR_DATE_START.match(text))


def to_half_width(text: str) -> str:
    """Replace the full-width digits and punctuation in `text` with their ASCII equivalents."""
    return text if text.isascii() else text.translate(_FULL_WIDTH_TO_ASCII)


def is_number(text: str, decimal_mark: str) -> bool:
    """Return whether `text` is a number when `decimal_mark` is the decimal separator."""
    return len(text) <= _MAX_TEXT_LENGTH and bool(_NUMBER_REGEXES[decimal_mark].fullmatch(text))


def parse_number(text: str, decimal_mark: str, in_percent: bool = False) -> Number | None:
    """Return the number in `text`, or None. "15%" is 0.15, or 15 if `in_percent` is true."""
    if not is_number(text, decimal_mark):
        return None
    exponent_match = _EXPONENT.search(text)
    exponent = exponent_match[0] if exponent_match else ""
    mantissa = CURRENCY.sub("", text.replace(exponent, ""))
    sign = "-" if _MINUS.search(mantissa) else ""
    digits = (
        sign
        + _NON_DIGIT_REGEXES[decimal_mark].sub("", mantissa).replace(decimal_mark, ".")
        + exponent
    )
    if "%" in text and not in_percent:
        digits = f"{Decimal(digits).scaleb(-2):f}"
    return int(digits) if digits.lstrip("-").isdigit() else parse_lossless_float(digits)


def parse_lossless_float(digits: str) -> float | Decimal:
    """Return `digits` as a float, or as a `Decimal` if a float would lose precision."""
    number = float(digits)
    return (
        number
        if len(digits) <= MAX_EXACT_FLOAT_LENGTH or repr(number) == digits
        else Decimal(digits)
    )


class DateText(NamedTuple):
    """The regex groups of a string in a date format. The date itself may be invalid."""

    parts: dict[str, str]

    @classmethod
    def match(cls, text: str) -> DateText | None:
        for pattern in _DATE_FORMATS:
            if match := pattern.fullmatch(text):
                return cls(match.groupdict(""))
        return None

    @property
    def two_digit_year(self) -> int | None:
        return int(self.parts["year"]) if len(self.parts["year"]) == 2 else None

    def to_date(
        self, day_first: bool, latest_year: int = DEFAULT_LATEST_YEAR
    ) -> datetime.date | None:
        """Return the date or datetime, or None if it does not exist.

        `day_first` resolves formats such as 1/2/2024. A two-digit year is in the century that
        ends with `latest_year`.
        """
        parts = self.parts
        year = int(parts["year"])
        if self.two_digit_year is not None:
            year = latest_year - (latest_year - year) % 100
        if "first" in parts:
            day = int(parts["first" if day_first else "next"])
            month = int(parts["next" if day_first else "first"])
        elif "name" in parts:
            day = int(parts["day"])
            month = _MONTH_NUMBERS.get(parts["name"].lower(), 0)
        else:
            day = int(parts["day"])
            month = int(parts["month"])
        try:
            date = datetime.date(year, month, day)
            return datetime.datetime.combine(date, self._to_time()) if parts["hour"] else date
        except ValueError:
            return None

    def _to_time(self) -> datetime.time:
        parts = self.parts
        hour = int(parts["hour"])
        if parts["meridiem"] and hour <= 12:
            hour %= 12
            if parts["meridiem"] in "Pp":
                hour += 12
        zone = parts["zone"].replace(" UTC", "Z")
        iso_time = f"{hour:02}:{parts['minute']}:{parts['second'] or '00'}{zone}"
        return datetime.time.fromisoformat(iso_time)


def parse_duration(text: str) -> datetime.timedelta | None:
    """Parse `text` as hours:minutes:seconds, such as 30:15:00. Return None for other formats."""
    match = _DURATION.fullmatch(text)
    if not match:
        return None
    sign, hours, minutes, seconds = match.groups()
    duration = datetime.timedelta(hours=int(hours), minutes=int(minutes), seconds=float(seconds))
    return -duration if sign else duration


def format_duration(duration: datetime.timedelta) -> str:
    """Format `duration` as hours:minutes:seconds, which `parse_duration` accepts."""
    minutes, remainder = divmod(abs(duration), datetime.timedelta(minutes=1))
    seconds = f"{remainder.total_seconds():09.6f}".rstrip("0").rstrip(".")
    sign = "-" if duration.days < 0 else ""
    return f"{sign}{minutes // 60}:{minutes % 60:02}:{seconds}"
