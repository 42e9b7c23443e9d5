"""Group stored scripts by question pattern. Any script in a group can answer its questions."""

import re
from typing import Any

from titan_solver.reuse.records import StoredScript
from titan_solver.reuse.store import Store

ScriptGroup = list[StoredScript]
_PLACEHOLDER = re.compile(r"\{[^{}]*\}")


def find_groups(store: Store, search: str = "") -> list[ScriptGroup]:
    """Return the groups, newest first, in which a script's pattern or id has all `search` words."""
    words = search.casefold().split()
    return [
        group
        for group in _group_scripts(store)
        if any(_has_all_words(script, words) for script in group)
    ]


def delete_group(store: Store, script_id: str) -> None:
    """Delete the script `script_id`, which may be an id prefix, and the rest of its group."""
    full_id = store.get_script(script_id).id
    for group in _group_scripts(store):
        if any(script.id == full_id for script in group):
            for script in group:
                store.delete_scripts(script.id)


def summarize_group(group: ScriptGroup) -> dict[str, Any]:
    scripts = [script.to_summary() for script in group]
    return {"id": group[0].id, "pattern": group[0].pattern, "scripts": scripts}


def _group_scripts(store: Store) -> list[ScriptGroup]:
    """Group the scripts that share a pattern key or a normalized pattern, by union-find."""
    scripts = store.list_scripts()
    parents: dict[str, str] = {}

    def find_root(key: str) -> str:
        while parents.get(key, key) != key:
            key = parents[key]
        return key

    for script in scripts:
        parents[find_root(_normalize_pattern(script.pattern))] = find_root(script.pattern_key)
    groups: dict[str, ScriptGroup] = {}
    for script in scripts:
        groups.setdefault(find_root(script.pattern_key), []).append(script)
    return list(groups.values())


def _normalize_pattern(pattern: str) -> str:
    """Return `pattern` without placeholder names, case, extra spaces or final punctuation."""
    return " ".join(_PLACEHOLDER.sub("{}", pattern).casefold().split()).rstrip(" .?!")


def _has_all_words(script: StoredScript, words: list[str]) -> bool:
    text = f"{script.pattern} {script.id}".casefold()
    return all(word in text for word in words)
