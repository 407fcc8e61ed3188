"""The programs on the stand-in Metal classes, and what tests/metal/standin/metal.h promises."""

import csv
from pathlib import Path

from harness import BUILD, COUNTERS, gputally, record, report

COMMAND = BUILD / "tests/metal/bin/gputally"
LIBRARY = BUILD / "tests/metal/lib/libgputally.so.1"
UNMODIFIED = BUILD / "tests/bin/metal_unmodified"
ATTACHED = BUILD / "tests/bin/metal_attached"

DISPATCH_NS, BUFFER_NS = 20_000, 7_000
TOKEN = ["embed", *["norm", "mat_vec", "rope"] * 4, "argmax"]


def traits(names):
    return {"STANDIN_METAL": names}


def played(*scenarios, is_complete=True, **options):
    """Records the scenarios into trace.gtally, and returns the report."""
    summary = report(record(UNMODIFIED, *scenarios, **options), status=None)
    assert summary["complete"] == is_complete, summary["warnings"]
    return summary


def counters(summary):
    return [summary["counters"][name] for name in COUNTERS]


def rows(kind, trace="trace.gtally"):
    """The trace's events of one kind, as the CSV export has them."""
    Path("events.csv").unlink(missing_ok=True)
    gputally("export", trace, "--format", "csv", "-o", "events.csv", status=None)
    with Path("events.csv").open() as file:
        return [row for row in csv.DictReader(file) if row["kind"] == kind]


def durations_ns(kind, **options):
    return [int(row["duration_ns"]) for row in rows(kind, **options)]
