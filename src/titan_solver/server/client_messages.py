"""Convert messages for HTTP and MCP clients, which have no command line.

Flags become request fields or server settings, and the server's directories are removed from
paths. Only tokens are translated, never sentences: an error that needs different advice for a
client sets `TitanError.client_hint`.
"""

import re
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from titan_solver.errors import TitanError
from titan_solver.result import Result
from titan_solver.settings import FileOptions, Settings

# The request field for each parameter or flag that has one
_REQUEST_FIELDS = {
    **{name: name for name in [*FileOptions.__annotations__, "accept", "name", "question", "type"]},
    "month_first": "day_first",
    "example": "examples",
    "examples": "examples",
    "data": "tables",
}
_SERVER_SETTINGS = frozenset(setting.name for setting in fields(Settings))

# The argument of --example or --data: KEY=VALUE, optionally quoted by `shlex.quote`
_ARGUMENT = r"""'[^']*'(?:"'"'[^']*')*|[\w@%+:,./-]*=(?:[\w@%+=:,./-]*[\w@%+=/-])?"""
_FLAG = re.compile(rf"--(example|data) (?:{_ARGUMENT})|--([a-z]+(?:-[a-z]+)*)")
# One flag, or several joined by "or". A flag directly after a quote is quoted data, such as a cell.
_FLAG_ALTERNATIVES = re.compile(
    rf"(?P<article>\b(?:[Aa]n?|[Tt]he) (?:\w+er )?)?(?<![\w'\"-])"
    rf"(?P<flags>(?:{_FLAG.pattern})(?: or (?:{_FLAG.pattern}))*)"
)
_COMMAND = re.compile(r"`(titan [^`]*)`")
_redacted_prefixes: list[re.Pattern[str]] = []


def redact_directory(directory: Path, depth: int = 0) -> None:
    """Remove `directory`, and `depth` levels below it, from the paths in all later messages."""
    if directory.is_absolute() and directory.name:
        subdirectories = r"[/\\]\w+" * depth
        _redacted_prefixes.append(re.compile(re.escape(str(directory)) + subdirectories + r"[/\\]"))


def format_client_error(error: Exception) -> str:
    """Return the message of `error` for a client, with its `client_hint` in place of its `hint`."""
    if not isinstance(error, TitanError) or error.client_hint == error.hint:
        return to_client_message(str(error))
    if error.client_hint:
        return to_client_message(f"{error.message}; {error.client_hint}.")
    return to_client_message(f"{error.message}.")


def get_request_field(error: TitanError) -> str | None:
    """Return the request field that caused `error`, or None if its `parameter` is not one."""
    return _REQUEST_FIELDS.get(error.parameter or "")


def to_client_message(message: str) -> str:
    """Return `message` with its paths redacted, and its flags and commands translated."""
    for prefix in _redacted_prefixes:
        message = prefix.sub("", message)
    if "`titan " in message:
        message = _COMMAND.sub(r"the operator's command “\1”", message)
    if "--" in message:
        message = _FLAG_ALTERNATIVES.sub(_translate_alternatives, message)
    return message


def to_client_result(result: Result[Any]) -> Result[Any]:
    """Return `result` with its messages and its candidates' descriptions converted for a client."""
    if not (result.error or result.evidence or result.findings):
        return result
    return replace(
        result,
        error=result.error and to_client_message(result.error),
        needs=list(map(to_client_message, result.needs)),
        evidence=list(map(to_client_message, result.evidence)),
        findings=[
            replace(finding, message=to_client_message(finding.message))
            for finding in result.findings
        ],
        candidates=[
            replace(candidate, description=to_client_message(candidate.description))
            if candidate.description
            else candidate
            for candidate in result.candidates
        ],
    )


def _translate_alternatives(match: re.Match[str]) -> str:
    """Translate each flag of `match`, and merge the flags that map to the same request field."""
    article = match["article"] or ""
    translations = (_translate_flag(flag, bool(article)) for flag in _FLAG.finditer(match["flags"]))
    return article + " or ".join(dict.fromkeys(translations))


def _translate_flag(flag: re.Match[str], has_article: bool) -> str:
    """Return the request field or server setting for `flag`, or `flag` itself if it has neither."""
    name = (flag[1] or flag[2]).replace("-", "_")
    if name in _REQUEST_FIELDS:
        return f"`{_REQUEST_FIELDS[name]}`"
    if name not in _SERVER_SETTINGS:
        return flag[0]
    setting = f"{name.replace('_', ' ')} setting"
    return f"{setting} on the server" if has_article else f"the server's {setting}"
