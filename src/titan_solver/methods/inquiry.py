"""The interface through which a method reads the question, calls the model and runs replies."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from titan_solver._support.jsonio import dumps
from titan_solver.errors import Fault, NoAnswerError
from titan_solver.events import Event, Listener
from titan_solver.execution.executor import Executor
from titan_solver.methods.missing_inputs import find_missing_input_in_text
from titan_solver.methods.named_inputs import describe_named_inputs, extract_named_inputs
from titan_solver.methods.prompting import Prompts
from titan_solver.methods.prose_parsing import parse_prose_attempt
from titan_solver.methods.trace import Trace
from titan_solver.methods.voting import VoteResult
from titan_solver.protocol import Model, Reply, Request
from titan_solver.question.analysis import analyze_question
from titan_solver.question.task import Task
from titan_solver.result import Attempt
from titan_solver.script import TOO_COMPLEX_MESSAGE, read_script
from titan_solver.script.extract import strip_thinking
from titan_solver.script.steps import parse_sql_steps, parse_steps
from titan_solver.settings import MAX_REPLY_CHARACTERS, Settings
from titan_solver.sql.program import find_query
from titan_solver.validation.runner import reject_attempt
from titan_solver.values.types import describe_answer_type
lazy from titan_solver.methods.table_prompt import TablePrompt
lazy from titan_solver.sql.reply import read_query

SAMPLING_TEMPERATURE = 0.7
_SCRIPT_ONLY_REPLY = re.compile(r"(?s)(?:```\w*\s+)?def solution\(((?!```).)*(?:```)?")
ReplyStyle = Literal[
    "prose",
    "answer",
    "verdict",
    "notes",
    "list",
    "steps",
    "function",
    "complete function",
    "query",
]


class _ReplyFormat(NamedTuple):
    """The prefill and stop sequences of a reply style, which keep a small model on the task.

    With `allow_truncated`, a reply that reaches the token limit is still usable.
    """

    prefill: str
    stop_sequences: tuple[str, ...] = ()
    allow_truncated: bool = False


_REPLY_FORMATS: dict[ReplyStyle, _ReplyFormat] = {
    "prose": _ReplyFormat(""),
    "answer": _ReplyFormat("Answer:", ("\n",)),
    "verdict": _ReplyFormat("Choice:", ("\n",), allow_truncated=True),
    "notes": _ReplyFormat("Goal:", ("```",), allow_truncated=True),
    "list": _ReplyFormat("Inputs:\n-", ("\n\n",), allow_truncated=True),
    "steps": _ReplyFormat("Steps:", ("\n```\n",)),
    "function": _ReplyFormat("```python\ndef solution", ("```",)),
    "complete function": _ReplyFormat("```python\ndef solution():", ("```",)),
    "query": _ReplyFormat("```sql\n", ("```",)),
}


@dataclass(frozen=True)
class Inquiry:
    """The context of one sample of a method on one question.

    It has no field for an evaluation's target, so none can leak into a prompt. `required_margin`
    is the vote margin that the model's agreement statistics require of a cross-checking method.
    """

    executor: Executor
    settings: Settings
    required_margin: float
    _trace: Trace
    _model: Model
    _prompts: Prompts
    _listener: Listener
    _sample_index: int = 0
    _temperature: float = 0.0
    _is_cross_check: bool = False
    _named_inputs: dict[str, Any] = field(default_factory=dict)
    _runs_by_program: dict[str, asyncio.Future[Attempt]] = field(default_factory=dict)

    @property
    def task(self) -> Task:
        return self.executor.task

    @property
    def question(self) -> str:
        return self.task.question

    @property
    def model_name(self) -> str:
        return self._trace.model

    def without_answer_type(self) -> Inquiry:
        """Return a copy for an auxiliary question, whose value may have any type."""
        executor = replace(self.executor, task=replace(self.task, type=None))
        return replace(self, executor=executor, _runs_by_program={})

    def with_sample(self, sample_index: int, temperature: float = SAMPLING_TEMPERATURE) -> Inquiry:
        """Return a copy whose model requests have `sample_index` and `temperature`."""
        return replace(self, _sample_index=sample_index, _temperature=temperature)

    def with_cross_check(self, uses_named_inputs: bool) -> Inquiry:
        """Return a copy for `auto`, whose scripts run on exact arithmetic.

        With `uses_named_inputs`, prompts pass the question's literals and inline tables by name.
        """
        named_inputs = {}
        if uses_named_inputs:
            named_inputs = extract_named_inputs(self.question, self.task.literals)
        return replace(self, _is_cross_check=True, _named_inputs=named_inputs)

    def prompt(self, name: str, question: str = "", **fields: str) -> str:
        """Render the template `name`.txt with `fields` and the question, including its hints."""
        return self.render_template(name, question=self.format_question(question), **fields)

    def render_template(self, name: str, **fields: str) -> str:
        """Render the template `name`.txt with `fields` only."""
        return self._prompts.render(name, **fields)

    def format_question(self, question: str = "", with_tables: bool = True) -> str:
        """Return `question` (by default the task's) followed by its prompt hints."""
        table_lines = []
        if with_tables and self.task.data:
            description, hints = self.describe_tables()
            if description:
                table_lines = [description, *hints]
        return append_hints(self.task, question, self._named_inputs, table_lines)

    def describe_tables(
        self, is_sql: bool = False, is_brief: bool = False
    ) -> tuple[str, list[str]]:
        """Return the prompt's description of the tables, and the hints for this question."""
        assert self.task.data
        table_prompt = TablePrompt(
            self.task.data, self.settings.preview_rows, self.question, is_brief
        )
        hints = table_prompt.describe_similar_cells(is_sql)
        if not is_sql:
            return table_prompt.render_for_python(), hints
        if analyze_question(self.task.last_turn).mentions_row_position:
            hints.append("The hidden column rowid numbers the rows as they stand in the table.")
        return table_prompt.render_for_sql(), hints

    async def ask(
        self, phase: str, prompt: str, style: ReplyStyle = "prose", opening: str = ""
    ) -> str:
        """Send `prompt` to the model and return the reply without its thinking block.

        `phase` labels the call in events and in the trace. `opening` replaces the prefill of
        `style`, for models that support prefilling. For a Python script on tables, it follows
        the table parameters in the function signature.
        """
        self._listener(Event("phase", phase))
        reply_format = _REPLY_FORMATS[style]
        tables = self.task.data
        if tables and reply_format.prefill.startswith("```python"):
            parameters = ", ".join(map(tables.get_query_name, tables))
            opening = f"```python\ndef solution({parameters}{opening}"
        request = Request(
            prompt=prompt,
            temperature=self._temperature,
            sample=self._sample_index,
            opening=opening or reply_format.prefill,
            closings=reply_format.stop_sequences,
            brief=reply_format.allow_truncated,
            fixed=self._prompts.get_static_prefix_length(prompt),
        )
        step = self._trace.add_step(
            self._sample_index, phase, prompt=prompt, temperature=self._temperature
        )
        reply = await self._model.complete(request)
        step["reply"] = replace(reply, text=reply.text[:MAX_REPLY_CHARACTERS]).to_dict()
        self._trace.usage += reply.usage
        return extract_reply_text(reply, reply_format.allow_truncated)

    async def run(self, reply: str) -> Attempt:
        """Extract the script from `reply`, normalize it and run it."""
        attempt = self.parse_reply(reply)
        if attempt.fault:
            return attempt
        try:
            return await self.run_attempt(attempt)
        except RecursionError:
            return Attempt(fault=Fault("reply", TOO_COMPLEX_MESSAGE))

    def parse_reply(self, reply: str, prefers_sql: bool = False) -> Attempt:
        """Return the script in `reply` as an attempt, without running it.

        In a cross-check on tables, a SQL query is accepted too: if `prefers_sql` is set, or if
        the reply defines no function.
        """
        task = self.task
        has_function = "def " in reply
        query = None
        if self._is_cross_check and task.data and (prefers_sql or not has_function):
            query = find_query(reply)
        try:
            steps = []
            if query and task.data:
                script = read_query(query, task.data, [literal.value for literal in task.literals])
                steps = parse_sql_steps(query)
            else:
                script = read_script(
                    reply, task.question_values, task.data or (), self._named_inputs
                )
                if self._is_cross_check:
                    steps = parse_steps(reply, script.text)
            return Attempt(
                inputs=script.inputs,
                steps=steps,
                script=script.text,
                program=script.program,
                exact=self._is_cross_check,
            )
        except NoAnswerError as error:
            if not has_function and (fault := find_missing_input_in_text(reply)):
                return Attempt(fault=fault, script=query)
            return Attempt(fault=error.fault, script=query)
        except RecursionError:
            return Attempt(fault=Fault("reply", TOO_COMPLEX_MESSAGE))

    def report_attempt(self, attempt: Attempt) -> None:
        """Add an `attempt` that the method ran itself to the trace, and notify the listener."""
        if attempt.program:
            self._record_run(attempt.program, attempt.value, attempt.error, output="")
            self._listener(Event("draft", "draft", attempt=attempt))

    async def run_attempt(self, attempt: Attempt) -> Attempt:
        """Run the program of `attempt`, and return the attempt with its value or fault."""
        self._listener(Event("phase", "run"))
        program = attempt.program or ""
        # Each distinct program runs once: its value is the same, and so is the cost of a timeout.
        if program not in self._runs_by_program:
            self._runs_by_program[program] = asyncio.ensure_future(self._run_program(program))
        executed = await self._runs_by_program[program]
        attempt = replace(
            executed, inputs=attempt.inputs, script=attempt.script, steps=attempt.steps
        )
        self._listener(Event("draft", "draft", attempt=attempt))
        return attempt

    async def read(self, reply: str) -> Attempt:
        """Parse the answer from a prose `reply`. If the reply is only a script, run it."""
        if _SCRIPT_ONLY_REPLY.fullmatch(reply.strip()):
            return await self.run(reply)
        if self.task.data:
            raise NoAnswerError("Prose can't use a whole table; choose a method with scripts.")
        attempt = Attempt(steps=split_nonblank_lines(reply), prose=reply)
        return parse_prose_attempt(attempt, self.task)

    async def _run_program(self, program: str) -> Attempt:
        attempt = Attempt(program=program, exact=self._is_cross_check)
        attempt, result = await self.executor.run(attempt)
        self._record_run(program, result.value, result.error, result.output)
        if self._is_cross_check or attempt.fault or not self.task.data:
            return attempt
        # A script that runs just as well without the table has answered from the preview.
        if await self.executor.can_run_without_table(program):
            return reject_attempt(
                attempt, "The script does not compute from the table that it is given"
            )
        return attempt

    def _record_run(self, program: str, value: Any, error: str | None, output: str) -> None:
        self._trace.add_step(
            self._sample_index, "run", program=program, value=value, error=error, output=output
        )


MethodFunction = Callable[[Inquiry], Awaitable[Attempt | VoteResult]]


async def try_method[T](method: Callable[[Inquiry], Awaitable[T]], inquiry: Inquiry) -> T | Attempt:
    """Run `method` on `inquiry`, and convert a `NoAnswerError` to a failed attempt."""
    try:
        return await method(inquiry)
    except NoAnswerError as error:
        return Attempt(fault=error.fault)


def split_nonblank_lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]


