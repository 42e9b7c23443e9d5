"""The script requests (drafts) that `auto` sends to the model, and its call budget."""

from dataclasses import dataclass, field

from titan_solver.methods import titan
from titan_solver.methods.inquiry import Inquiry, ReplyStyle
from titan_solver.result import Attempt
lazy from titan_solver.tables.foreign_keys import insert_lookup_dicts

CORRECTION_STEP = "correction"  # The comment with which a draft marks a follow-up as a correction


@dataclass(frozen=True)
class Draft:
    """A request for one script: the template named `prompt`, its `fields`, and a reply `style`."""

    prompt: str
    style: ReplyStyle = "function"
    temperature: float = 0.0
    phase: str = "draft"
    fields: dict[str, str] = field(default_factory=dict)

    @property
    def call_count(self) -> int:
        return 3 if self is TITAN_DRAFT else 1

    async def generate_attempt(self, inquiry: Inquiry) -> Attempt:
        """Request the script from the model and run it."""
        if self is TITAN_DRAFT:
            return await titan.run_titan(inquiry)
        prompt = inquiry.prompt(self.prompt, **self.fields)
        return await inquiry.run(await inquiry.ask(self.phase, prompt, self.style))


@dataclass(frozen=True)
class TableDraft(Draft):
    """A request for a script or a query on tables.

    The template field `more` is appended to the prompt. `is_brief` selects the short table
    description. `prefill` starts the reply, for models that support prefilling.
    """

    is_brief: bool = False
    prefill: str = ""

    async def generate_attempt(self, inquiry: Inquiry) -> Attempt:
        """Request the script or query from the model and parse it, without running it."""
        is_sql = self.style == "query"
        description, hints = inquiry.describe_tables(is_sql, self.is_brief)
        if inquiry.task.previous_turn and not self.is_brief and not is_sql:
            hints.append(
                "If the user says that the last answer was computed wrongly, "
                f"add the comment `# {CORRECTION_STEP}`."
            )
        question = "\n".join([inquiry.format_question(with_tables=False), *hints])
        fields = {"more": "", **self.fields, "tables": description, "question": question}
        prompt = inquiry.render_template(self.prompt, **fields).rstrip()
        reply = await inquiry.ask(self.phase, prompt, self.style, self.prefill)
        assert inquiry.task.data
        return inquiry.parse_reply(insert_lookup_dicts(reply, inquiry.task.data), is_sql)


TITAN_DRAFT = Draft("script")  # Runs the three phases of the TITAN method.


def build_repair_draft(attempt: Attempt, problem: str) -> Draft:
    """Return a draft that asks the model to fix `problem` in the script of `attempt`."""
    fields = {"script": attempt.script or "", "error": f"{problem}."}
    return Draft("repair", phase="repair", fields=fields)


def build_recheck_draft(attempt: Attempt) -> Draft:
    """Return a draft that asks the model to recheck a script whose search found nothing."""
    return Draft("second_look", phase="second look", fields={"script": attempt.script or ""})


@dataclass
class CallBudget:
    """The number of model calls that a question may still make."""

    remaining_calls: int

    def try_spend(self, call_count: int = 1) -> bool:
        """Deduct `call_count` calls. Return False and deduct nothing if too few remain."""
        if call_count > self.remaining_calls:
            return False
        self.remaining_calls -= call_count
        return True
