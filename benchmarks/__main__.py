"""Run the benchmarks named on the command line, by default all that use a scripted model."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

SCRIPTED_BENCHMARKS = ["sandbox", "interfaces", "reuse", "scale", "files", "load", "recipes"]
OTHER_BENCHMARKS = [
    "accuracy",
    "table_accuracy",
    "defects",
    "large_model",
    "rules",
    "table_peers",
    "pandasai_accuracy",
    "latency",
    "stopping",
    "peers",
    "embedded",
    "throughput",
    "peer_accuracy",
    "matching",
]
ALL_BENCHMARKS = SCRIPTED_BENCHMARKS + OTHER_BENCHMARKS

os.environ["TITAN_SERVER_LOG"] = "off"
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Users' installations have cached bytecode.
for name in sys.argv[1:] or SCRIPTED_BENCHMARKS:
    if name not in ALL_BENCHMARKS:
        sys.exit(f"There is no benchmark {name}; use one of {', '.join(ALL_BENCHMARKS)}.")
    print(f"\n{name}", flush=True)
    with tempfile.TemporaryDirectory() as temp_directory:
        os.environ["TITAN_HOME"] = temp_directory
        importlib.import_module(f"benchmarks.{name}").main(Path(temp_directory))
