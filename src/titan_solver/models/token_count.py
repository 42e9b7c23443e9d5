"""Estimate token counts without a tokenizer, to replace or verify a server's count."""

import math
import re

MIN_CONTEXT_TOKENS = 1024
CHARACTERS_PER_TOKEN = 3  # Deliberately low, so that a cost limit triggers early rather than late.
# Tokenizers split text at least this finely, so the match count is a lower bound.
_PRETOKEN_PATTERN = re.compile(r"[A-Za-z]+|\d{1,3}|[^\sA-Za-z\d]{1,4}")


def estimate_token_count(text: str) -> int:
    return math.ceil(len(text) / CHARACTERS_PER_TOKEN)


def is_prompt_truncated(prompt: str, reported_tokens: int) -> bool:
    """Return whether `reported_tokens` shows that the server silently truncated `prompt`.

    Ollama truncates a prompt to its context length, or to half of that plus a few tokens, so a
    count at or just above a power of two is checked against a stricter estimate.
    """
    if reported_tokens < MIN_CONTEXT_TOKENS:
        return False
    power_of_two_offset = reported_tokens - 2 ** (reported_tokens.bit_length() - 1)
    if power_of_two_offset <= 3 and estimate_token_count(prompt) > 1.25 * reported_tokens:
        return True
    return reported_tokens < 0.9 * len(_PRETOKEN_PATTERN.findall(prompt))
