"""The files that a sweep leaves beside its runs: their statistics, results and curves."""

import json
from collections.abc import Sequence
from pathlib import Path

from ucf_agents.core.figures import as_png
from ucf_agents.inspection.curves import compared_curves
from ucf_agents.storage.files import delete, require_ours, write_atomically
from ucf_agents.sweeps.table import Outcome, Statistics, Table, summarise
from ucf_agents.sweeps.typesetting import as_csv


def require_place_for_summary(out: Path) -> None:
    require_ours(out / "summary.csv", b"setting,measure,runs,")
    require_ours(out / "runs.jsonl", b'{"arm": ')
    require_ours(out / "curves.png", b"ucf-gym")


def write_summary(outcomes: Sequence[Outcome], out: Path) -> None:
    lines = [(*names, *statistics) for names, statistics in summarise(outcomes).items()]
    write_atomically(
        out / "summary.csv", as_csv([("setting", "measure", *Statistics._fields), *lines])
    )
    write_atomically(out / "runs.jsonl", "".join(json.dumps(o._asdict()) + "\n" for o in outcomes))
    if curves := Table(outcomes).curves():
        write_atomically(out / "curves.png", as_png(compared_curves(curves)))
    else:
        delete(out / "curves.png")
