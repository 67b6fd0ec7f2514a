"""One self-contained HTML page about some runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ucf_agents.analysis.curves import compared_curves, plot_records
from ucf_agents.analysis.drawing import COLOURS, as_png
from ucf_agents.analysis.glossary import UNTRAINED, meaning
from ucf_agents.core import storage
from ucf_agents.core.files import PathLike, require_ours, write_atomically
from ucf_agents.core.folders import MODELS
from ucf_agents.core.text import as_text
from ucf_agents.runs.arms import Arms, comparison_of, find_arms
from ucf_agents.runs.comparison import with_interval
from ucf_agents.runs.explorer import data_address
from ucf_agents.runs.folder import RunFolder
from ucf_agents.runs.loading import load

MAX_RUNS = 50

_CHECKS = ("latent_ok", "model_ok", "planner_ok")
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
    out = Path(out)
    if not 1 <= len(folders) <= MAX_RUNS:
        raise ValueError(f"A report takes 1 to {MAX_RUNS} runs, not {len(folders)}.")
    if out.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report is a web page. End its name in .html, not {out.name!r}.")
    require_ours(out, b"<title>ucf-gym report</title>")
    settings = _rows([runs[0].config().flat() for runs in arms.values()])
    comparison = comparison_of(arms)
    # Pictures and losses are those of each arm's first seed. All seeds would bury the reader.
    firsts = {_run_name(arm, runs[0]): runs[0] for arm, runs in arms.items()}
    verdicts = []
    pictures = {}
    explorers = []
    for name, folder in folders.items():
        has_failed = not all(folder.results().get(each, 1) for each in _CHECKS)
        if storage.exists(folder.path, *MODELS) and (name in firsts or has_failed):
            learner, config = load(folder.path, None, {"device": "cpu"}, trust_code)
            verdicts += [(name, each) for each in learner.verdicts(config)]
            if name in firsts:
                pictures[name] = data_address(as_png(learner.picture(config), dpi=90))
                explorers += [{"name": name, **each} for each in [learner.explorer(config)] if each]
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
        measures=_rows([_means(runs) for runs in arms.values()]),
        of_each_run=_rows([_means([folder]) for folder in folders.values()]),
        meaning=meaning,
        settings=settings,
        differences={arm: [each[arm] for each in comparison.differences.values()] for arm in arms},
        curves=_curves(arms, firsts),
        colours=COLOURS,
        explorers=explorers,
    )
    write_atomically(out, page)


def _run_name(arm: str, run: RunFolder) -> str:
    return arm if arm.endswith(run.path.name) else f"{arm}/{run.path.name}"


def _curves(arms: Arms, firsts: dict[str, RunFolder]) -> dict[str, str]:
    figures = {}
    played = {
        arm: [c for run in runs if (c := run.metrics("evaluate"))] for arm, runs in arms.items()
    }
    if played := {arm: curves for arm, curves in played.items() if curves}:
        figures["Greedy play on unseen episodes"] = compared_curves(played)
    for stage, (title, x) in _CURVES.items():
        records = {name: folder.metrics(stage) for name, folder in firsts.items()}
        if any(records.values()):
            figures[title] = plot_records(records, x)
    return {title: data_address(as_png(figure, dpi=130)) for title, figure in figures.items()}


def _rows(columns: list[dict[str, Any]]) -> dict[str, list[str]]:
    names = dict.fromkeys(name for column in columns for name in column)
    return {name: [as_text(column.get(name, "–")) for column in columns] for name in names}


def _means(runs: Sequence[RunFolder]) -> dict[str, str]:
    """Each measure over some runs, with the untrained encoder's in brackets."""
    samples: dict[str, list[float]] = {}
    for run in runs:
        for name, value in run.results().items():
            samples.setdefault(name, []).append(value)
    cells = {}
    for name, values in samples.items():
        if not name.startswith(UNTRAINED):
            untrained = samples.get(UNTRAINED + name)
            control = f" ({as_text(float(np.mean(untrained)))})" if untrained else ""
            cells[name] = (with_interval(values) if values[1:] else as_text(values[0])) + control
    return cells
