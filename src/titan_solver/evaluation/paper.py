"""The TITAN paper's experiments and reported accuracies (Tables 3 to 6, in percent)."""

from titan_solver.evaluation.datasets import SOURCES

TABLE_METHODS = (
    "titan",
    "pal-zs",
    "pal",
    "model-selection",
    "xot",
    "titan-no-inputs",
    "titan-no-steps",
)
SELF_CONSISTENCY = "titan@3"
SELF_CONSISTENCY_SETS = ("gsm8k", "multiarith", "true-false")
CAVEAT = (
    "The paper's figures are reference points, not targets. In the authors' released code "
    "(commit d979299), the run scripts put each question's gold answer into the code-writing "
    "prompt, as the example of the output format. The paper does not mention this, and it is not "
    "known whether its tables came from those scripts, or how much that would change them. Here "
    "no gold answer reaches a prompt. The paper takes its figures for model-selection and xot "
    "from those methods' own papers."
)

# Maps (model, method) to one accuracy per dataset, in the order of `SOURCES`; "-" is unreported.
_ACCURACY_ROWS = {
    ("GPT-3.5", "titan"): "84.2 69.6 91.4 84.3 89.8 96.8 94.3 98.4 87.8 76.7 94.1",
    ("GPT-3.5", "pal-zs"): "76.6 61.8 85.3 82.8 93.1 97.3 59.1 93.8 89.1 59.2 84.9",
    ("GPT-3.5", "pal"): "81.0 64.1 86.4 84.6 92.7 98.7 96.6 97.7 84.6 76.0 87.7",
    ("GPT-3.5", "model-selection"): "82.6 - 89.4 84.3 90.6 98.7 - - - - -",
    ("GPT-3.5", "xot"): "83.3 63.4 - 83.6 90.5 97.3 - - - - -",
    ("GPT-4", "titan"): "95.3 78.2 97.2 94.8 97.7 98.7 97.5 99.8 89.8 93.8 99.9",
    ("GPT-4", "pal-zs"): "93.6 74.1 92.7 94.0 95.7 96.8 87.2 95.5 87.5 84.4 98.7",
    ("GPT-4", "pal"): "94.8 70.9 92.1 94.6 97.2 98.8 96.6 99.8 88.5 95.6 99.4",
    ("GPT-4", "model-selection"): "95.6 - 93.5 93.7 95.7 99.0 - - - - -",
    ("GPT-4", "titan@3"): "95.6 - - - - 99.5 - - - 95.4 -",
    ("GPT-4", "titan-no-inputs"): "95.6 77.5 95.8 94.5 97.7 98.5 95.3 98.5 93.6 94.5 99.0",
    ("GPT-4", "titan-no-steps"): "93.4 76.1 95.3 92.9 97.7 98.3 94.6 98.3 88.6 95.1 99.1",
}
REPORTED_ACCURACY = {
    model_and_method: {
        set_name: float(cell)
        for set_name, cell in zip(SOURCES, row.split(), strict=True)
        if cell != "-"
    }
    for model_and_method, row in _ACCURACY_ROWS.items()
}
