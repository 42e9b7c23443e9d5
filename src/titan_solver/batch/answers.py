"""Buffer each question's answers, and convert them to named output columns."""

import io
import pickle
from collections.abc import Collection, Iterable, Iterator, Sequence
from operator import attrgetter, itemgetter
from typing import IO, Any, NamedTuple

from titan_solver._support.jsonio import dumps
from titan_solver.batch.blocks import Answer
from titan_solver.errors import UsageError
from titan_solver.tables.cells import normalize_label
from titan_solver.writers.contents import JSON_MEMBERS_COLUMN, Columns, NewColumns
from titan_solver.writers.json_lines import encode_json_values

RESULT_COLUMNS = ("answer", "status", "error")
MAX_PART_COLUMNS = 50
_ENCODING_CHUNK_SIZE = 64  # Few live dicts at a time keep garbage collection cheap.
_PER_ROW_FIELDS = ("inputs", "candidates")


class ColumnNameAllocator:
    """Allocates column names that collide with neither `header` nor each other."""

    def __init__(self, header: Iterable[str]) -> None:
        self._used_names = set(map(normalize_label, header))

    def allocate_result_names(self, name: str | None, question_index: int) -> list[str]:
        """Return the names of a question's answer, status and error columns.

        Raise `UsageError` if `name` is blank or in use. If `name` is None, the default names are
        used, all with the prefix `titan_` if any of them is in use.
        """
        if name is None:
            stem = f"answer_{question_index + 1}" if question_index else None
            names = get_result_column_names(stem)
            while not self._used_names.isdisjoint(names):
                names = [f"titan_{default_name}" for default_name in names]
        elif not name.strip():
            raise UsageError(
                f"The column name {name!r} is empty",
                hint="give each new column a --name",
                parameter="name",
                client_hint="give each new column a `name`",
            )
        elif normalize_label(name) in self._used_names:
            raise UsageError(
                f"There is already a column {name}",
                hint="give another --name",
                parameter="name",
                client_hint="give another `name`",
            )
        else:
            names = get_result_column_names(name)
        return list(map(self.allocate_name, names))

    def allocate_name(self, name: str) -> str:
        """Reserve and return `name`, prefixed with `titan_` until it is unique."""
        while normalize_label(name) in self._used_names:
            name = f"titan_{name}"
        self._used_names.add(normalize_label(name))
        return name


def get_result_column_names(stem: str | None) -> list[str]:
    """Return the answer, status and error column names for `stem`, or the defaults for None."""
    return [stem, f"{stem}_status", f"{stem}_error"] if stem else list(RESULT_COLUMNS)


class _BufferedBlock(NamedTuple):
    row_numbers: Sequence[int]
    values: list[Any]
    statuses: list[str]
    errors: list[str | None]
    json_members: list[str] | None