def extract_reply_text(reply: Reply, allow_truncated: bool) -> str:
    """Return the text of `reply` without its thinking block.

    Raise `NoAnswerError` if it is too long, a refusal, or truncated without `allow_truncated`.
    """
    if len(reply.text) > MAX_REPLY_CHARACTERS:
        raise NoAnswerError(
            f"The reply is past the limit of {MAX_REPLY_CHARACTERS:,} characters; ask again."
        )
    if reply.finish == "refused":
        raise NoAnswerError("The model refused, or its content filter did; reword the question.")
    if reply.finish == "cut off" and not allow_truncated:
        raise NoAnswerError(
            "The model's reply was cut off at the token limit; "
            "simplify the question or try another model."
        )
    return strip_thinking(reply.text)


def append_hints(
    task: Task,
    question: str = "",
    named_inputs: dict[str, Any] | None = None,
    table_lines: Sequence[str] = (),
) -> str:
    """Return `question` (by default that of `task`) as it appears in prompts.

    The lines after it give the answer type, the earlier cases, `table_lines` and the inputs.
    """
    hints = []
    if task.type:
        hints.append(f"The answer must be {describe_answer_type(task.type)}.")
    if task.earlier_cases:
        hints.append("The function must also be right for these earlier inputs and answers:")
        for case in task.earlier_cases:
            hints.append(f"{case.display_text} gives {dumps(case.answer):.200}")
    hints += table_lines
    if named_inputs:
        hints.append(describe_named_inputs(named_inputs))
    elif task.field_literals:
        parameters = ", ".join(
            f"{literal.parameter_name} ({literal.value!r:.60})"
            for literal in task.literals
            if literal.name
        )
        hints.append(f"These inputs will change, so make each a parameter: {parameters}.")
    return "\n".join([question or task.question, *hints])
