"""The `titan rules` command."""

from titan_solver.cli import options
from titan_solver.cli.output import align_columns
lazy from titan_solver._support.jsonio import dumps
lazy from titan_solver.validation.registry import list_rules


def print_rules(as_json: options.Json = False) -> None:
    """List the rules that check scripts and data. --disable-rule takes their ids."""
    rules = list_rules()
    if as_json:
        summaries = [
            {
                "id": rule.id,
                "severity": rule.severity.value,
                "models": list(rule.models),
                "description": rule.doubt,
            }
            for rule in rules
        ]
        print(dumps(summaries))
        return
    rows = [("Rule", "Severity", "Models", 'What it finds ("it" is a script)')]
    rows += [(rule.id, rule.severity.value, ", ".join(rule.models), rule.doubt) for rule in rules]
    print("\n".join(align_columns(rows)))
