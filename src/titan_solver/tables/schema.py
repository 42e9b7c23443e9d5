"""The metadata that a data source provides for each of its tables."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from titan_solver.tables.column_stats import ColumnStats
from titan_solver.tables.formatting import format_list

_MAX_MESSAGES_PER_TOPIC = 3


class ColumnSchema(Protocol):
    """A column's name, inferred type and statistics, and the parser for its raw cells."""

    @property
    def name(self) -> str:
        """The column's name, which is unique within its table."""

    @property
    def data_type(self) -> str:
        """One of text, number, date, time, duration, truth (boolean), nested, mixed and other.

        These strings are part of `Tables.layout`, and therefore of a stored format.
        """

    @property
    def stats(self) -> ColumnStats:
        """Statistics on the raw cells of all rows."""

    @property
    def has_time(self) -> bool:
        """Whether any date in the column includes a time of day."""

    @property
    def is_percent(self) -> bool:
        """Whether the source formats the column's numbers as percentages."""

    @property
    def has_nulls(self) -> bool:
        """Whether any value is None."""

    def parse_cells(self, cells: Sequence[Any], /) -> Sequence[Any]:
        """Convert raw `cells` to values, with None for each missing or invalid cell."""

    def parse_text(self, cell: str, /) -> Any:
        """Convert the string `cell` to the column's type. Return None if that is not possible."""

    def collect_evidence(self) -> dict[str, str]:
        """Return a sentence for each assumption made about the column, keyed by topic."""


@dataclass(frozen=True, eq=False)
class TableSchema:
    """Describes one table of a data source.

    `name` identifies the table within its source, and `source_name` identifies the source in
    messages. `units` maps column names to the units that the header states. `evidence` has a
    sentence for each part that was skipped and each assumption that was made in reading the table,
    except for those about single columns.
    """

    name: str
    source_name: str
    columns: Sequence[ColumnSchema]
    row_count: int
    units: Mapping[str, str] = field(default_factory=dict)
    evidence: Sequence[str] = ()

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]


def collect_column_evidence(columns: Iterable[ColumnSchema]) -> Iterator[str]:
    """Yield the evidence of `columns`, merging a topic that applies to many into one message."""
    messages_by_topic: dict[str, dict[str, str]] = {}
    for column in columns:
        for topic, message in column.collect_evidence().items():
            messages_by_topic.setdefault(topic, {})[column.name] = message
    for messages in messages_by_topic.values():
        if len(messages) <= _MAX_MESSAGES_PER_TOPIC:
            yield from messages.values()
        else:
            first_name, *other_names = messages
            yield f"{messages[first_name]} So it is in the columns {format_list(other_names)}."
