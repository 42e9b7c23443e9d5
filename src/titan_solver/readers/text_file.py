"""Open a text file and detect its encoding."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TextIO

lazy import chardet

from titan_solver.errors import UsageError

BYTE_ORDER_MARK = "\ufeff"
REPLACEMENT_CHARACTER = "\ufffd"
ENCODINGS = (
    "utf-16 utf-16-le utf-16-be cp1252 cp1250 cp1251 cp1253 cp1254 cp932 gb18030 cp950 cp949"
).split()
_ZIP_SIGNATURE = b"PK\x03\x04"
_OLE_SIGNATURE = b"\xd0\xcf\x11\xe0"
_SAMPLE_BYTES = 2**17
# Detection is unreliable on short files, so the most common legacy encoding gets a prior.
_WINDOWS_1252_WEIGHT = 2
_ASCII = re.compile(r"[\x00-\x7f]+")


@dataclass(frozen=True)
class TextFile:
    """A path and its encoding.

    An invalid byte is read as U+FFFD if the encoding was detected, and is an error otherwise.
    """

    path: Path
    encoding: str
    is_encoding_detected: bool

    @classmethod
    def open(cls, path: Path, encoding: str | None) -> TextFile:
        """Check that `path` is not a workbook, and detect its encoding if `encoding` is None."""
        with path.open("rb") as file:
            signature = file.read(4)
        if signature in (_ZIP_SIGNATURE, _OLE_SIGNATURE):
            raise UsageError(
                f"Cannot read {path} as text: it has the ZIP or OLE signature of a workbook or an "
                "archive",
                hint="use its correct extension, such as .xlsx or .xls",
            )
        try:
            codec_name = codecs.lookup(encoding or _detect_encoding(path)).name.removesuffix("-sig")
        except LookupError:
            raise UsageError(
                f"The encoding {encoding} is unknown",
                hint="name one such as cp1252",
                parameter="encoding",
            ) from None
        if codec_name == "utf-16":  # An explicit byte order is preserved when writing the file.
            codec_name += "-be" if signature.startswith(codecs.BOM_UTF16_BE) else "-le"
        return cls(path, codec_name, is_encoding_detected=not encoding)

    @property
    def evidence(self) -> list[str]:
        if self.encoding.startswith("utf") or not self.is_encoding_detected:
            return []
        return [f"The file is read as {self.encoding}; --encoding overrides that."]

    @property
    def has_byte_order_mark(self) -> bool:
        with self.path.open(encoding=self.encoding, errors="replace") as file:
            return file.read(1) == BYTE_ORDER_MARK

    @contextmanager
    def open_lines(self, errors: str = "replace") -> Iterator[TextIO]:
        """Open the file, positioned after any byte order mark, without newline translation.

        The handler `errors` applies only if the encoding was detected.
        """
        errors = errors if self.is_encoding_detected else "strict"
        try:
            with self.path.open(encoding=self.encoding, errors=errors, newline="") as file:
                if file.read(1) != BYTE_ORDER_MARK:
                    file.seek(0)
                yield file
        except LookupError, UnicodeDecodeError:
            raise UsageError(
                f"{self.path} can't be read as {self.encoding}",
                hint="name its --encoding",
                parameter="encoding",
            ) from None


def _detect_encoding(path: Path) -> str:
    sample = _sample_non_ascii_lines(path)
    non_ascii_text = _ASCII.sub("", sample.decode(errors="replace"))
    is_mostly_valid = 2 * non_ascii_text.count(REPLACEMENT_CHARACTER) <= len(non_ascii_text)
    if is_mostly_valid and not _is_probably_utf16(sample):
        return "utf-8"
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=ENCODINGS)
    encoding = max(guesses, key=_score_guess)["encoding"] or "utf-8"
    if encoding == "Big5":
        encoding = "cp950"
    if sample.decode(encoding, "replace") == sample.decode("cp1252", "replace"):
        return "cp1252"
    return encoding


def _score_guess(guess: Any) -> float:
    confidence: float = guess["confidence"]
    return confidence * _WINDOWS_1252_WEIGHT if guess["encoding"] == "Windows-1252" else confidence


def _is_probably_utf16(content: bytes) -> bool:
    """Return whether more than 1/8 of the bytes are null."""
    return 8 * content.count(0) > len(content)


def _sample_non_ascii_lines(path: Path) -> bytes:
    """Return the first lines that are not pure ASCII, from anywhere in the file."""
    sample = b""
    with path.open("rb") as file:
        for buffer in iter(partial(file.read, _SAMPLE_BYTES), b""):
            if not sample and _is_probably_utf16(buffer):
                return buffer  # UTF-16 cannot be split into lines before it is decoded.
            if not buffer.isascii():
                lines = (buffer + file.readline(_SAMPLE_BYTES)).splitlines(keepends=True)
                sample += b"".join(line for line in lines if not line.isascii())
            if len(sample) >= _SAMPLE_BYTES // 4:
                break
    return sample
