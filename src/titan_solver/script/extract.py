"""Extract the Python code from a model's reply."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from titan_solver.errors import NoAnswerError
from titan_solver.script.indentation import repair_indentation, strip_prose
from titan_solver.script.syntax import (
    ENTRY_FUNCTION,
    QuestionValues,
    collect_bound_names,
    collect_functions,
    collect_used_names,
    count_question_literals,
    has_return_value,
    parse,
    walk_scope,
)

MAX_LINES = 3000
MAX_SEGMENTS = 200
_FENCE = re.compile(
    r"^(?P<indent>[ \t]*)(?:`{3,}|~{3,})[ \t]*(?P<tag>[\w+-]*)"  # On a line of its own,
    r"|(?<!`)`{3,}(?P<late_tag>\w*)(?=[ \t]*$)",  # or ending a line of prose or code.
    re.MULTILINE,
)
_PYTHON_TAG = re.compile(r"(?i)i?py(thon)?[\d.]*|tool_code")
_END_OF_TURN = re.compile(r"(?<=\n```)<\|\w+\|>")  # Some servers generate past this token.
_THINKING_START = re.compile(r"\s*<(think|thinking|reasoning)>")
_THINKING_END = re.compile(r"</(think|thinking|reasoning)>")


@dataclass(frozen=True)
class _Block:
    """A code segment of a reply. If it does not parse, `error` is set and `body` is empty."""

    code: str
    body: list[ast.stmt]
    is_fenced: bool
    error: SyntaxError | None = None

    @cached_property
    def has_entry(self) -> bool:
        if self.error:
            return f"def {ENTRY_FUNCTION}(" in self.code
        return ENTRY_FUNCTION in collect_functions(self.body) or has_return_value(self.body)

    @cached_property
    def defined_names(self) -> set[str]:
        return collect_bound_names(walk_scope(self.body))

    @cached_property
    def required_names(self) -> set[str]:
        bound = collect_bound_names(
            descendant for node in self.body for descendant in ast.walk(node)
        )
        updated = (node.target for node in self.body if isinstance(node, ast.AugAssign))
        return collect_used_names(self.body) - bound | collect_bound_names(updated)


def strip_thinking(reply: str) -> str:
    """Return `reply` without its thinking block, whose opening tag some models omit."""
    if opening := _THINKING_START.match(reply):
        return reply.partition(f"</{opening[1]}>")[2]
    if not _THINKING_END.search(reply):
        return reply
    code = "\n".join(block.code for block in _iter_blocks(reply) if not block.error)
    for end in _THINKING_END.finditer(reply):
        line_start = reply.rfind("\n", 0, end.start()) + 1
        if reply[line_start : end.end()].strip() not in code:  # Else it is inside a string.
            return reply[end.end() :]
    return reply


def extract_code(reply: str, question: QuestionValues) -> str:
    """Return the final program in `reply` as code that parses, or raise `NoAnswerError`."""
    reply = _END_OF_TURN.split(re.sub(r"\r\n?", "\n", reply), maxsplit=1)[0]
    reply = strip_thinking(reply)
    if reply.count("\n") > MAX_LINES:
        raise NoAnswerError(f"The reply is past the limit of {MAX_LINES:,} lines; ask again.")
    blocks = list(_iter_blocks(reply))
    if any(block.is_fenced and not block.error for block in blocks):
        blocks = [block for block in blocks if block.is_fenced or block.has_entry]
    if not blocks:
        raise NoAnswerError("The model's reply holds no code; ask again or try another model.")
    main_index = _select_main_block(blocks, question)
    if error := blocks[main_index].error:
        raise NoAnswerError(f"The model's code is not valid Python ({error.msg}); ask again.")
    return "\n\n".join(
        block.code.strip("\n") for block in _select_related_blocks(blocks, main_index)
    )


def _select_main_block(blocks: list[_Block], question: QuestionValues) -> int:
    """Return the index of the last version of the program.

    A version with at most half as many literals of `question` as another is only an example.
    """
    indexes = [index for index, block in enumerate(blocks) if block.has_entry]
    indexes = indexes or [
        index for index, block in enumerate(blocks) if collect_functions(block.body)
    ]
    indexes = indexes or [index for index, block in enumerate(blocks) if block.defined_names]
    indexes = indexes or list(range(len(blocks)))
    if blocks[indexes[-1]].error or len(indexes) == 1:
        return indexes[-1]
    scores = {index: count_question_literals(blocks[index].body, question) for index in indexes}
    best_score = max(scores.values())
    return max(index for index in indexes if 2 * scores[index] > best_score or not best_score)


def _select_related_blocks(blocks: list[_Block], main_index: int) -> list[_Block]:
    """Return the main block, earlier blocks that it depends on, and later ones that continue it."""
    selected = [blocks[main_index]]
    for block in blocks[main_index + 1 :]:
        defined = set().union(*(earlier.defined_names for earlier in selected))
        undefined = set().union(*(earlier.required_names for earlier in selected)) - defined
        if not block.has_entry and (
            block.required_names & defined or block.defined_names & undefined
        ):
            selected.append(block)
    missing = set().union(*(block.required_names for block in selected))
    missing -= blocks[main_index].defined_names - blocks[main_index].required_names
    for block in reversed(blocks[:main_index]):
        if block.defined_names & missing:
            selected.insert(0, block)
            missing = missing - block.defined_names | block.required_names
    return selected


def _iter_blocks(reply: str) -> Iterator[_Block]:
    for tag, text, is_fenced in _iter_segments(reply):
        if tag and not _PYTHON_TAG.fullmatch(tag):
            continue
        try:
            code = repair_indentation(text)
            is_complete = True
        except SyntaxError as error:
            try:
                code = strip_prose(text)
                is_complete = False
            except SyntaxError:
                if tag or f"def {ENTRY_FUNCTION}(" in text:
                    yield _Block(code=text, body=[], is_fenced=is_fenced, error=error)
                continue
        body = parse(code).body
        if _is_code(body, is_complete, is_fenced):
            yield _Block(code, body, is_fenced)


def _iter_segments(reply: str) -> Iterator[tuple[str, str, bool]]:
    """Yield the language tag and text of each segment between fences, and whether it is fenced."""
    start = 0
    tag = ""
    indent = 0
    is_fenced = False
    for fence, _ in zip(_FENCE.finditer(reply), range(MAX_SEGMENTS), strict=False):
        text = _outdent(reply[start : fence.start()], indent)
        if _is_inside_string(text) or _is_inside_comment(text, fence):
            continue
        yield tag, text, is_fenced
        # A reply that continues the prompt's own block has a closing fence first.
        is_closing = is_fenced or (start == 0 and bool(re.search(r"(?m)^[ \t]+return\b", text)))
        start = fence.end()
        tag = fence["tag"] or fence["late_tag"] or ""
        is_fenced = bool(tag) or not is_closing
        indent = len(fence["indent"] or "") if is_fenced else 0
    yield tag, _outdent(reply[start:], indent), is_fenced


def _outdent(text: str, width: int) -> str:
    return re.sub(rf"(?m)^[ \t]{{1,{width}}}", "", text) if width else text


def _is_inside_string(text: str) -> bool:
    if '"""' not in text and "'''" not in text:
        return False
    try:
        parse(text if text.lstrip("\n")[:1].strip() else f"if True:\n{text}")
    except SyntaxError as error:
        return "unterminated triple-quoted" in error.msg
    return False


def _is_inside_comment(text: str, fence: re.Match[str]) -> bool:
    last_line = text.rpartition("\n")[2]
    return fence["late_tag"] is not None and bool(re.match(r"\s+#|\s.*\s#", last_line))


def _is_code(body: list[ast.stmt], is_complete: bool, is_fenced: bool) -> bool:
    """Return whether `body` is code, since prose such as "Answer: 41" or "x = 41" parses too.

    `is_complete` is whether the segment parsed without any prose being removed.
    """
    simple_statement_types = (ast.Expr, ast.Assign, ast.AnnAssign)
    if any(not isinstance(node, simple_statement_types) for node in body):
        return True
    values = [
        node.value for node in body if isinstance(node, simple_statement_types) and node.value
    ]
    nodes = [descendant for value in values for descendant in ast.walk(value)]
    has_computation = any(
        isinstance(node, ast.Call | ast.BinOp | ast.Compare | ast.Subscript) for node in nodes
    )
    has_assignment = any(
        not isinstance(node, ast.Expr) and getattr(node, "value", None) for node in body
    )
    if is_complete and (has_assignment or is_fenced):
        return has_computation or has_assignment
    return has_computation and (has_assignment or "print" in collect_used_names(body))
