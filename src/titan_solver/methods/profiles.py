"""Profiles, which configure `auto` for each class of model."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import cycle

from titan_solver.errors import UsageError
from titan_solver.methods.drafts import TITAN_DRAFT, Draft, TableDraft
from titan_solver.methods.inquiry import SAMPLING_TEMPERATURE
from titan_solver.models.presets import PRESETS
from titan_solver.settings import Settings, is_embedded
from titan_solver.validation.rule import ModelClass
from titan_solver.validation.runner import RuleSelection

MAX_COMPACT_PARAMETER_BILLIONS = 9
_PARAMETER_COUNT = re.compile(r"(?i)(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z\d])")


@dataclass(frozen=True)
class Profile:
    """The drafts and voting parameters for a class of model.

    `drafts` are requested in order, then `fallback_drafts`. After those, `drafts` are sampled
    repeatedly if `uses_sampling` is set or the user has asked for more calls.
    A question fails after `max_failed_attempts` attempts if none has a value.
    If `required_margin` is None, the model's agreement statistics determine it.
    `model_class` selects the rules, and `rule_weights` scale the vote of an attempt with a warning.
    With `repairs_errors`, the model is asked to fix a script that fails.
    With `uses_review`, it reviews findings and differing values once.
    With `requires_both_languages`, a value on tables needs a script and a query.
    With `requires_unanimity`, votes on tables cannot overrule a script that passes every rule.
    With `uses_named_inputs`, the model gets the question's strings, lists, dates and inline tables
    by name and does not copy them.
    With `uses_compact_prompts`, a table question gets worked examples and a brief description.
    """

    drafts: tuple[Draft, ...]
    max_calls: int
    max_failed_attempts: int
    model_class: ModelClass
    rule_weights: Mapping[str, float] = field(default_factory=dict)
    fallback_drafts: tuple[Draft, ...] = ()
    required_margin: float | None = None
    uses_sampling: bool = True
    repairs_errors: bool = False
    uses_review: bool = False
    requires_both_languages: bool = False
    requires_unanimity: bool = False
    uses_named_inputs: bool = False
    uses_compact_prompts: bool = False

    def with_table_drafts(self) -> Profile:
        """Return this profile for table questions: a script, a query and two variants of each."""
        is_brief = self.uses_compact_prompts
        prefix = "compact_" if self.uses_compact_prompts else ""
        script = TableDraft(f"{prefix}table_script", is_brief=is_brief)
        query = TableDraft(f"{prefix}table_query", "query", phase="query", is_brief=is_brief)
        comment_fields = {"more": "Begin with one short comment that says what to give."}
        loop_fields = {"more": "Use one plain loop over the rows."}
        cte_fields = {"more": "First select the rows that count, in a WITH clause."}
        fallback_drafts = (
            replace(query, fields=comment_fields, prefill="```sql\n-- The question asks for"),
            replace(script, fields=comment_fields, prefill="):\n    # The question asks for"),
            replace(script, fields=loop_fields, prefill="):\n    # One loop"),
            replace(query, fields=cte_fields, prefill="```sql\nWITH"),
        )
        return replace(
            self,
            drafts=(script, query),
            fallback_drafts=fallback_drafts,
        )

    def iter_drafts(self, settings: Settings) -> Iterator[Draft]:
        """Yield the drafts in request order. With sampling, the iterator is infinite."""
        yield from self.drafts
        yield from self.fallback_drafts
        if self.uses_sampling or settings.max_calls or settings.samples > len(self.drafts):
            yield from cycle(
                replace(draft, temperature=SAMPLING_TEMPERATURE) for draft in self.drafts
            )

    def select_rules(self, settings: Settings) -> RuleSelection:
        return RuleSelection(self.model_class, settings.disabled_rule_ids)

    def get_max_calls(self, settings: Settings) -> int:
        return settings.max_calls or max(self.max_calls, settings.samples)


# Small models follow examples better than instructions, and different prompts at temperature 0 are
# right more often than samples of the best one. A sample mostly repeats its prompt's mistake.
_COMPACT_PROFILE = Profile(
    (Draft("compact_code"), Draft("compact_steps", "steps"), Draft("compact_comments")),
    max_calls=6,
    max_failed_attempts=4,
    model_class="small",
    rule_weights={
        "input.invented": 0.75,
        "input.unused-number": 0.75,
        "input.unused-text": 0.75,
        "wording.unused-number": 0.5,
    },
    requires_both_languages=True,
    requires_unanimity=True,
    required_margin=2,
    uses_sampling=False,
    uses_named_inputs=True,
    uses_compact_prompts=True,
)
PROFILES = {
    "general": Profile(
        (Draft("draft"), Draft("draft_backward")),
        fallback_drafts=(TITAN_DRAFT,),
        max_calls=10,
        max_failed_attempts=4,
        model_class="large",
        repairs_errors=True,
        uses_review=True,
    ),
    "compact": _COMPACT_PROFILE,
    "weak": replace(_COMPACT_PROFILE, required_margin=3, uses_sampling=True),
    "weakest": replace(_COMPACT_PROFILE, required_margin=4, uses_sampling=True, max_calls=8),
}


def select_profile(model: str, settings: Settings) -> Profile:
    """Return the profile named in `settings`, or else the default for `model`."""
    name = settings.profile or _get_default_profile_name(model, settings)
    if name not in PROFILES:
        raise UsageError(
            f"There is no profile {name!r}",
            hint=f"use one of {', '.join(PROFILES)}",
            parameter="profile",
        )
    return PROFILES[name]


def _get_default_profile_name(model: str, settings: Settings) -> str:
    """Return the profile of the preset `model`, or else choose one by parameter count."""
    if is_embedded(model) and not settings.base_url:
        preset = PRESETS.get(model.removeprefix("local:"))
        return preset.profile if preset else "compact"
    # Open-weight models have their parameter count in their names, as in qwen3:4b.
    sizes_in_billions = [
        float(number) / 1000 if unit in "mM" else float(number)
        for number, unit in _PARAMETER_COUNT.findall(model)
    ]
    if sizes_in_billions and max(sizes_in_billions) <= MAX_COMPACT_PARAMETER_BILLIONS:
        return "compact"
    return "general"
