"""Time a recipe: a Python call, `titan run`, a column, and matching among 500 recipes."""

import shutil
from pathlib import Path

from benchmarks.matching import load_recipe_specs, write_recipes
from benchmarks.measure import TITAN_COMMAND, time_function, time_process
from titan_solver import Recipe, Result, Solver

EXAMPLE_DIRECTORY = Path(__file__).parents[1] / "examples" / "billing"
ROW_COUNT = 100_000


def main(temp_directory: Path) -> None:
    recipe_path = EXAMPLE_DIRECTORY / "recipes" / "refund.py"
    refund = Recipe(recipe_path)
    time_function(
        "A call from Python", lambda index: refund(paid=100.5 + index, months_used=3), 3000
    )
    run_command = [*TITAN_COMMAND, "run"]
    input_options = ["--set", "paid={n}", "--set", "months_used=3"]
    time_process("titan run, the whole process", [*run_command, recipe_path, *input_options], 15)
    report_arguments = [EXAMPLE_DIRECTORY / "report", "--data", EXAMPLE_DIRECTORY / "february.csv"]
    report_arguments += ["-o", temp_directory / "out.xlsx"]
    time_process("titan run, the example's monthly report", [*run_command, *report_arguments], 3)

    lines = [f"{row % 5000 + 1}.{row % 100:02},{row % 13}\n" for row in range(ROW_COUNT)]
    plans_path = temp_directory / "plans.csv"
    plans_path.write_text("paid,months_used\n" + "".join(lines))
    column_arguments = [recipe_path, "--data", plans_path, "-o", temp_directory / "out.csv"]
    time_process(f"titan run, a column of {ROW_COUNT:,} rows", [*run_command, *column_arguments])

    recipe_directory = write_recipes(load_recipe_specs("tuning"), temp_directory / "recipes")
    shutil.copy(recipe_path, recipe_directory)
    solver = Solver(recipes=recipe_directory, locked=True)

    def solve_refund(index: int) -> Result:
        return solver.solve(refund.question.format(paid=index + 1, months_used=3))

    assert solve_refund(0).status == "confirmed"
    time_function("A question in a known wording, among 500 recipes", solve_refund, 300)
