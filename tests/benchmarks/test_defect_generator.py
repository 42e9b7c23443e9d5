import pytest

from benchmarks.defect_generator import SET_SIZE, TUNING_SEED, generate_cases, write_problems
from benchmarks.defect_injection import DEFECTS
from benchmarks.defects import solve_naively
from benchmarks.scorers import matches_rows

pytestmark = pytest.mark.usefixtures("shared")


def test_seed_determines_the_cases():
    first, repeated, other = (
        [(case.detail, case.dirty.rows) for case in generate_cases(seed)] for seed in (3, 3, 4)
    )
    assert first == repeated
    assert first != other


def test_set_has_every_defect_and_no_repeated_question():
    cases = generate_cases(TUNING_SEED)
    assert {case.defect for case in cases} == set(DEFECTS)
    assert len({case.dirty.question.text for case in cases}) == SET_SIZE


def test_each_defect_makes_the_naive_answer_wrong(tmp_path):
    for problem in write_problems(generate_cases(TUNING_SEED), tmp_path):
        assert problem.is_correct(problem.row["target"])
        assert not problem.is_correct(problem.row["naive"]), problem.row


def test_naive_script_and_query_give_the_target_on_clean_tables(tmp_path):
    controls = [case.to_control() for case in generate_cases(TUNING_SEED, len(DEFECTS))]
    for problem in write_problems(controls, tmp_path):
        result = solve_naively(problem)
        assert any(
            candidate.votes >= 2 and matches_rows(candidate.value, problem.row["target"])
            for candidate in result.candidates
        ), problem.row
