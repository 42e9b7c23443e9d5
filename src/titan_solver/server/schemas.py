"""Pydantic models of requests and responses, for validation, OpenAPI and MCP.

Class names, field names and docstrings appear in the OpenAPI document.
"""

from dataclasses import fields
from typing import Annotated, Any, Literal, Self, cast

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field, create_model, field_validator, model_validator

from titan_solver.question.decisions import Decision
from titan_solver.result import Result
from titan_solver.settings import FileOptions

AnswerType = Literal["number", "int", "text", "bool", "date", "list"]
TableFormat = Literal["csv", "tsv", "xlsx", "jsonl", "parquet"]
Limit = Annotated[int, Query(ge=1, le=1000)]
Offset = Annotated[int, Query(ge=0, le=10**9)]
AnswerFormat = Literal[TableFormat, "png", "svg"]
CandidateNumber = Annotated[
    int | None,
    Field(
        ge=1,
        strict=True,
        description="Take this candidate, counted from 1, of the question's `unsure` result, "
        "and remember that choice",
    ),
]


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Turn(StrictModel):
    role: str
    content: str


class QuestionFields(StrictModel):
    question: str = Field(examples=["What is 48271 times 9973?"])
    type: AnswerType | dict[str, Any] | None = Field(
        None, description="The answer's type, or a JSON schema that it must match"
    )


class QuestionContextFields(QuestionFields):
    history: list[Turn] = Field([], description="Earlier turns, for a follow-up question")
    table: str | None = Field(None, description="The id of the upload to query")
    tables: list[str] | dict[str, str] = Field(
        [], description="The ids of several uploads, as a list or keyed by table name"
    )

    @property
    def turns(self) -> list[dict[str, str]]:
        return [dict(message) for message in self.history]

    @property
    def upload_ids(self) -> list[str] | dict[str, str]:
        return self.tables if self.table is None else [self.table]

    @model_validator(mode="after")
    def _check_table_fields(self) -> Self:
        if self.table is not None and self.tables:
            raise ValueError("give `table` or `tables`, not both")
        return self


class Question(QuestionContextFields):
    model: str | None = Field(None, description="One of /v1/models")
    accept: CandidateNumber = None
    stream: bool = Field(False, description="Send phases and drafts as server-sent events")


class Recomputation(QuestionContextFields):
    script: str
    inputs: dict[str, str] = Field(description="New values by name, as a person would type them")


class NewRecipe(StrictModel):
    name: str = Field(max_length=100, description="Letters, digits, _ and -")
    script_id: str = Field(description="The `script_id` of a confirmed result")
    tables: list[str] | dict[str, str] = Field([], description="The uploads that it queried")


class Reading(BaseModel):
    """Options that resolve ambiguities in how a file is parsed."""

    sheet: str | None = None
    encoding: str | None = Field(None, max_length=40)
    day_first: bool | None = None
    decimal_mark: Literal[".", ","] | None = None
    latest_year: int | None = Field(None, description="The last year that two digits may mean")
    table_number: int | None = Field(None, description="Which of the file's tables, from 1")
    header_row: int | None = Field(None, description="The row that names the columns, from 1")
    no_header: bool | None = None
    delimiter: str | None = Field(None, description="A character, tab or none")
    keep_totals: bool | None = None
    drop_totals: bool | None = None
    missing: list[str] | None = Field(None, description="Cells that mean no value")

    @field_validator("encoding")
    @classmethod
    def _check_encoding_name(cls, name: str | None) -> str | None:
        if name and not (name.isascii() and name.isprintable()):
            raise ValueError("give an encoding name such as cp1252")
        return name

    def to_file_options(self) -> FileOptions:
        return cast(
            FileOptions, self.model_dump(include=set(Reading.model_fields), exclude_none=True)
        )


class NewTable(Reading):
    name: str = Field(description="The file name, whose extension selects the format")


class Example(StrictModel):
    values: list[Any] = Field(description="One for each field of the question, in order")
    answer: Any


class NewColumn(QuestionFields):
    name: str | None = Field(
        None, max_length=200, description="Replaces a computed column of the same name"
    )
    examples: list[Example] = Field([], max_length=50, description="Cases that a script must pass")
    limit: int | None = Field(None, ge=1, le=100, description="Preview just this many rows")
    format: TableFormat = Field("csv", description="The default format of downloads")


class FoundTable(BaseModel):
    sheet: str | None
    columns: list[str]
    types: list[str]
    rows: list[list[str]] = Field(description="The first rows")
    count: int
    evidence: list[str] = Field(description="What was skipped or assumed during parsing")
    unclear: list[str] = Field(description="Ambiguities to resolve before querying the table")


class UploadedFile(FoundTable):
    """An uploaded file. The fields of its first table are repeated at the top level."""

    id: str
    name: str
    sheets: list[str] = Field(description="All of a workbook's sheets, including hidden ones")
    tables: list[FoundTable]
    computed: list[str] = Field(description="The names of its computed columns")


_RESULT_FIELD_DESCRIPTIONS = {
    "candidates": "The distinct values. If `status` is unsure, `accept` counts them from 1.",
    "needs": "What the user must decide or supply before there is an answer",
    "query": "The SQL that gave the answer",
    "findings": "What the rules found in the data or the scripts, and whether it is settled",
}
_RESULT_FIELDS = {
    field.name: (field.type, Field(description=_RESULT_FIELD_DESCRIPTIONS.get(field.name)))
    for field in fields(Result)
    if field.repr
}
Answer = create_model("Answer", **_RESULT_FIELDS)  # type: ignore[call-overload]


class StoredDecision(BaseModel):
    """A choice between candidates, or a correction, that applies to later questions."""

    id: str
    description: str

    @classmethod
    def from_decision(cls, decision: Decision) -> Self:
        return cls(id=decision.id, description=decision.summary)


class Problem(BaseModel):
    message: str
    type: str
    param: str | None
    code: str | None


class Error(BaseModel):
    error: Problem


EVENT_STREAM_CONTENT: dict[str, Any] = {"content": {"text/event-stream": {}}}
FILE_CONTENT: dict[str, Any] = {
    "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
}
