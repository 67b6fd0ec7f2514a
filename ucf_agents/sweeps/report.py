"""One self-contained HTML page about some runs."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from ucf_agents.core.figures import as_png
from ucf_agents.core.text import as_text
from ucf_agents.inspection.curves import compared_curves, plot_records
from ucf_agents.inspection.drawing import COLOURS
from ucf_agents.inspection.explorer import data_address
from ucf_agents.inspection.glossary import meaning
from ucf_agents.storage import trees
from ucf_agents.storage.files import PathLike, require_ours, write_atomically
from ucf_agents.storage.folders import MODELS
from ucf_agents.storage.trust import NotRegisteredError
from ucf_agents.sweeps.arms import find_arms
from ucf_agents.sweeps.comparing import comparison_of
from ucf_agents.sweeps.table import Table
from ucf_agents.sweeps.typesetting import beside_controls
from ucf_agents.workbench.folder import RunFolder
from ucf_agents.workbench.loading import load

MAX_RUNS = 50

_CURVES = {
    "pretrain": ("Pretraining losses", "update"),
    "agent": ("Agent training", "env_steps"),
}


def write_report(paths: Sequence[PathLike], out: PathLike, *, trust_code: bool = False) -> None:
    """Write one offline HTML page about some runs, or about the runs in a sweep's folder.

    Code that came with those folders runs only with `trust_code`.
    """
    arms = find_arms(paths)
    folders = {_run_name(arm, run): run for arm, runs in arms.items() for run in runs}
    out = Path(out).expanduser()
    if not 1 <= len(folders) <= MAX_RUNS:
        raise ValueError(f"A report takes 1 to {MAX_RUNS} runs, not {len(folders)}.")
    if out.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report is a web page. End its name in .html, not {out.name!r}.")
    require_ours(out, b"<title>ucf-gym report</title>")
    settings = _rows([runs[0].config().flat() for runs in arms.values()])
    table = Table.of_folders(arms)
    comparison = comparison_of(table, arms)
    # Pictures and losses are those of each arm's first seed. All seeds would bury the reader.
    firsts = {_run_name(arm, runs[0]): runs[0] for arm, runs in arms.items()}
    verdicts = []
    pictures = {}
    explorers = []
    for (name, folder), outcome in zip(folders.items(), table.outcomes, strict=True):
        is_shown = name in firsts or outcome.failed_checks
        if not (is_shown and trees.exists(folder.path, *MODELS)):
            continue
        try:
            learner = load(folder.path, None, {"device": "cpu"}, trust_code)
        except NotRegisteredError as error:
            warnings.warn(f"{name} has no explorer in the report. {error}", stacklevel=2)
            verdicts += [(name, each) for each in folder.stored_verdicts()]
            if name in firsts and (drawn := folder.stored_picture()):
                pictures[name] = data_address(drawn)
            continue
        verdicts += [(name, each) for each in learner.verdicts()]
        if name in firsts:
            draw_sight, *_ = learner.figures(folder).values()
            if sight := draw_sight():
                pictures[name] = data_address(as_png(sight, dpi=90))
            explorers += [{"name": name, **each} for each in [learner.explorer()] if each]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"), autoescape=True
    )
    page = templates.get_template("report.html").render(
        comparison=comparison,
        figure=comparison.measures and data_address(as_png(comparison.plot(), dpi=130)),
        arms=list(arms),
        runs=list(folders),
        unfinished=[name for name, folder in folders.items() if not folder.finished],
        verdicts=verdicts,
        pictures=pictures,
        measures=_rows([_means(table, arm) for arm in arms]),
        of_each_run=_rows([_means(Table([each]), each.arm) for each in table.outcomes]),
        meaning=meaning,
        settings=settings,
        differences={arm: [each[arm] for each in comparison.differences.values()] for arm in arms},
        curves=_curves(table, firsts),
        colours=COLOURS,
        explorers=explorers,
    )
    write_atomically(out, page)


def _run_name(arm: str, run: RunFolder) -> str:
    return arm if arm.endswith(run.path.name) else f"{arm}/{run.path.name}"


def _curves(table: Table, firsts: dict[str, RunFolder]) -> dict[str, str]:
    figures = {}
    if played := table.curves():
        figures["Greedy play on unseen episodes"] = compared_curves(played)
    for stage, (title, x) in _CURVES.items():
        records = {name: folder.metrics(stage) for name, folder in firsts.items()}
        if any(records.values()):
            figures[title] = plot_records(records, x)
    return {title: data_address(as_png(figure, dpi=130)) for title, figure in figures.items()}


def _rows(columns: list[dict[str, Any]]) -> dict[str, list[str]]:
    names = dict.fromkeys(name for column in columns for name in column)
    return {name: [as_text(column.get(name, "–")) for column in columns] for name in names}


def _means(table: Table, arm: str) -> dict[str, str]:
    """Each measure, with the untrained encoder's in brackets."""
    cells = beside_controls(table.samples(arm)).items()
    return {name: f"{cell} ({control})" if control else cell for name, (cell, control) in cells}
