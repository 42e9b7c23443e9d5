"""Batches and evaluations on a real Dask cluster, in an isolated network namespace."""

import json
import os
import shutil
import subprocess
import sys

import pytest

UNSHARE_COMMAND = ["unshare", "--map-root-user", "--net"]


def test_killed_worker_neither_loses_nor_duplicates_results(sandbox, tmp_path, pytestconfig):
    if not shutil.which("unshare") or subprocess.run([*UNSHARE_COMMAND, "true"]).returncode:
        pytest.skip("requires a network namespace, which `unshare` creates on Linux")
    import_paths = [str(pytestconfig.rootpath)]
    if inherited_paths := os.environ.get("PYTHONPATH"):
        import_paths.append(inherited_paths)
    output = subprocess.check_output(
        [*UNSHARE_COMMAND, sys.executable, "-m", "tests.support.cluster_scenario"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(import_paths)},
        timeout=400,
    )
    assert json.loads(output) == {
        "answers": [n + 3 for n in range(10, 4010)] + [n * 3 for n in range(10, 4010)],
        "batch_calls": 4,
        "worker_exit_code": -9,
        "correct_count": 6,
        "evaluation_and_rescore_calls": 12,
    }
