"""The store's records: scripts, and the confirmed questions (cases) that they must pass."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from titan_solver._support.digest import compute_digest
from titan_solver._support.jsonio import dumps, loads, to_plain_text
from titan_solver.errors import UsageError
from titan_solver.execution.executor import get_literal_variable
from titan_solver.question.decisions import Resolution
from titan_solver.question.pattern import QuestionPattern
from titan_solver.reuse.migrations import migrate_script
from titan_solver.script.exact import format_exact_literal, may_treat_numbers_as_strings
from titan_solver.values.codec import decode, encode

Values = Sequence[Any]
MIN_VOTES = 2


@dataclass(frozen=True)
class Slot:
    """A question literal that a stored script takes as an input.

    `value_index` is its index in `Task.values`, and `literal_index` its index in `Task.literals`.

    `length` is set for a list whose later items the scripts would ignore.
    """

    value_index: int
    literal_index: int
    name: str
    length: int | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return the stored form. Its keys and their order are inputs to a script's id."""
        return {
            "value_index": self.value_index,
            "given_index": self.literal_index,
            "name": self.name,
            "length": self.length,
        }

    @classmethod
    def from_dict(cls, record: dict[str, Any]) -> Slot:
        return cls(
            value_index=record["value_index"],
            literal_index=record["given_index"],
            name=record["name"],
            length=record["length"],
        )


@dataclass(frozen=True)
class StoredScript:
    """The programs that agreed on a question, with variables in place of its slots.

    `key` identifies the questions that it matches. `values`, `script`, `inputs` and the other
    fields describe the original question. `similar_cells` are the table cells that resembled one
    of its filter strings but did not match. `rule_ids` are the rules behind `doubts`, and
    `resolutions` the findings that were settled. `edit_ids` are the ids of the decisions that
    changed the original question's data.
    """

    id: str
    key: str
    pattern_key: str
    model: str
    pattern: str
    values: list[Any]
    slots: list[Slot]
    programs: list[str]
    script: str
    steps: list[str]
    inputs: dict[str, Any]
    type: str | None
    reads_table: bool
    created: str
    votes: int = MIN_VOTES
    doubts: list[str] = field(default_factory=list)
    evidence: list[str] = field(default_factory=list)
    similar_cells: list[str] = field(default_factory=list)
    query: str | None = None
    rule_ids: list[str] = field(default_factory=list)
    resolutions: list[Resolution] = field(default_factory=list)
    edit_ids: list[str] = field(default_factory=list)

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def variables(self) -> list[str]:
        return [get_literal_variable(slot.literal_index) for slot in self.slots]

    def check_self_contained(self) -> None:
        """Raise `UsageError` if the programs alone would not give the confirmed answer."""
        if self.edit_ids:
            raise UsageError(
                f"The script {self.id} was confirmed on data that the decision {self.edit_ids[0]} "
                "changes, and a recipe or an export would read the data unchanged",
                hint="correct the data, forget the script, and ask again",
            )

    def select_slot_values(self, rows: Sequence[Values]) -> Sequence[Values]:
        """Return `rows` with only the values that fill slots."""
        if len(self.slots) == len(self.values):
            return rows
        return [[row[slot.value_index] for slot in self.slots] for row in rows]

    def bind_programs(self, values: Values) -> list[str]:
        """Return standalone programs that start by assigning `values` to the slot variables."""
        literals = map(format_exact_literal, self.select_slot_values([values])[0])
        assignments = "".join(
            f"{variable} = {literal}\n"
            for variable, literal in zip(self.variables, literals, strict=True)
        )
        return [assignments + program for program in self.programs]

    def matches_values(self, values: Values) -> bool:
        """Return whether all `values` outside the slots equal those of the original question."""
        slot_indexes = {slot.value_index for slot in self.slots}
        fixed_pairs = [
            pair
            for index, pair in enumerate(zip(values, self.values, strict=True))
            if index not in slot_indexes
        ]
        if any(map(may_treat_numbers_as_strings, self.programs)):  # Then 3.10 differs from 3.1.
            return all(to_plain_text(new) == to_plain_text(old) for new, old in fixed_pairs)
        return all(new == old for new, old in fixed_pairs)

    def to_summary(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "pattern": self.pattern,
            "model": self.model,
            "created": self.created,
            "script": self.script,
        }

    def to_json(self) -> str:
        """Return the stored form. Its keys are part of the script store format."""
        record = {
            "id": self.id,
            "key": self.key,
            "shape_key": self.pattern_key,
            "model": self.model,
            "pattern": self.pattern,
            "values": encode(self.values),
            "slots": [slot.to_dict() for slot in self.slots],
            "programs": self.programs,
            "script": self.script,
            "steps": self.steps,
            "inputs": encode(self.inputs),
            "type": self.type,
            "reads_table": self.reads_table,
            "created": self.created,
            "votes": self.votes,
            "doubts": self.doubts,
            "evidence": self.evidence,
            "neighbours": self.similar_cells,
            "query": self.query,
            "rule_ids": self.rule_ids,
            "resolutions": [resolution.to_dict() for resolution in self.resolutions],
            "edit_ids": self.edit_ids,
        }
        return dumps(record)

    @classmethod
    def from_json(cls, text: str) -> StoredScript:
        record = migrate_script(loads(text))
        return cls(
            id=record["id"],
            key=record["key"],
            pattern_key=record["shape_key"],
            model=record["model"],
            pattern=record["pattern"],
            values=decode(record["values"]),
            slots=[Slot.from_dict(slot) for slot in record["slots"]],
            programs=record["programs"],
            script=record["script"],
            steps=record["steps"],
            inputs=decode(record["inputs"]),
            type=record["type"],
            reads_table=record["reads_table"],
            created=record["created"],
            votes=record["votes"],
            doubts=record["doubts"],
            evidence=record["evidence"],
            similar_cells=record["neighbours"],
            query=record["query"],
            rule_ids=record["rule_ids"],
            resolutions=list(map(Resolution.from_dict, record["resolutions"])),
            edit_ids=record["edit_ids"],
        )


