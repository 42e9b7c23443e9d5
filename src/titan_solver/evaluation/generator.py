"""Generate random questions, with computed targets, for the paper's four text datasets."""

import random
import string
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from typing import Any

from titan_solver.errors import UsageError
from titan_solver.evaluation.question_templates import QUESTION_TEMPLATES

MAX_COUNT = 1_000_000
LETTERS = string.ascii_lowercase
WORDS = """
    a an at by in of on to up and big cat far fog hen ink map old owl red sky the wet barn calm
    cold dusk fern gate hill kite lamp mill pond rain sail warm wind amber bread cliff cloud field
    grass horse night quiet river stone train wheel basket candle forest garden harbour kettle
    ladder meadow narrow orchard pebble silver thunder valley village whistle window yellow
""".split()

# The values of a question template's fields, and the target.
type TaskInstance = tuple[dict[str, Any], Any]


def _sample_word(rng: random.Random, alphabet: str = LETTERS, min_length: int = 4) -> str:
    return "".join(rng.choices(alphabet, k=rng.randint(min_length, 12)))


def _sample_sentence(rng: random.Random) -> list[str]:
    return rng.sample(WORDS, rng.randint(2, 8))


def _insert_randomly(rng: random.Random, text: str, part: str) -> str:
    index = rng.randint(1, len(text) - 1)
    return text[:index] + part + text[index:]


def _shuffle_options(rng: random.Random, answer: str, distractors: list[str]) -> list[str]:
    return rng.sample([answer, *distractors], 3)


def _generate_lacks_part(rng: random.Random) -> TaskInstance:
    part = _sample_word(rng)[:3]
    answer = _sample_word(rng, LETTERS.replace(part[0], ""))
    distractors = [_insert_randomly(rng, _sample_word(rng), part) for _ in range(2)]
    return {"part": part, "options": _shuffle_options(rng, answer, distractors)}, answer


def _generate_most_distinct(rng: random.Random) -> TaskInstance:
    while True:
        alphabet = "".join(rng.sample(LETTERS, 9))
        first = alphabet[0]
        second = alphabet[1]
        options = [_sample_word(rng, alphabet) for _ in range(3)]
        counts = [len(set(word.replace(first, second))) for word in options]
        if counts.count(max(counts)) == 1:
            fields = {"first": first, "second": second, "options": options}
            return fields, options[counts.index(max(counts))]


def _generate_exactly_once(rng: random.Random) -> TaskInstance:
    part = _sample_word(rng)[:4]
    filler = "".join(letter for letter in LETTERS if letter not in part)

    def sample_phrase(occurrence_count: int) -> str:
        words = [part] * occurrence_count + [
            _sample_word(rng, filler) for _ in range(rng.randint(1, 2))
        ]
        return " ".join(rng.sample(words, len(words)))

    answer = sample_phrase(1)
    distractors = [sample_phrase(rng.choice([0, 2, 3])) for _ in range(2)]
    example = sample_phrase(1)
    options = _shuffle_options(rng, answer, distractors)
    return {"part": part, "example": example, "options": options}, answer


def _generate_starts_with(rng: random.Random) -> TaskInstance:
    answer, *distractors = [letter + _sample_word(rng) for letter in rng.sample(LETTERS, 3)]
    return {"letter": answer[0], "options": _shuffle_options(rng, answer, distractors)}, answer


def _generate_long_words(rng: random.Random) -> TaskInstance:
    words = _sample_sentence(rng)
    length = rng.randint(3, 6)
    return {"text": " ".join(words), "length": length}, sum(len(word) >= length for word in words)


def _generate_digits(rng: random.Random) -> TaskInstance:
    text = _sample_word(rng, string.ascii_letters + string.digits * 3)
    return {"text": text}, sum(map(str.isdigit, text))


def _generate_letter_count(rng: random.Random) -> TaskInstance:
    alphabet = "".join(rng.sample(LETTERS, 4))
    text = _sample_word(rng, alphabet + alphabet.upper())
    return {"text": text, "letter": alphabet[0]}, text.lower().count(alphabet[0])


def _generate_distinct_letters(rng: random.Random) -> TaskInstance:
    text = _sample_word(rng, string.ascii_letters)
    return {"text": text}, len(set(text.lower()))


def _generate_vowels(rng: random.Random) -> TaskInstance:
    # "y" is excluded, because it is ambiguous whether it is a vowel.
    text = _sample_word(rng, LETTERS.replace("y", "") + "aeiou")
    return {"text": text}, sum(letter in "aeiou" for letter in text)


