"""The record that every detector returns."""

from dataclasses import dataclass

from titan_solver.sql.edits import TableEdit


@dataclass(frozen=True)
class Anomaly:
    """Suspicious data in `table`. `message` states the fact, and `question` asks the user about it.

    `edit` is the likely correction, and `description` the reading that it gives. Where there is
    none, `probes` give the suspect cells ordinary values, to find out whether their rows matter,
    and `removal` makes them missing, to find out whether a program ignores them.

    An anomaly `is_column_wide` if a decision on it also holds for rows that are added later. It
    `is_fixable` if a program can resolve it without dropping or changing values, and
    `is_reparse` if `edit` only restores cells that the reader could not parse. It `fills_nulls` if
    `edit` only supplies missing cells.
    """

    table: str
    message: str
    question: str
    edit: TableEdit | None = None
    description: str = ""
    original_description: str = "With the data as it is"
    probes: tuple[TableEdit, ...] = ()
    removal: TableEdit | None = None
    is_column_wide: bool = False
    is_fixable: bool = False
    is_reparse: bool = False
    fills_nulls: bool = False
    prefers_original: bool = False
