"""Load and render the packaged prompt templates and the user's overrides."""

import functools
from collections import defaultdict
from pathlib import Path
from string import Template

from titan_solver.errors import UsageError
from titan_solver.settings import FilePath

PACKAGED_PROMPT_DIRECTORY = Path(__file__).with_name("prompts")


class Prompts:
    """Prompt templates by name. `overrides` holds those from the user's `override_directory`."""

    def __init__(self, override_directory: FilePath | None = None) -> None:
        self.templates = _read_templates(PACKAGED_PROMPT_DIRECTORY)
        self.overrides: dict[str, str] = {}
        if override_directory is None:
            return
        self.overrides = _read_templates(Path(override_directory))
        if not self.overrides:
            raise UsageError(
                f"The prompts directory {override_directory} contains no .txt files",
                hint=f"copy templates from {PACKAGED_PROMPT_DIRECTORY}",
                parameter="prompts",
            )
        for name, text in self.overrides.items():
            _validate_override(name, text, self.templates.get(name))
        self.templates |= self.overrides

    def render(self, name: str, **fields: str) -> str:
        """Return the template `name` with `fields` substituted."""
        try:
            return Template(self.templates[name]).substitute(fields)
        except KeyError as missing_key:
            raise UsageError(
                f"The prompt {name}.txt is missing or has no value for {missing_key}",
                hint="check --prompts",
                parameter="prompts",
                client_hint="check the server's prompts setting",
            ) from None

    def get_static_prefix_length(self, prompt: str) -> int:
        """Return the length of the lines of `prompt` that precede its template's first field."""
        prefixes = (_get_static_prefix(template) for template in self.templates.values())
        return max((len(prefix) for prefix in prefixes if prompt.startswith(prefix)), default=0)


@functools.lru_cache(maxsize=256)
def _get_static_prefix(template: str) -> str:
    """Return the complete lines of `template` before its first field."""
    rendered = Template(template).substitute(defaultdict(lambda: "\0"))
    before_first_field = rendered.partition("\0")[0]
    return before_first_field[: before_first_field.rfind("\n") + 1]


def _read_templates(directory: Path) -> dict[str, str]:
    templates = {}
    for path in directory.glob("*.txt"):
        try:
            templates[path.stem] = path.read_text(encoding="utf-8-sig").strip()
        except UnicodeDecodeError:
            raise UsageError(
                f"The prompt {path} is not valid UTF-8",
                hint="save it as UTF-8",
                parameter="prompts",
            ) from None
    return templates


def _validate_override(name: str, text: str, packaged_text: str | None) -> None:
    """Raise `UsageError` if `text` is malformed, omits `$question` or has an unknown field.

    `packaged_text` is the template that it replaces, if any. A new template may have any fields.
    """
    template = Template(text)
    if not template.is_valid():
        raise UsageError(
            f"The prompt {name}.txt has an unescaped $",
            hint="write $$ for a dollar sign",
            parameter="prompts",
        )
    fields = set(template.get_identifiers())
    allowed_fields = set(Template(packaged_text).get_identifiers()) if packaged_text else fields
    requires_question = not packaged_text or "question" in allowed_fields
    if (requires_question and "question" not in fields) or fields - allowed_fields:
        field_list = ", ".join(f"${field}" for field in sorted(allowed_fields | {"question"}))
        raise UsageError(
            f"The prompt {name}.txt must use $question, and no fields other than {field_list}.",
            parameter="prompts",
        )
