"""Draws the charts that the results of run.py have figures for: charts.py RESULTS FOLDER"""

import json
import sys
from pathlib import Path

import matplotlib.pyplot as plt

from tables import Table

Groups = dict[str, dict[str, float]]

OURS = ["#c2410c", "#fb923c"]
OTHERS = ["#475569", "#94a3b8", "#cbd5e1"]
STEPS = {
    "schemes": "Whole schemes",
    "simulations": "Sources and receivers",
    "arrays": "Element types and layouts",
}
"""The titles of the benchmarks that time a step beside jax.jit and torch.compile."""


def draw(path: Path, title: str, groups: Groups, scales_each: bool) -> None:
    """A group of bars for each key, with a colour for each series.

    If it `scales_each`, the longest bars of all groups are equally long.
    """
    units = [max(rows.values()) if scales_each else 1 for rows in groups.values()]
    series = list(dict.fromkeys(name for rows in groups.values() for name in rows))
    colours = {True: iter(OURS), False: iter(OTHERS)}
    bars_each = max(len(rows) for rows in groups.values())
    height = 0.85 / bars_each
    figure, axes = plt.subplots(
        figsize=(7.5, 1.1 + len(groups) * (0.14 + 0.15 * bars_each)), layout="constrained"
    )
    for index, name in enumerate(series):
        shift = (index % bars_each - (bars_each - 1) / 2) * height
        found = [(at, rows[name]) for at, rows in enumerate(groups.values()) if name in rows]
        bars = axes.barh(
            [at + shift for at, _ in found],
            [value / units[at] for at, value in found],
            height,
            label=name,
            color=next(colours[name.startswith("Kiln")]),
        )
        labels = [f"{value:,.0f}" if value >= 50 else f"{value:.3g}" for _, value in found]
        axes.bar_label(bars, labels, padding=3, fontsize=8)
    axes.set_yticks(range(len(groups)), list(groups))
    axes.invert_yaxis()
    axes.set_xticks([])
    axes.margins(x=0.08, y=0.01)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.suptitle(title, fontsize=11)
    figure.legend(frameon=False, loc="outside lower center", ncols=len(series))
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def time_loops(tables: dict[str, Table]) -> Groups:
    names = {"tuned": "Kiln, iterate, tuned", "untuned": "Kiln, iterate"}
    groups: Groups = {}
    for name, table in tables.items():
        if name.startswith(("tuned_loop/wrap/", "tuned_loop/coupled/")):
            groups[" ".join(name.split("/")[2:4])] = {
                names.get(row.partition(":")[0], "one sweep a step"): value
                for row, value in table["rows"].items()
            }
    return groups


def sweeps(tables: dict[str, Table]) -> Groups:
    return {
        " ".join(name.split("/")[1:]): table["rows"]
        for name, table in sorted(tables.items())
        if name.startswith("stencil_peers/")
    }


def beside_rivals(tables: dict[str, Table], benchmark: str) -> Groups:
    """The times of each of a benchmark's tables. A rival with several rows has its best."""
    groups: Groups = {}
    for name, table in tables.items():
        best = {
            who: min(times)
            for who in ("Kiln", "jax.jit", "torch.compile")
            if (times := [time for row, time in table["rows"].items() if row.startswith(who)])
        }
        if name.startswith(f"{benchmark}/") and len(best) > 1:
            groups[name.partition("/")[2].replace("_", " ").replace("/", ", ")] = best
    return groups


def launches(tables: dict[str, Table]) -> Groups:
    rows = tables["python_launch"]["rows"] if "python_launch" in tables else {}
    return {
        row: {"Kiln" if row.startswith("Kiln") else "others": value}
        for row, value in sorted(rows.items(), key=lambda row: row[1])
    }


def main() -> None:
    results, folder = json.loads(Path(sys.argv[1]).read_text()), Path(sys.argv[2])
    tables = {table["name"]: table for table in results["tables"]}
    folder.mkdir(parents=True, exist_ok=True)
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "kiln", "font.size": 9})
    for name, title, groups in [
        *(
            (name, f"{title}: microseconds a step", beside_rivals(tables, name))
            for name, title in STEPS.items()
        ),
        ("time_loops", "Time loops: billions of cell updates a second", time_loops(tables)),
        ("sweeps", "One sweep: billions of cells a second", sweeps(tables)),
        ("launches", "A launch from Python: host microseconds", launches(tables)),
    ]:
        if groups:
            draw(folder / f"{name}.svg", f"{title}, {results['device']}", groups, name in STEPS)
            print(f"Drew {folder / name}.svg")


if __name__ == "__main__":
    main()
