"""The entry point that `export.py` copies into every exported script. Nothing imports it."""

from typing import Any


def as_exact_(value: Any) -> Any:
    """Floats as the decimals that they print as, also inside lists and rows."""
    if isinstance(value, list):
        return [as_exact_(item) for item in value]
    if isinstance(value, dict):
        return {key: as_exact_(item) for key, item in value.items()}
    return globals()["__exact__"](repr(value)) if isinstance(value, float) else value


def read_tables_(paths: list[str], names: list[str], options: Any) -> list[Any]:
    """With titan-solver at hand, they are read as they were for the question."""
    try:
        from titan_solver.reuse.exported_tables import rows_by_name
    except ImportError:
        if len(paths) != len(names) or not all(path.lower().endswith(".csv") for path in paths):
            raise SystemExit(f"Give a .csv file for each of: {', '.join(names)}.") from None
        return [read_csv_(path) for path in paths]
    return rows_by_name(paths, names, options)


def read_csv_(path: str) -> list[dict[str, Any]]:
    """A tidy file, such as `titan read FILE -o clean.csv` writes. A column has one type."""
    import csv
    import datetime
    import pathlib
    import sys

    def number(cell: str) -> Any:
        if cell[0] == "0" and cell[1:2].isdigit():
            raise ValueError("a code")
        return int(cell) if cell.lstrip("-").isdigit() else float(cell)

    def truth(cell: str) -> bool:
        return bool(["false", "true"].index(cell.lower()))

    print(f"{path} is read as it stands: a row of totals would count too.", file=sys.stderr)
    with pathlib.Path(path).open(encoding="utf-8-sig", newline="") as file:
        rows: list[dict[str, Any]] = list(csv.DictReader(file))
    readers = number, truth, datetime.date.fromisoformat, datetime.datetime.fromisoformat, str
    for key in rows[0] if rows else ():
        for read in readers:
            try:
                cells = [read(row[key].strip()) if row[key] else None for row in rows]
            except ValueError:
                continue
            for row, cell in zip(rows, cells, strict=True):
                row[key] = cell
            break
    return rows


def main_(solution: Any, tables: list[str], files: list[str], options: Any) -> None:
    """Arguments are the tables' files, then the inputs. Those left out keep their defaults."""
    import ast
    import pathlib
    import sys

    words, paths = sys.argv[1:], list[str]()
    while words and len(paths) < len(tables) and pathlib.Path(words[0]).suffix[1:].isalpha():
        paths.append(words.pop(0))
    if tables and not (paths or files):
        raise SystemExit(f"Give the file of each table: {', '.join(tables)}.")
    pairs = zip(words, solution.__defaults__ or (), strict=False)
    inputs = [new if isinstance(old, str) else ast.literal_eval(new) for new, old in pairs]
    value = solution(*(read_tables_(paths or files, tables, options) if tables else ()), *inputs)
    print(int(value) if isinstance(value, float) and value.is_integer() else value)


if __name__ == "__main__":
    main_(globals()["solution"], *globals()["TABLES_"])
