"""Runs the benchmarks whose names match, and writes all their tables to one file of JSON.

The rivals that take part are those that this Python has installed.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import kiln
from tables import Table

PROGRAMS = ["kiln_benchmark", "kiln_overhead_benchmark"]
SCRIPTS = [
    "python_launch",
    "cache_peers",
    "stencil_peers",
    "stencil_calls",
    "large_grids",
    "schemes",
    "simulations",
    "arrays",
    "pystencils_peers",
    "frameworks",
    "domains",
]


def run_program(program: Path, pattern: str) -> Iterator[Table]:
    command = [str(program), f"--benchmark_filter={pattern}"]
    if not subprocess.run([*command, "--benchmark_list_tests"], capture_output=True).stdout:
        return
    with tempfile.NamedTemporaryFile("r") as output:
        subprocess.run([*command, f"--benchmark_out={output.name}"], check=True)
        results = json.load(output)["benchmarks"]
    for result in results:
        # A counter's name begins with its place in the table.
        rows = {key[2:]: value for key, value in sorted(result.items()) if key[0].isdigit()}
        if rows:
            name = result["name"].partition("/iterations")[0]
            yield Table(name=name, unit=result["label"], rows=rows)


def run_script(name: str) -> Iterator[Table]:
    if kiln.Device.count() == 0:
        print(f"\n{name}: skipped")
        return
    script = Path(__file__).with_name(f"{name}.py")
    for line in subprocess.check_output([sys.executable, script], text=True).splitlines():
        table: Table = json.loads(line)
        print(f"\n{table['name']}: {table['unit']}")
        for row, value in table["rows"].items():
            print(f"  {row:<66}{value:>12.5g}", flush=True)
        yield table


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default=".", help="a regular expression")
    parser.add_argument("--programs", type=Path, required=True, help="the build's bin folder")
    parser.add_argument("--output", type=Path, required=True)
    options = parser.parse_args()

    runs = [run_program(options.programs / name, options.pattern) for name in PROGRAMS]
    runs += [run_script(name) for name in SCRIPTS if re.search(options.pattern, name)]
    tables: list[Table] = []
    failed = False
    for run in runs:
        try:
            tables += run
        except subprocess.CalledProcessError as error:  # The rest are still worth having.
            print(error, file=sys.stderr)
            failed = True
        results = {
            "device": kiln.Device().name if kiln.Device.count() > 0 else None,
            "kiln": kiln.version(),
            "nvrtc": kiln.toolkit_info().nvrtc.version,
            "tables": tables,
        }
        options.output.write_text(json.dumps(results, indent=1) + "\n")
    if not tables:
        print(f"No benchmark that matches {options.pattern} can run here", file=sys.stderr)
    return 1 if failed or not tables else 0


if __name__ == "__main__":
    sys.exit(main())
