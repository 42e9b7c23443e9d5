"""Records of how a finding was settled, by the user or by a review."""

from dataclasses import dataclass
from typing import Any

from titan_solver._support.digest import compute_digest
from titan_solver.result import FindingStatus, ReportedFinding


@dataclass(frozen=True)
class Decision:
    """A settled finding, with its `key`. `scope` identifies its table, or else its question.

    `edit` is the stored form of the change to the table, or None if the data stays as it is. With
    a `signature`, it applies only while it affects the same rows. `column` is empty for a
    decision on whole rows. `table` is the table's file name, or its name if it has no file.

    A decision on a question has the `script_id` that the user chose, or the user's `correction`.
    """

    scope: str
    key: str
    description: str
    column: str = ""
    edit: Any = None
    signature: str = ""
    script_id: str = ""
    correction: str = ""
    table: str = ""

    @property
    def id(self) -> str:
        return compute_digest([self.scope, self.key])[:8]

    @property
    def summary(self) -> str:
        """The description, preceded by the table that it is about."""
        return f"{self.table}: {self.description}" if self.table else self.description

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form. Its keys are part of the script store and trace formats."""
        return {
            "scope": self.scope,
            "key": self.key,
            "description": self.description,
            "column": self.column,
            "edit": self.edit,
            "signature": self.signature,
            "script_id": self.script_id,
            "correction": self.correction,
            "table": self.table,
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Decision:
        return cls(
            scope=record["scope"],
            key=record["key"],
            description=record["description"],
            column=record["column"],
            edit=record["edit"],
            signature=record["signature"],
            script_id=record["script_id"],
            correction=record["correction"],
            table=record["table"],
        )


@dataclass(frozen=True)
class Resolution:
    """The `status` of a finding on one answer, with a `note` for that answer's evidence.

    A stored script keeps its resolutions, and ignores a later finding with the same `key`.
    """

    key: str
    rule_id: str
    message: str
    status: FindingStatus
    note: str = ""

    def to_report(self) -> ReportedFinding:
        return ReportedFinding(self.rule_id, self.message, self.status)

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form. Its keys are part of the script store format."""
        return {
            "key": self.key,
            "rule": self.rule_id,
            "message": self.message,
            "status": self.status,
            "note": self.note,
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Resolution:
        return cls(
            key=record["key"],
            rule_id=record["rule"],
            message=record["message"],
            status=record["status"],
            note=record["note"],
        )