class AnswerBuffer:
    """Spools one question's answers to `file`, because the output columns depend on all of them.

    `result_names` names the answer, status and error columns. If the answers are dicts, each key
    becomes a part column, prefixed with the answer column's name if `is_named`.

    Unless `detail_evidence` is None, the other fields of each result are stored as encoded JSON
    members, with `detail_evidence` prepended to the result's evidence.
    """

    def __init__(
        self,
        result_names: list[str],
        is_named: bool,
        name_allocator: ColumnNameAllocator,
        file: IO[bytes],
        detail_evidence: Sequence[str] | None,
    ) -> None:
        self._answer_name, self._status_name, self._error_name = result_names
        self._is_named = is_named
        self._name_allocator = name_allocator
        self._file = file
        self._detail_evidence = detail_evidence
        self._block_offsets: list[int] = []
        self._detail_keys: dict[str, str] = {}
        self._part_columns: dict[str, str] | None = None
        # An ordered set of the answers' keys, or None once the answers cannot be split.
        self._part_keys: dict[Any, None] | None = {}
        self._common_keys: set[Any] | None = None

    def add_block(self, row_numbers: Sequence[int], answers: Sequence[Answer]) -> None:
        values, statuses, errors = (list(map(attrgetter(name), answers)) for name in RESULT_COLUMNS)
        self._collect_part_keys(values)
        json_members: list[str] | None = None
        if self._detail_evidence is not None:
            json_members = []
            for start in range(0, len(answers), _ENCODING_CHUNK_SIZE):
                chunk = answers[start : start + _ENCODING_CHUNK_SIZE]
                json_members += self._encode_details(chunk, self._detail_evidence)
        self._block_offsets.append(self._file.seek(0, io.SEEK_END))
        pickle.dump(_BufferedBlock(row_numbers, values, statuses, errors, json_members), self._file)

    def get_block_columns(self, block_index: int) -> dict[str, Sequence[Any]]:
        """Return one block's answer and part columns by name, for use by a later question."""
        values = self._load_block(block_index).values
        return {self._answer_name: values} | self._split_parts(values)

    @property
    def column_names(self) -> list[str]:
        names = [*self.part_columns.values(), self._status_name, self._error_name]
        return [self._answer_name, *names] if self._has_answer_column else names

    @property
    def part_columns(self) -> dict[str, str]:
        """The column name for each key of the answers. Empty if no key is common to all of them.

        The first access fixes the columns, so it must follow the last `add_block`.
        """
        if self._part_columns is None:
            self._part_columns = {}
            if self._part_keys and self._common_keys:
                prefix = f"{self._answer_name}_" if self._is_named else ""
                for key in self._part_keys:
                    self._part_columns[key] = self._name_allocator.allocate_name(prefix + key)
        return self._part_columns

    def iter_blocks(self) -> Iterator[tuple[Sequence[int], Columns, Sequence[str] | None]]:
        """Yield each block's row numbers, its cells for `column_names`, and any JSON members."""
        for block_index in range(len(self._block_offsets)):
            block = self._load_block(block_index)
            columns = [*self._split_parts(block.values).values(), block.statuses, block.errors]
            if self._has_answer_column:
                columns.insert(0, block.values)
            yield block.row_numbers, columns, block.json_members

    @property
    def _has_answer_column(self) -> bool:
        return not self.part_columns or self._detail_evidence is not None

    def _load_block(self, block_index: int) -> _BufferedBlock:
        self._file.seek(self._block_offsets[block_index])
        block: _BufferedBlock = pickle.load(self._file)
        return block

    def _split_parts(self, values: Sequence[Any]) -> dict[str, Sequence[Any]]:
        return {
            name: [None if value is None else value.get(key) for value in values]
            for key, name in self.part_columns.items()
        }

    def _collect_part_keys(self, values: Sequence[Any]) -> None:
        if self._part_keys is None or not set(map(type, values)) <= {dict, type(None)}:
            self._part_keys = None
            return
        for keys in dict.fromkeys(tuple(value) for value in values if value is not None):
            self._part_keys |= dict.fromkeys(keys)
            if self._common_keys is None:
                self._common_keys = set(keys)
            else:
                self._common_keys.intersection_update(keys)
        are_valid_names = all(isinstance(key, str) and key.strip() for key in self._part_keys)
        if len(self._part_keys) > MAX_PART_COLUMNS or not are_valid_names:
            self._part_keys = None

    def _encode_details(self, answers: Sequence[Answer], evidence: Sequence[str]) -> list[str]:
        """Return the JSON members of each answer's fields, except for `RESULT_COLUMNS`.

        A field that is constant across `answers` is encoded once, into a `%` format string.
        """
        records = [answer.as_dict() for answer in answers]
        member_formats = []
        varying_columns = []
        for field in records[0]:
            if field in RESULT_COLUMNS:
                continue
            values = list(map(itemgetter(field), records))
            if field == "evidence" and evidence:
                values = [[*evidence, *row_evidence] for row_evidence in values]
            key_format = _encode_for_format(self._get_detail_key(field))
            if field not in _PER_ROW_FIELDS and values.count(values[0]) == len(values):
                member_formats.append(f"{key_format}: {_encode_for_format(values[0])}")
            else:
                member_formats.append(f"{key_format}: %s")
                varying_columns.append(encode_json_values(values))
        row_format = ", ".join(member_formats)
        return [row_format % row for row in zip(*varying_columns, strict=True)]

    def _get_detail_key(self, field: str) -> str:
        """Return the JSON key of the result's `field`, with the status column's prefix."""
        if field not in self._detail_keys:
            prefix = self._status_name.removesuffix("status")
            self._detail_keys[field] = self._name_allocator.allocate_name(prefix + field)
        return self._detail_keys[field]


def build_new_columns(buffers: Collection[AnswerBuffer], with_details: bool) -> NewColumns:
    """Concatenate the columns of `buffers`. `with_details` appends the JSON members column."""

    def iter_blocks() -> Iterator[tuple[Sequence[int], Columns]]:
        for blocks in zip(*(buffer.iter_blocks() for buffer in buffers), strict=True):
            row_numbers, column_groups, member_columns = zip(*blocks, strict=True)
            columns = [cells for column_group in column_groups for cells in column_group]
            if with_details:
                columns.append(list(map(", ".join, zip(*member_columns, strict=True))))
            yield row_numbers[0], columns

    names = [name for buffer in buffers for name in buffer.column_names]
    if with_details:
        names.append(JSON_MEMBERS_COLUMN)
    return NewColumns(names, iter_blocks)


def _encode_for_format(value: Any) -> str:
    """Return the JSON of `value`, escaped for use in a `%` format string."""
    return dumps(value).replace("%", "%%")
