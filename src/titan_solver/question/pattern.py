"""The pattern of a question, which it shares with all questions that one script can answer."""

import re
from typing import NamedTuple

_PLACEHOLDER = "\ue000"
_QUOTED = re.compile(r"""("[^"]*"|“[^”]*”|`[^`]*`|(?<!\w)'[^'\n]*'(?!\w)|‘[^’\n]*’)""")
# "1, 5" is not "1,5", so a space is significant after punctuation that can be part of a number.
_INSIGNIFICANT_SPACE = re.compile(
    rf"(?<=[^\w{_PLACEHOLDER},.:]) | (?=[^\w{_PLACEHOLDER}])|(?<=[^\W\d][,.:]) "
)
# After a number or a variable, an exclamation mark is a factorial.
_TRAILING_PUNCTUATION = re.compile(rf"(?:[?. ]|(?<![\d){_PLACEHOLDER}! ])(?<!\b\w)!+)+$")


class QuestionPattern(NamedTuple):
    """A question without the values of its variable literals.

    `segments` are the text around those literals. `field_names` has "" for a parsed literal.
    `type` is the answer type, and `table` identifies the layout of the tables. The field order is
    an input to stored keys.
    """

    segments: tuple[str, ...]
    literal_types: tuple[str, ...]
    field_names: tuple[str, ...]
    type: str | None
    table: str

    @property
    def has_fields(self) -> bool:
        return any(self.field_names)

    def normalize(self) -> QuestionPattern:
        """Normalize spacing, the initial capital and trailing punctuation, outside quotes."""
        text = _PLACEHOLDER.join(self.segments).strip()
        if text.count(_PLACEHOLDER) != len(self.literal_types):
            return self
        parts = _QUOTED.split(text)  # Even indexes are outside quotes.
        parts[::2] = [
            _INSIGNIFICANT_SPACE.sub("", re.sub(r"\s+", " ", part)) for part in parts[::2]
        ]
        parts[0] = parts[0][:1].lower() + parts[0][1:]
        # Only the last 20 characters are searched, which bounds the regex's running time.
        parts[-1] = parts[-1][:-20] + _TRAILING_PUNCTUATION.sub("", parts[-1][-20:])
        # The "loose" tag keeps its key distinct from that of an identical verbatim pattern.
        return self._replace(segments=("loose", *"".join(parts).split(_PLACEHOLDER)))
