"""A scripted model with Python drafts, SQL drafts and a review reply."""

import json

from titan_solver import Reply, Solver


class FakeReviewModel:
    """Selects its reply by the words "verdict" and "SQL" in the prompt, as documented.

    `python` is a function body or an expression, and `sql` a query. Each may be a list, whose items
    are used in order and whose last item repeats. A draft that starts with `def ` is complete,
    and one that ends with a period is prose. `review` is a JSON object, or the text of the reply.
    `constant_reply` answers whether an assumed number is a constant.
    """

    name = "reviewer"

    def __init__(self, python, sql=(), review="", parameters="rows", constant_reply="Choice: no"):
        self.prompts = []
        self._scripts = [python] if isinstance(python, str) else list(python)
        self._queries = [sql] if isinstance(sql, str) else list(sql)
        self._review = review if isinstance(review, str) else json.dumps(review)
        self._parameters = parameters
        self._constant_reply = constant_reply

    @property
    def review_prompts(self):
        return [prompt for prompt in self.prompts if "verdict" in prompt]

    async def complete(self, request):
        self.prompts.append(request.prompt)
        return Reply(self._select_reply(request.prompt))

    async def aclose(self):
        pass

    def solve(self, question, data=None, **options):
        """Return the result of `question` from a new solver with this model and `options`."""
        context = {name: options.pop(name, None) for name in ("history", "accept", "trace")}
        with Solver(model=self, **options) as solver:
            return solver.solve(question, data=data, **context)

    def _select_reply(self, prompt):
        if "verdict" in prompt:
            return self._review
        if "Choice: yes" in prompt:
            return self._constant_reply
        is_query = "SQL" in prompt
        drafts = self._queries if is_query else self._scripts
        draft = drafts.pop(0) if len(drafts) > 1 else drafts[0]
        if draft.endswith("."):
            return draft
        return f"```sql\n{draft}\n```" if is_query else format_script(draft, self._parameters)


def format_script(code, parameters="rows"):
    """Return a reply with `code`, which is a function, its body or its return expression."""
    if not code.startswith(("def ", "import ", "from ")):
        lines = code.splitlines() if "return " in code else [f"return {code}"]
        code = "\n    ".join([f"def solution({parameters}):", *lines])
    return f"```python\n{code}\n```"


def build_review(verdict, reason="It is plausible.", program=1, **fields):
    return {"verdict": verdict, "program": program, "reason": reason, **fields}


def list_candidate_values(result):
    return [candidate.value for candidate in result.candidates]


def list_resolutions(result):
    return [(finding.rule, finding.resolution) for finding in result.findings]
