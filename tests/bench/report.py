"""report.py [CHART.svg] < LINES: the benchmarks' JSON lines as a Markdown table, and a chart."""

import json
import math
import sys
from html import escape
from pathlib import Path


def amount(value, unit):
    scales = [(1e6, "MB")] if unit == "B" else [(1, "s"), (1e-3, "ms"), (1e-6, "µs")]
    scale, name = next((pair for pair in scales if value >= pair[0]), scales[-1])
    return f"{value / scale:.3g} {name}"


def margin(row):
    """Above 1 where the goal is met."""
    return row["goal"] / row["ratio"] if row["at_most"] else row["ratio"] / row["goal"]


def outcome(row):
    return f"{row['ratio']:.3g}x {'as much' if row['at_most'] else 'as fast'}"


def table_line(row):
    sides = [
        f"{amount(row[s][0], row['unit'])} ({amount(row[s][1], row['unit'])})"
        for s in ("kiln", "other")
    ]
    goal = (
        f"{'≤' if row['at_most'] else '≥'} {row['goal']:g}{'' if margin(row) >= 1 else ', missed'}"
    )
    return "| " + " | ".join([row["work"], row["against"], *sides, outcome(row), goal]) + " |"


def chart(rows):
    """A bar for each ratio, on a log scale either side of 1x, with a tick at its goal."""

    def x(row, key):
        return 470 + 110 * math.log10(1 / row[key] if row["at_most"] else row[key])

    height = 26 * len(rows) + 44
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="900" height="{height}" '
        'font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="470" y="16">How much faster Kiln is (log scale; the tick is the goal)</text>',
        f'<path d="M470 24V{height - 12}" stroke="gray"/>',
    ]
    for index, row in enumerate(rows):
        y, end, goal = 30 + 26 * index, x(row, "ratio"), x(row, "goal")
        colour = "#3572a5" if margin(row) >= 1 else "#d9822b"
        label = escape(f"{row['work']} / {row['against']}")
        parts += [
            f'<text x="405" y="{y + 13}" text-anchor="end">{label}</text>',
            f'<rect x="{min(470, end):.0f}" y="{y}" width="{abs(end - 470):.1f}" '
            f'height="18" fill="{colour}"/>',
            f'<path d="M{goal:.0f} {y - 2}v22" stroke="black" stroke-width="2"/>',
            f'<text x="{max(470, end, goal) + 8:.0f}" y="{y + 13}">{outcome(row)}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    print("| work | against | Kiln: median (p99) | other: median (p99) | ratio | goal |")
    print("|---|---|---|---|---|---|", flush=True)
    measured = []
    for line in sys.stdin:
        measured.append(json.loads(line))
        print(table_line(measured[-1]), flush=True)
    if len(sys.argv) > 1:
        Path(sys.argv[1]).write_text(chart(measured))
