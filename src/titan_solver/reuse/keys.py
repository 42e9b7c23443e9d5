"""Compute the exact keys under which scripts are stored. There is no similarity matching."""

import functools
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from titan_solver._support.digest import compute_digest
from titan_solver.question.pattern import QuestionPattern


class PatternKeys(NamedTuple):
    """The digests of a question pattern after normalization and as written.

    `verbatim` is for a script that uses some of the question's unquoted words as data.
    """

    normalized: str
    verbatim: str


@functools.lru_cache(maxsize=256)
def compute_pattern_keys(pattern: QuestionPattern, model_identity: str) -> PatternKeys:
    return PatternKeys(
        normalized=compute_digest([model_identity, *pattern.normalize()]),
        verbatim=compute_digest([model_identity, *pattern]),
    )


def compute_script_key(pattern_key: str, mask: Collection[int], values: Sequence[Any]) -> str:
    """Return the digest of `pattern_key` and of the `values` whose indexes are not in `mask`."""
    fixed_values = [None if index in mask else value for index, value in enumerate(values)]
    return compute_digest([pattern_key, fixed_values])
