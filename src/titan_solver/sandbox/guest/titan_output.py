"""Capture standard output, with a size limit and a record of the last printed value."""

import builtins
import io
import sys
from typing import Any

_print = builtins.print


class OutputLimit(BaseException):
    """The output exceeded its limit. It is not an `Exception`, so scripts do not catch it."""


class CapturedOutput(io.StringIO):
    """The standard output of one run, limited to `limit` characters."""

    def __init__(self, limit: int) -> None:
        super().__init__()
        self._limit = limit
        self._call_site: object = None
        self._values: list[object] = []
        self._line_start = 0

    def write(self, text: str) -> int:
        if self.tell() + len(text) > self._limit:
            raise OutputLimit
        return super().write(text)

    def print(self, *args: object, **keywords: Any) -> None:
        start = self.tell()
        _print(*args, **keywords)
        if self.tell() == start:
            return
        self.seek(self._line_start)
        line = self.read()
        is_single_value = len(args) == 1 and start == self._line_start and line.endswith("\n")
        continues_line = start != self._line_start
        if line.endswith("\n"):
            self._line_start = self.tell()
        if not line.strip():
            return
        caller = sys._getframe(1)
        call_site = (caller.f_code, caller.f_lasti)
        if continues_line and self._values:
            self._values.pop()
        elif call_site != self._call_site:
            self._values = []
        self._call_site = call_site
        self._values.append(args[0] if is_single_value else line.rstrip("\n "))

    def get_last_printed(self) -> object:
        """Return what the last `print` call wrote, as a list of lines if it ran in a loop."""
        if len(self._values) > 1:
            return self._values
        return self._values[0] if self._values else self.getvalue().strip() or None
