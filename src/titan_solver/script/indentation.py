"""Repair indentation and remove prose, so that code parses. Valid code is never changed."""

import re
import textwrap
from contextlib import suppress

from titan_solver.script.syntax import ENTRY_FUNCTION, collect_functions, has_return_value, parse

MAX_REPAIRS = 30
_CODE_LINE = re.compile(
    r"\s*(?:def \w+\(|class \w+[:(]|import \w|from [\w.]+ import |print\(|return\b|@\w"
    r"|(?:for|while|if|with|try)\b.*:\s*$|[A-Za-z_][\w.\[\]]*(?:, *\w+)*(?:: *\w+)? *[-+*/]?=[^=])"
)


def repair_indentation(code: str) -> str:
    """Return `code` reindented so that it parses, or raise `SyntaxError`."""
    for _ in range(MAX_REPAIRS):
        try:
            parse(code)
        except SyntaxError as error:
            repaired = _reindent(code, error)
            if repaired == code:
                raise
            code = repaired
        else:
            return code
    raise SyntaxError("its indentation is beyond repair")


def strip_prose(text: str) -> str:
    """Return the code in the unfenced `text`, or raise `SyntaxError`."""
    lines = text.split("\n")
    start = next((index for index, line in enumerate(lines) if _CODE_LINE.match(line)), None)
    if start is None:
        raise SyntaxError("there is no code")
    lines = lines[start:]
    first_prose_index = None
    for _ in range(MAX_REPAIRS):
        try:
            return repair_indentation("\n".join(lines))
        except SyntaxError as error:
            error_index = _find_error_line(lines, error)
            if error_index is None or not _is_prose(lines[error_index]):
                break
            first_prose_index = first_prose_index or error_index
            lines[error_index] = ""
    # Truncating is safe after a complete function, but not after top-level statements.
    code = repair_indentation("\n".join(lines[:first_prose_index]))
    if not collect_functions(parse(code).body):
        raise SyntaxError("prose and code are mixed")
    return code


def _find_error_line(lines: list[str], error: SyntaxError) -> int | None:
    # Repairs may have added a line, so search for the line's text instead of using its number.
    error_text = (error.text or "").strip()
    return next(
        (index for index, line in enumerate(lines) if error_text and line.strip() == error_text),
        None,
    )


def _is_prose(line: str) -> bool:
    broken_assignment = re.match(r"[a-z_][\w ]*=", line)
    return not (line[:1].isspace() or _CODE_LINE.match(line) or broken_assignment)


def _get_indent_width(line: str) -> int:
    return len(line) - len(line.lstrip())


def _reindent(code: str, error: SyntaxError) -> str:
    """Return `code` with one repair for `error`, or unchanged if none applies."""
    expanded = re.sub(r"(?m)^[ \t\xa0]+", lambda match: " " * len(match[0].expandtabs(4)), code)
    if expanded != code:
        return expanded
    lines = code.split("\n")
    error_index = (error.lineno or 0) - 1
    if not isinstance(error, IndentationError) or not 0 <= error_index < len(lines):
        return code
    code_indexes = [
        index
        for index in range(error_index)
        if lines[index].strip() and not lines[index].lstrip().startswith("#")
    ]
    if not code_indexes:
        return _wrap_or_dedent(code)
    indent_width = _get_indent_width(lines[error_index])
    previous_index = code_indexes[-1]
    if "after function definition" in error.msg:
        return_indexes = [
            index
            for index in range(error_index, len(lines))
            if re.match(r"\s*return\b", lines[index])
        ]
        for index in range(error_index, return_indexes[-1] + 1 if return_indexes else error_index):
            lines[index] = "    " + lines[index]
    elif "unexpected indent" in error.msg and len(code_indexes) == 1:
        # Stripping the reply removed the indentation of its first line.
        lines[previous_index] = " " * indent_width + lines[previous_index].lstrip()
    elif "unexpected indent" in error.msg:
        lines[error_index] = (
            " " * _get_indent_width(lines[previous_index]) + lines[error_index].lstrip()
        )
    elif "unindent" in error.msg:
        # A line halfway between two levels is ambiguous, and remains an error.
        levels = [
            level
            for level in {_get_indent_width(lines[index]) for index in code_indexes}
            if abs(level - indent_width) == 1
        ]
        if len(levels) == 1:
            lines[error_index] = " " * levels[0] + lines[error_index].lstrip()
    return "\n".join(lines)


def _wrap_or_dedent(body: str) -> str:
    """Repair `body`, whose first line is indented: it is a function body or a quoted program."""
    with suppress(SyntaxError):  # Perhaps only the first line has an extra space.
        parse(body.lstrip())
        return body.lstrip()
    code = f"def {ENTRY_FUNCTION}():\n" + body.lstrip("\n")
    try:
        function_body = collect_functions(parse(code).body)[ENTRY_FUNCTION].body
    except SyntaxError:
        return code if re.search(r"(?m)^\s+return\b", body) else textwrap.dedent(body)
    program = textwrap.dedent(body)
    return code if has_return_value(function_body) or program == body else program
