"""Exact answers from any language model: it writes a script, and the script's value answers."""

# Lazy imports keep `titan --help` from loading the sandbox runtime.
lazy from titan_solver.batch.batch import Summary
lazy from titan_solver.batch.report import run
lazy from titan_solver.engine.trace_replay import replay
lazy from titan_solver.errors import (
    BudgetSpentError,
    NoAnswerError,
    ProviderError,
    SandboxError,
    TitanError,
    UsageError,
)
lazy from titan_solver.events import Event
lazy from titan_solver.methods.inquiry import Inquiry
lazy from titan_solver.protocol import Model, Reply, Request
lazy from titan_solver.recipes.recipe import Recipe
lazy from titan_solver.recipes.repository import Recipes
lazy from titan_solver.result import Attempt, Candidate, ReportedFinding, Result, Usage
lazy from titan_solver.solver import Compiled, Solver, asolve, solve

__version__ = "0.2.0"
__all__ = [
    "Attempt",
    "BudgetSpentError",
    "Candidate",
    "Compiled",
    "Event",
    "Inquiry",
    "Model",
    "NoAnswerError",
    "ProviderError",
    "Recipe",
    "Recipes",
    "Reply",
    "ReportedFinding",
    "Request",
    "Result",
    "SandboxError",
    "Solver",
    "Summary",
    "TitanError",
    "Usage",
    "UsageError",
    "asolve",
    "replay",
    "run",
    "solve",
]
