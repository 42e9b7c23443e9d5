"""Evaluate methods on the paper's datasets, or on custom ones."""

from titan_solver.batch.runner import Progress
from titan_solver.evaluation.experiment import evaluate
from titan_solver.evaluation.generator import generate
from titan_solver.evaluation.report import write_report

__all__ = ["Progress", "evaluate", "generate", "write_report"]