@dataclass(frozen=True)
class Case:
    """A confirmed question of a pattern: its values, its answer, and the script that gave it.

    `reference_time` is the current time that the script saw. `table_identity` is its task's
    `data_identity`, and `sources` describe where they were loaded from.
    """

    pattern_key: str
    script_id: str
    values: list[Any]
    answer: Any
    reference_time: datetime
    table_identity: str = ""
    sources: list[dict[str, Any]] = field(default_factory=list)

    @cached_property
    def key(self) -> str:
        return compute_values_key(self.values)

    def to_json(self) -> str:
        """Return the stored form. Its keys are part of the script store format."""
        record = {
            "shape_key": self.pattern_key,
            "script_id": self.script_id,
            "values": self.values,
            "answer": self.answer,
            "asked": self.reference_time,
            "table": self.table_identity,
            "sources": self.sources,
        }
        return dumps(encode(record))

    @classmethod
    def from_json(cls, text: str) -> Case:
        record = decode(loads(text))
        return cls(
            pattern_key=record["shape_key"],
            script_id=record["script_id"],
            values=record["values"],
            answer=record["answer"],
            reference_time=record["asked"],
            table_identity=record["table"],
            sources=record["sources"],
        )


def compute_values_key(values: Values) -> str:
    return compute_digest([to_plain_text(value) for value in values])


def format_pattern(pattern: QuestionPattern, values: tuple[Any, ...], slots: list[Slot]) -> str:
    """Return the question for display, with `{name}` for each of `slots` and `values` elsewhere."""
    slot_names = {slot.value_index: slot.name for slot in slots}
    if pattern.has_fields:  # A repeated field has one value.
        fields = list(dict.fromkeys(pattern.field_names))
        value_indexes = [fields.index(name) for name in pattern.field_names]
    else:
        value_indexes = list(range(len(values)))
    parts = [pattern.segments[0]]
    for index, segment in zip(value_indexes, pattern.segments[1:], strict=True):
        if index in slot_names:
            parts.append(f"{{{slot_names[index]}}}")
        else:
            parts.append(to_plain_text(values[index]))
        parts.append(segment)
    return "".join(parts)
