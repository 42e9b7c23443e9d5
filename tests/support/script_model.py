"""A scripted model that writes two different correct scripts for each known question template."""

import ast
import re

from titan_solver import Reply

_SLOT_PATTERNS = {"number": r"-?\d+(?:\.\d+)?", "text": r'[^"\n]*', "list": r"\[[^]\n]*\]"}
_TEXT_SLOT_NAMES = {"word", "text", "letter", "part"}


def _get_slot_type(name):
    if name in _TEXT_SLOT_NAMES:
        return "text"
    return "list" if name == "items" else "number"


class FakeScriptModel:
    """`skills` maps a question template with {slots} to one or two expressions that answer it."""

    name = "programmer"

    def __init__(self, skills):
        self.calls = 0
        self.prompts = []
        self.skills = [(_compile_template(template), bodies) for template, bodies in skills.items()]

    def __call__(self, request):
        """Return the reply to a request that a `ScriptedServer` received."""
        return self.write(request.prompt)

    def write(self, prompt):
        self.calls += 1
        self.prompts.append(prompt)
        for pattern, bodies in self.skills:
            if match := pattern.search(prompt):
                bodies = [bodies] * 2 if isinstance(bodies, str) else bodies
                values = {
                    name: text if _get_slot_type(name) == "text" else ast.literal_eval(text)
                    for name, text in match.groupdict().items()
                }
                parameters = ["rows"] if "rows" in bodies[0] else []
                parameters += [f"{name}={value!r}" for name, value in values.items()]
                signature = f"def solution({', '.join(parameters)}):\n    # Compute it.\n"
                if "Begin with what is asked" in prompt:
                    return f"```python\n{signature}    value = {bodies[1]}\n    return value\n```"
                return f"```python\n{signature}    return {bodies[0]}\n```"
        return "I don't know."

    async def complete(self, request):
        return Reply(self.write(request.prompt))

    async def aclose(self):
        pass


def _compile_template(template):
    parts = re.split(r"\{(\w+)\}", template)
    parts[::2] = map(re.escape, parts[::2])
    parts[1::2] = [f"(?P<{name}>{_SLOT_PATTERNS[_get_slot_type(name)]})" for name in parts[1::2]]
    return re.compile("".join(parts))


SKILLS = {
    'How many "{letter}" are in "{word}"?': ("word.count(letter)", "len(word.split(letter)) - 1"),
    'How many vowels are in "{word}"?': "sum(c in 'aeiou' for c in word.lower())",
    'Reverse "{word}".': ("word[::-1]", "''.join(reversed(word))"),
    "What is {a} plus {b}?": "a + b",
    "What is {a} minus {b}?": "a - b",
    "What is {a} times {b}?": "a * b",
    "What is {a} over {b}?": "a / b",
    "Add up {items}.": "sum(items)",
    "How many rows?": "len(rows)",
    "Total price?": "sum(row['price'] for row in rows)",
    "How many prices are above {limit}?": "sum(row['price'] > limit for row in rows)",
}
# The questions of the manual's examples.
MANUAL = {
    "A tram has {riders} riders and {more} more get on.": "riders + more",
    "What does a ${price} coat cost at {off}% off?": "price * (100 - off) / 100",
    "What is the VAT on {net} at {rate}%, to the cent?": "round(net * rate / 100, 2)",
    "How many pallets of {size} do {boxes} boxes need?": "math.ceil(boxes / size)",
    "A crate weighs {crate} kg and its load {load} kg.": "crate + load",
    "What do {count} items at ${price} each cost?": "count * price",
}
