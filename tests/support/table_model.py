"""A scripted model for questions about tables."""

import json

from titan_solver import Reply, Solver


class FakeTableModel:
    """`python` is a script's body and `sql` a query, or each is a list of successive replies.

    If one of them is None, every prompt gets the other. `verdict` answers whether an assumed
    number is a constant. Without a `review_verdict`, the reply to a review cannot be parsed.
    """

    name = "bilingual"

    def __init__(self, python, sql=None, verdict="no", parameters="rows", review_verdict=None):
        self.prompts = []
        self._scripts = [python] if isinstance(python, str) else python
        self._queries = [sql] if isinstance(sql, str) else sql
        self._verdict = verdict
        self._parameters = parameters
        self._review_verdict = review_verdict

    def __call__(self, request):
        """Return the reply to a request that a `ScriptedServer` received."""
        return self.write(request.prompt)

    def write(self, prompt):
        self.prompts.append(prompt)
        if "verdict" in prompt:
            return json.dumps({"verdict": self._review_verdict, "program": 1, "reason": "Checked."})
        if "Choice: yes" in prompt:
            return f"Choice: {self._verdict}"
        is_query = self._queries and ("SQL" in prompt or not self._scripts)
        replies = self._queries if is_query else self._scripts
        code = replies.pop(0) if len(replies) > 1 else replies[0]
        if is_query:
            return f"```sql\n{code}\n```"
        body = code if "return " in code else f"return {code}"
        return f"```python\ndef solution({self._parameters}):\n    {body}\n```"

    async def complete(self, request):
        return Reply(self.write(request.prompt))

    async def aclose(self):
        pass


def build_sequence_model(*drafts, **options):
    """Return a model that replies with each of `drafts`, a script and a query, in order."""
    scripts = [script for script, _ in drafts]
    queries = [query for _, query in drafts]
    return FakeTableModel(scripts, queries, **options)


def ask(question, model, data, **options):
    return Solver(model=model, reuse=False, **options).solve(question, data=data)


def collect_rule_ids(result):
    return {finding.rule for finding in result.findings}