def _generate_has_space(rng: random.Random) -> TaskInstance:
    text = _insert_randomly(rng, _sample_word(rng), rng.choice(["", " "]))
    return {"text": text}, int(" " in text)


def _generate_case_differs(rng: random.Random) -> TaskInstance:
    first = _sample_word(rng, string.ascii_letters)
    index = rng.randrange(len(first))
    second = rng.choice([first, first[:index] + first[index].swapcase() + first[index + 1 :]])
    return {"first": first, "second": second}, int(first != second)


def _generate_many_spaces(rng: random.Random) -> TaskInstance:
    text = " ".join(_sample_sentence(rng))
    limit = rng.randint(2, 5)
    return {"text": text, "limit": limit}, int(text.count(" ") > limit)


def _generate_repeats_word(rng: random.Random) -> TaskInstance:
    words = _sample_sentence(rng)
    words += rng.sample(words, rng.randint(0, 1))
    rng.shuffle(words)
    return {"text": " ".join(words)}, int(len(set(words)) < len(words))


def _generate_spelling_differs(rng: random.Random) -> TaskInstance:
    letter, equivalent, unrelated = rng.sample(LETTERS, 3)
    first = _insert_randomly(rng, _sample_word(rng), letter)
    second = first.replace(letter, rng.choice([equivalent, unrelated]), 1)
    differs = first.replace(letter, equivalent) != second.replace(letter, equivalent)
    return {"one": letter, "other": equivalent, "first": first, "second": second}, int(differs)


def _generate_initials(rng: random.Random) -> TaskInstance:
    words = _sample_sentence(rng)
    return {"text": " ".join(words)}, "".join(word[0] for word in words)


def _generate_swap_first_two(rng: random.Random) -> TaskInstance:
    text = _sample_word(rng)
    return {"text": text}, text[1] + text[0] + text[2:]


def _generate_replace_last(rng: random.Random) -> TaskInstance:
    text = _sample_word(rng)
    letter = rng.choice(LETTERS)
    return {"text": text, "letter": letter}, text[:-1] + letter


def _generate_capitalise(rng: random.Random) -> TaskInstance:
    text = _sample_word(rng)
    return {"text": text}, text.capitalize()


def _generate_trade_initials(rng: random.Random) -> TaskInstance:
    first = _sample_word(rng)
    second = _sample_word(rng)
    return {"words": [first, second]}, [second[0] + first[1:], first[0] + second[1:]]


# Maps a dataset name to its generators by task id. The ids are the keys of `QUESTION_TEMPLATES`,
# and appear in the output.
TASKS: dict[str, dict[str, Callable[[random.Random], TaskInstance]]] = {
    "finding": {
        "lacks_part": _generate_lacks_part,
        "most_distinct": _generate_most_distinct,
        "exactly_once": _generate_exactly_once,
        "starts_with": _generate_starts_with,
    },
    "counting": {
        "long_words": _generate_long_words,
        "digits": _generate_digits,
        "letter_count": _generate_letter_count,
        "distinct_letters": _generate_distinct_letters,
        "vowels": _generate_vowels,
    },
    "true-false": {
        "has_space": _generate_has_space,
        "case_differs": _generate_case_differs,
        "many_spaces": _generate_many_spaces,
        "repeats_word": _generate_repeats_word,
        "spelling_differs": _generate_spelling_differs,
    },
    "generative": {
        "initials": _generate_initials,
        "swap_first_two": _generate_swap_first_two,
        "replace_last": _generate_replace_last,
        "capitalise": _generate_capitalise,
        "trade_initials": _generate_trade_initials,
    },
}


def generate(sets: list[str], count: int, seed: int = 0) -> Iterator[dict[str, Any]]:
    """Yield `count` rows for each of `sets`, cycling through its tasks.

    Each row has the keys `input`, `target`, `set` and `task`. The same `seed` gives the same rows.
    """
    for set_name in sets:
        if set_name not in TASKS:
            raise UsageError(
                f"The set {set_name} can't be generated",
                hint=f"use any of {', '.join(TASKS)}",
                parameter="sets",
            )
    if not 1 <= count <= MAX_COUNT:
        raise UsageError(f"--count is {count}", hint=f"give 1 to {MAX_COUNT:,}", parameter="count")
    for set_name in dict.fromkeys(sets):
        rng = random.Random(f"{seed} {set_name}")
        for task_id, generate_instance in islice(cycle(TASKS[set_name].items()), count):
            fields, target = generate_instance(rng)
            question = rng.choice(QUESTION_TEMPLATES[task_id]).format(**fields)
            yield {"input": question, "target": target, "set": set_name, "task": task_id}
