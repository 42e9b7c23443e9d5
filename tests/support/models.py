"""A model with fixed replies, and helpers for writing them."""

from titan_solver import Reply, Solver


class ScriptedModel:
    """An in-process model; `reply` is a string or a function of the request."""

    name = "scripted"

    def __init__(self, reply):
        self.reply = reply
        self.requests = []

    async def complete(self, request):
        self.requests.append(request)
        reply = self.reply(request) if callable(self.reply) else self.reply
        return Reply(reply) if isinstance(reply, str) else reply

    async def aclose(self):
        pass


def solve_with_reply(reply, question="What is it?", type=None, **options):
    solver = Solver(model=ScriptedModel(reply), **{"method": "pal-zs", **options})
    return solver.solve(question, type=type)


def wrap_code(code):
    return f"```python\n{code}\n```"
