"""Choosing a candidate with `titan ask`, and the `titan decisions` commands."""

import json
import os
import re
import select
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from tests.support.sentinel_table import (
    CHARGES_CSV,
    MEAN_QUESTION,
    RAW_DESCRIPTION,
    RAW_TOTAL,
    TOTAL_QUESTION,
    TOTALS_BY_REGION_QUESTION,
    VALID_DESCRIPTION,
    VALID_MEAN,
    VALID_TOTAL,
    VARIANCE_QUESTION,
    reply_to_charges_question,
)

PROMPT_SUFFIX = b"press Enter to skip: "
END_OF_FILE = "\x04"
TIMEOUT_SECONDS = 120


@pytest.fixture
def ask_arguments(server, served, tmp_path):
    server.reply = reply_to_charges_question
    (tmp_path / "charges.csv").write_text(CHARGES_CSV)
    return ["ask", "--data", "charges.csv", "--model", "m", "--base-url", served["base_url"]]


@pytest.fixture
def run_ask(titan, ask_arguments):
    return lambda *arguments: titan(*ask_arguments, *arguments)


@pytest.fixture
def run_on_terminal(ask_arguments, tmp_path, sandbox):
    """Return a function that gives each prompt the next of `responses`: keys, or a signal."""
    if not hasattr(os, "openpty"):
        pytest.skip("needs a pseudo-terminal")

    def run_command(*arguments, responses):
        controller, terminal = os.openpty()
        process = subprocess.Popen(
            [sys.executable, "-m", "titan_solver", *ask_arguments, *arguments],
            stdin=terminal,
            stdout=terminal,
            stderr=terminal,
            cwd=tmp_path,
            env=os.environ | {"TERM": "xterm", "COLUMNS": "200"},
            # A shell's background jobs inherit an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        os.close(terminal)
        output = b""
        remaining_responses = list(responses)
        try:
            with suppress(OSError):  # Linux raises EIO once the process has closed the terminal.
                while select.select([controller], [], [], TIMEOUT_SECONDS)[0]:
                    if not (chunk := os.read(controller, 65536)):
                        break
                    output += chunk
                    if output.endswith(PROMPT_SUFFIX):
                        response = remaining_responses.pop(0)
                        if isinstance(response, str):
                            os.write(controller, response.encode())
                        else:
                            # `input` misses a signal that arrives before it starts to read.
                            time.sleep(0.5)
                            process.send_signal(response)
            exit_code = process.wait(TIMEOUT_SECONDS)
        finally:
            process.kill()
            os.close(controller)
        assert not remaining_responses
        text = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", output.decode())
        return exit_code, " ".join(text.split())

    return run_command


def test_unsure_result_lists_candidates_then_the_question(run_ask, tmp_path):
    process = run_ask(TOTAL_QUESTION, "-o", "out.csv")
    assert (process.returncode, process.stdout) == (1, "")
    text = " ".join(process.stderr.split())
    assert (
        f"Candidate 1 {VALID_DESCRIPTION} (recommended) {VALID_TOTAL} "
        f"Candidate 2 {RAW_DESCRIPTION} {RAW_TOTAL} The column charges is -1 in 5 rows"
    ) in text
    assert (text.count("?"), text.endswith("--accept N.")) == (1, True)
    assert not (tmp_path / "out.csv").exists()


def test_accepted_decision_is_reused_until_it_is_undone(run_ask, titan, server, tmp_path):
    run_ask(TOTAL_QUESTION)
    call_count = len(server.seen)
    accepted = run_ask(TOTAL_QUESTION, "--accept", 1, "-o", "out.csv")
    assert (accepted.returncode, accepted.stdout) == (0, f"{VALID_TOTAL}\n")
    assert str(VALID_TOTAL) in (tmp_path / "out.csv").read_text()
    assert run_ask(TOTAL_QUESTION).stdout == accepted.stdout
    assert len(server.seen) == call_count
    assert float(run_ask(MEAN_QUESTION).stdout) == pytest.approx(VALID_MEAN)

    (decision,) = json.loads(titan("decisions", "list", "--json").stdout)
    assert VALID_DESCRIPTION in decision["description"]
    assert titan("decisions").stdout == f"{decision['id']}  {decision['description']}\n"
    assert titan("decisions", "undo", decision["id"]).returncode == 0
    assert titan("decisions", "list").stdout == ""
    assert json.loads(run_ask(TOTAL_QUESTION, "--json").stdout)["status"] == "unsure"


def test_undoing_an_unknown_decision_is_a_usage_error(titan):
    process = titan("decisions", "undo", "0000")
    assert (process.returncode, "titan decisions list" in process.stderr) == (2, True)


@pytest.mark.parametrize(("number", "expected_hint"), [(0, "give 1 or more"), (3, "give 1 to 2")])
def test_candidate_number_must_be_in_range(run_ask, number, expected_hint):
    process = run_ask(TOTAL_QUESTION, "--accept", number)
    assert (process.returncode, process.stderr) == (2, f"--accept is {number}; {expected_hint}.\n")


def test_disabled_rule_has_no_finding(run_ask):
    process = run_ask(
        TOTAL_QUESTION, "--disable-rule", "data.sentinel", "--disable-rule", "data.wrong-sign"
    )
    assert (process.returncode, process.stdout) == (0, f"{RAW_TOTAL}\n")


def test_terminal_prompt_accepts_a_candidate_and_writes_it(run_on_terminal, tmp_path):
    exit_code, text = run_on_terminal(
        TOTALS_BY_REGION_QUESTION, "-o", "out.csv", responses=["3\n", "x\n", "1\n"]
    )
    unsure_text, _, accepted_text = text.rpartition("press Enter to skip")
    assert exit_code == 0
    assert "region total north 3139 south 3788 Candidate 2" in unsure_text
    assert ("SELECT" in unsure_text, "def solution" in unsure_text) == (False, False)
    assert accepted_text.count("The column charges is -1 in 5 rows") == 1
    assert (tmp_path / "out.csv").read_text().split()[1:] == ["north,3139", "south,3788"]


def test_terminal_shows_differing_scripts_and_no_agreement_for_one_vote(run_on_terminal):
    exit_code, text = run_on_terminal(VARIANCE_QUESTION, responses=["1\n"])
    assert re.search(r"statistics\.variance.* Candidate 2 .*var_pop.* Question Which one", text)
    assert (exit_code, "Answer 305 (confirmed)" in text) == (0, True)


@pytest.mark.parametrize("response", ["\n", END_OF_FILE, signal.SIGINT])
def test_skipped_prompt_leaves_the_result_unsure(run_on_terminal, titan, tmp_path, response):
    exit_code, text = run_on_terminal(TOTAL_QUESTION, "-o", "out.csv", responses=[response])
    assert (exit_code, text.count("?"), text.endswith("--accept N.")) == (1, 1, True)
    assert not (tmp_path / "out.csv").exists()
    assert titan("decisions", "list", "--json").stdout == "[]\n"


def test_json_output_never_prompts(run_on_terminal):
    exit_code, text = run_on_terminal(TOTAL_QUESTION, "--json", responses=[])
    assert (exit_code, VALID_DESCRIPTION in text, "--accept" in text) == (1, True, False)
