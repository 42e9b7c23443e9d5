"""Run one solver in a subprocess: read questions as JSON, and write answers and durations.

The peers run in their own venvs, so each solver's library is imported only if it is selected.
"""

import json
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stdout

MAX_STEPS = 2


def open_solver(name: str, url: str) -> Callable[[str], object]:
    if name.startswith("titan"):
        from titan_solver import Solver

        method = "pal-zs" if name.endswith("one call") else "auto"
        solver = Solver(model="m", base_url=url, method=method, reuse=name.endswith("reuse"))
        return lambda question: solver.solve(question).answer
    if name == "smolagents":
        from smolagents import CodeAgent, OpenAIServerModel

        model = OpenAIServerModel("m", api_base=url, api_key="none", temperature=0)
        options = {"max_steps": MAX_STEPS, "verbosity_level": -1}
        return lambda question: CodeAgent([], model, **options).run(question)
    import dspy

    dspy.configure(
        lm=dspy.LM("openai/m", "chat", api_base=url, api_key="none", cache=False, temperature=0)
    )
    module = getattr(dspy, name.removeprefix("DSPy "))
    program = module("question -> answer", MAX_STEPS, interpreter_factory=dspy.LocalInterpreter)
    return lambda question: program(question=question).answer


def main(name: str, url: str, worker_count: str) -> None:
    questions = json.load(sys.stdin)

    def time_question(question: str) -> tuple[str | None, float]:
        start_time = time.perf_counter()
        try:
            answer = str(solve(question))
        except Exception as error:
            print(repr(error), file=sys.stderr)
            answer = None
        return answer, time.perf_counter() - start_time

    with redirect_stdout(sys.stderr):
        solve = open_solver(name, url)
        with ThreadPoolExecutor(int(worker_count)) as pool:
            results = list(pool.map(time_question, questions))
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
