"""The fingerprint that keeps results from different solver versions apart."""

import shutil

import pytest

from titan_solver.evaluation import fingerprint


def copy_package(destination):
    ignore = shutil.ignore_patterns("__pycache__")
    return shutil.copytree(fingerprint.PACKAGE_DIRECTORY, destination, ignore=ignore)


@pytest.mark.parametrize(
    "package_name", ["validation", "methods", "script", "tables", "readers", "datasources"]
)
def test_fingerprint_changes_with_solver_source(tmp_path, monkeypatch, package_name):
    original_fingerprint = fingerprint.compute_method_fingerprint("auto")
    identical_directory = copy_package(tmp_path / "identical")
    modified_directory = copy_package(tmp_path / "modified")
    module_path = max((modified_directory / package_name).rglob("*.py"))
    with module_path.open("a", encoding="utf-8") as file:
        file.write("\nLIMIT = 1\n")

    monkeypatch.setattr(fingerprint, "PACKAGE_DIRECTORY", identical_directory)
    assert fingerprint.compute_method_fingerprint("auto") == original_fingerprint
    monkeypatch.setattr(fingerprint, "PACKAGE_DIRECTORY", modified_directory)
    assert fingerprint.compute_method_fingerprint("auto") != original_fingerprint


def test_missing_package_directory_raises(tmp_path, monkeypatch):
    package_directory = copy_package(tmp_path / "package")
    shutil.rmtree(package_directory / "validation")
    monkeypatch.setattr(fingerprint, "PACKAGE_DIRECTORY", package_directory)
    with pytest.raises(FileNotFoundError, match="'validation'"):
        fingerprint.compute_method_fingerprint("auto")
