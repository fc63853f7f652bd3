"""Results as Markdown."""

import os
from pathlib import Path

from .contest import Result
from .datasets import Dataset
from .measure import median
from .rig import CONNECTIONS, sql
from .targets import TARGETS, Results, Target


def preamble() -> str:
    models = (
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")
    )
    processor = next(models, ": unknown processor").partition(":")[2].strip()
    return (
        "# Side-by-side benchmark\n\n"
        f"{len(os.sched_getaffinity(0))} cores ({processor}), shared with MySQL {sql('SELECT VERSION()')}. "
        f"{CONNECTIONS} connections, no TLS. Figures are medians.\n"
        "Each contender's first output is checked against the source: files column by column, tables by\n"
        "CHECKSUM TABLE, the floor, mydumper and HBase by row count, and queries by DuckDB's answer\n"
        "from the source."
    )


def section(suite: str, dataset: Dataset, results: Results) -> str:
    heading = "Contender|Runs|Wall s|Client CPU s|Server CPU s|Store CPU s|Peak MB|Output MB"
    parts = [
        f"\n## {suite}: {dataset.name} ({dataset.row_count():,} rows)",
        _table(heading, [_figures(name, result) for name, result in results.items()]),
    ]
    good = {name: result for name, result in results.items() if not result.failure}
    verdicts = [row for target in TARGETS.get((suite, dataset.name), []) if (row := _verdict(target, good))]
    if verdicts:
        parts.append(_table("Target|Measured|Must reach|Aim", verdicts))
    return "\n\n".join(parts)


def answers(failures: dict[int, str | None]) -> str:
    rows = [[f"Q{number}", "**failed**" if failure else "same"] for number, failure in failures.items()]
    return f"# TPC-H at scale 0.01\n\n{_table('Query|Against MySQL', rows)}"


def _figures(name: str, result: Result) -> list[str]:
    if result.failure:
        return [name, "**failed**", *[""] * 6]
    cost = median(result.costs)
    return [
        name,
        str(len(result.costs)),
        f"{cost.wall:.3f}",
        f"{cost.client_cpu:.3f}",
        f"{cost.server_cpu:.2f}",
        f"{cost.store_cpu:.2f}" if name.endswith(("-hdfs", "-hbase", "-s3")) else "",
        f"{cost.peak_mb:.0f}",
        f"{result.size / 1e6:.2f}" if result.size else "",
    ]


def _verdict(target: Target, results: Results) -> list[str] | None:
    try:
        value = target.value(results)
    except KeyError:
        return None

    def against(bound: float | None) -> str:
        if bound is None:
            return ""
        outcome = "met" if target.reaches(value, bound) else "**missed**"
        return f"{'≥' if target.at_least else '≤'} {bound:.4g}{target.unit}: {outcome}"

    return [target.label, f"{value:.2f}{target.unit}", against(target.must), against(target.aim)]


def _table(heading: str, rows: list[list[str]]) -> str:
    titles = heading.split("|")
    widths = [max(map(len, column)) for column in zip(titles, *rows, strict=True)]
    rule = ["-" * width for width in widths]
    return "\n".join(
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |"
        for row in (titles, rule, *rows)
    )
