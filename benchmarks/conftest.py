"""Collects the measurements, prints them as Markdown tables, and draws the README's chart."""

from collections import defaultdict
from pathlib import Path

import pytest
from workloads import HEADLINE

CHART = Path(__file__).parents[1] / "docs" / "speed.svg"
results = defaultdict(lambda: defaultdict(list))  # by table and row, each run's figures


def pytest_addoption(parser):
    parser.addoption("--runs", type=int, default=3, help="how often to run each benchmark; the median run is shown")


def pytest_generate_tests(metafunc):
    """A session's scope finishes one run before the next, so that a busy minute spoils only one of them."""
    metafunc.parametrize("turn", range(metafunc.config.getoption("runs")), scope="session", ids="run {}".format)


@pytest.fixture
def record(turn):
    return lambda table, row: results[table][row["title"], row.get("beside")].append(row)


def figure_of(row):
    """What orders the runs of a row: our time over that of its yardstick, or else its only figure."""
    seconds = row.get("seconds")
    if not isinstance(seconds, dict):
        return seconds or row.get("empty") or row["bytes"]
    yardstick = next(name for name in ("read", "usual", "other", "sklearn") if name in seconds)
    return seconds["ours"] / seconds[yardstick]


def median_runs(table):
    return [sorted(runs, key=figure_of)[len(runs) // 2] for runs in results[table].values()]


def milliseconds(seconds):
    return f"{1000 * seconds:,.0f}" if seconds >= 0.1 else f"{1000 * seconds:.3g}"


def fastest_peer(row):
    peers = {name: seconds for name, seconds in row["seconds"].items() if name not in ("ours", "read")}
    return min(peers.items(), key=lambda item: item[1])


def headline(row):
    seconds, (peer, peer_seconds) = row["seconds"], fastest_peer(row)
    ours, wrong = seconds["ours"], "".join(f"; {name} is wrong" for name in row["wrong"])
    return {
        "Workload": row["title"],
        "ms": milliseconds(ours),
        "Times the read": f"{ours / seconds['read']:.2f}" if "read" in seconds else "",
        "Fastest peer, ms": f"{milliseconds(peer_seconds)} ({peer}{wrong})",
        "Lead over it": f"{peer_seconds / ours:.1f}",
        "Lead over scikit-learn": f"{seconds['sklearn'] / ours:.0f}",
    }


def relative(subject, ratio):
    return lambda row: {
        subject: row["title"],
        "ms": milliseconds(row["seconds"]["ours"]),
        ratio: f"{row['seconds']['ours'] / row['seconds']['usual']:.2f}",
    }


TABLES = {
    "headline": headline,
    "shapes": relative("Scores", "Times the usual"),
    "growth": relative("100 million rows", "Times 10 million"),
    "decisions": relative("Call", "Times one ROC AUC"),
    "evaluators": lambda row: {
        "Call": row["title"],
        "ms": milliseconds(row["seconds"]["ours"]),
        "Beside": row["beside"],
        "Its ms": milliseconds(row["seconds"]["other"]),
        "Ours over it": f"{row['seconds']['ours'] / row['seconds']['other']:.3g}",
    },
    "scale": lambda row: {"Run": row["title"], "Seconds": f"{row['seconds']:.1f}", "Memory": row["memory"]},
    "inputs": relative("Input", "Times the usual"),
    "sizes": lambda row: {
        "Call": row["title"],
        "ms": milliseconds(row["seconds"]["ours"]),
        "Fastest peer": fastest_peer(row)[0],
        "Lead over it": f"{fastest_peer(row)[1] / row['seconds']['ours']:.1f}",
    },
    "memory": lambda row: {"Call": row["title"], "MB": f"{row['bytes'] / 1e6:.1f}"},
    "start-up": lambda row: {
        "Process": row["title"],
        "Empty cache, s": f"{row['empty']:.1f}",
        "Filled, s": f"{row['filled']:.2f}",
    },
}


def draw_chart(rows):
    import matplotlib
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.6), layout="constrained")
    axes = figure.subplots()
    series = [
        ("fastmetrics", "#0b6e4f", lambda row: row["seconds"]["ours"]),
        ("fastest of the others, plain NumPy included", "#e0a030", lambda row: fastest_peer(row)[1]),
        ("scikit-learn", "#9aa0a6", lambda row: row["seconds"]["sklearn"]),
    ]
    for offset, (name, colour, seconds) in enumerate(series):
        places = [place + 0.28 * (offset - 1) for place in range(len(rows))]
        bars = axes.barh(places, [1000 * seconds(row) for row in rows], 0.26, color=colour, label=name)
        axes.bar_label(bars, [milliseconds(seconds(row)) for row in rows], padding=2, fontsize=7)
    axes.set_yticks(range(len(rows)), [row["title"] for row in rows])
    axes.set(
        xscale="log",
        xlim=(0.5, None),
        xlabel="Milliseconds for 10 million rows on the CPU (logarithmic; less is better)",
    )
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "fastmetrics"}):
        figure.savefig(CHART, metadata={"Date": None})


def pytest_terminal_summary(terminalreporter):
    for name, describe in TABLES.items():
        if rows := [describe(row) for row in median_runs(name)]:
            lines = [rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)]
            terminalreporter.write_line("".join(f"\n| {' | '.join(line)} |" for line in lines))
    charted = [row for row in median_runs("headline") if row["charted"]]
    if len(charted) == sum(workload.charted for workload in HEADLINE):
        draw_chart(charted)
