import gzip
import json

import pytest

from benchmarks.large_replies import MissingReplyError, PromptReplayModel
from benchmarks.problems import Problem, solve_problem


def test_prompts_are_written_and_their_replies_are_imported(tmp_path):
    table_path = tmp_path / "sales.csv"
    table_path.write_text("item,amount\ntea,3\nrice,4\nsalt,6\n")
    problem = Problem({"input": "What is the total amount?"}, "business", [table_path])
    prompt_directory = tmp_path / "prompts"
    reply_path = tmp_path / "replies.json.gz"
    replies = {
        "python": "```python\ndef solution(rows):\n    return sum(r['amount'] for r in rows)\n```",
        "sql": "```sql\nSELECT SUM(amount) FROM sales\n```",
    }

    with pytest.raises(MissingReplyError):
        solve_problem(problem, model=PromptReplayModel("demo", prompt_directory, reply_path))
    for language, reply in replies.items():
        [prompt_path] = (prompt_directory / language).glob("demo-*.prompt")
        assert str(tmp_path) not in prompt_path.read_text()
        prompt_path.with_suffix(".reply").write_text(reply)

    PromptReplayModel("demo", prompt_directory, reply_path)
    stored_replies = json.loads(gzip.decompress(reply_path.read_bytes()))
    assert sorted(stored_replies.values()) == sorted(replies.values())
    assert solve_problem(problem, model=PromptReplayModel("demo", None, reply_path)).answer == 13
