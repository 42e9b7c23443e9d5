"""List the confirmed questions that a stored script applies to."""

from titan_solver.reuse.records import Case, StoredScript
from titan_solver.reuse.store import Store


def list_matching_cases(store: Store, script: StoredScript) -> list[Case]:
    """Return the cases that `script` matches, oldest first, including those of other scripts."""
    cases, _ = store.list_cases([script.pattern_key, script.pattern_key])
    return [case for case in cases if script.matches_values(case.values)]
