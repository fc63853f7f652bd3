"""The command line: choose the contests, run them and print the report."""

import argparse
import os
import sys
from fnmatch import fnmatch
from pathlib import Path
from typing import NamedTuple

from . import chart, exports, hbase, hive, imports, nightly, postgres, queries, remote, report, shapes, tpch
from .contest import SLOW_SECONDS, Contender, compete
from .datasets import CUSTOMER, DATASETS, LINEITEM, LIVE, ORDERS, SHAPES, Dataset, ensure_loaded
from .rig import Failure, prepare_server, sql

# Each suite's contenders and default datasets.
SUITES = {
    "import": (imports.contenders, ["lineitem", "wide", "small"]),
    "export": (exports.contenders, ["lineitem", "orders"]),
    "sql": (queries.contenders, ["lineitem"]),
    "hive": (hive.contenders, ["lineitem", "small"]),
    "hbase": (hbase.contenders, ["orders", "small"]),
    "nightly": (nightly.contenders, ["lineitem_live", "small"]),
    "shapes": (shapes.contenders, ["orders", *(shape.name for shape in SHAPES)]),
    "postgres": (postgres.contenders, ["lineitem", "wide", "small"]),
    "remote": (remote.contenders, ["lineitem", "small"]),
}


class Contest(NamedTuple):
    suite: str
    dataset: Dataset
    contenders: dict[str, Contender]


def parse() -> tuple[argparse.Namespace, list[Contest]]:
    def names(text: str) -> list[str]:
        return text.split(",")

    parser = argparse.ArgumentParser(
        prog="benches/run",
        description="Times ladle and its peers in turn. Markdown goes to stdout, progress to stderr.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--suite", choices=[*SUITES, "all"], default="import", help="default: import")
    add("--datasets", type=names, help=f"comma-separated, of {', '.join(DATASETS)} (the last only if named)")
    add("--only", type=names, default=["*"], help="comma-separated contenders or patterns: 'floor,ladle-*'")
    add("--runs", type=int, default=3, help="rounds to take the median of (default: 3)")
    add("--thorough", action="store_true", help=f"also repeat peers that take over {SLOW_SECONDS} s")
    add("--no-build", action="store_true", help="use the release binaries as they are")
    add("--load-only", action="store_true", help="load the datasets and stop")
    add("--answers", action="store_true", help="only check, untimed, all 22 TPC-H answers against MySQL's")
    add("--chart", type=Path, metavar="FILE", help="draw the import of lineitem, as SVG")
    add("--list", action="store_true", help="show what would run")
    options = parser.parse_args()

    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if unknown := set(options.datasets or ()) - DATASETS.keys():
        parser.error(f"no dataset is named {', '.join(unknown)}")
    contests = []
    for suite, (contenders, defaults) in SUITES.items():
        if options.suite in (suite, "all"):
            for dataset in (DATASETS[name] for name in options.datasets or defaults):
                everyone = contenders(dataset).items()
                if chosen := {name: c for name, c in everyone if any(fnmatch(name, p) for p in options.only)}:
                    contests.append(Contest(suite, dataset, chosen))
    for pattern in options.only:
        if not any(fnmatch(name, pattern) for contest in contests for name in contest.contenders):
            parser.error(f"no contender matches {pattern}; --list shows them")
    return options, contests


def main() -> int:
    options, contests = parse()
    if options.list and options.answers:
        print("answers: Q1 to Q22")
        return 0
    if options.list:
        for suite, dataset, contenders in contests:
            print(f"{suite} {dataset.name}: {' '.join(contenders)}")
        return 0

    os.environ["TZ"] = "UTC"  # DuckDB turns Spark's instants into wall times in this zone.
    prepare_server()
    if options.answers:
        failures = tpch.check_answers()
        print(report.answers(failures))
        return int(any(failures.values()))

    joined = [ORDERS, CUSTOMER] if any(contest.suite in ("sql", "shapes") for contest in contests) else []
    for dataset in (*(contest.dataset for contest in contests), *joined):
        ensure_loaded(dataset, ["changed_at"] if dataset is LIVE else [])
    for contest in contests:
        if contest.suite == "postgres":
            postgres.ensure_loaded(contest.dataset)
    if options.load_only:
        return 0

    print(report.preamble(), flush=True)
    failed = False
    for suite, dataset, contenders in contests:
        for table in (dataset, *(joined if suite == "sql" else ())):
            sql(f"SELECT COUNT(*) FROM {table.name}")  # Or the first contender would pay for a cold cache.
        used = hbase.rows_used(dataset) if suite == "hbase" else dataset
        results = compete(used, contenders, options.runs, options.thorough)
        print(report.section(suite, used, results), flush=True)
        if options.chart and (suite, dataset) == ("import", LINEITEM):
            options.chart.write_text(chart.draw(results, dataset.row_count()))
        failed |= any(result.failure for result in results.values())
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except Failure as failure:
        sys.exit(f"benches/run: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
