"""What each benchmark gives: a table of medians, whose first row is the baseline."""

import importlib.util
import json
import sys
from typing import TypedDict


class Table(TypedDict):
    name: str
    unit: str
    rows: dict[str, float]


def emit(name: str, unit: str, rows: dict[str, float]) -> None:
    """Prints one line of JSON, for run.py."""
    print(json.dumps(Table(name=name, unit=unit, rows=rows)), flush=True)


def has(module: str) -> bool:
    """Whether a rival is installed. It says so if not."""
    try:
        if importlib.util.find_spec(module):
            return True
    except ModuleNotFoundError:
        pass
    print(f"{module} is not installed, and is left out", file=sys.stderr)
    return False
