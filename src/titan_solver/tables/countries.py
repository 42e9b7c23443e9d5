"""ISO 3166 country codes and names. A model may guess a code wrongly, such as GR for Germany."""

import functools
import re
from importlib.resources import files

# Common names that replace those in the tzdata list.
_COMMON_NAMES = {
    "CZ": ["Czech Republic", "Czechia"],
    "GB": ["Britain", "United Kingdom"],
    "KP": ["North Korea"],
    "KR": ["South Korea"],
    "NL": ["Netherlands", "Holland"],
    "TR": ["Turkey", "Türkiye"],
}


@functools.cache
def load_country_names() -> dict[str, list[str]]:
    """Return the names of each country by ISO 3166 code, from the list in tzdata."""
    text = files("tzdata.zoneinfo").joinpath("iso3166.tab").read_text(encoding="utf-8")
    lines = (line.split("\t") for line in text.splitlines() if not line.startswith("#"))
    return {code: [name] for code, name in lines} | _COMMON_NAMES


@functools.lru_cache(maxsize=64)
def find_countries(question: str) -> dict[str, str]:
    """Return the name of each country that `question` mentions, by code.

    A name that follows "New", as in New Jersey, is not a match.
    """
    text = question.casefold()
    return {
        code: name
        for code, names in load_country_names().items()
        for name in names
        if name.casefold() in text and re.search(rf"(?i)(?<!new )\b{re.escape(name)}\b", question)
    }
