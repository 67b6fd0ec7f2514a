"""One self-contained HTML page about some runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from ucf_agents.analysis.curves import plot_records
from ucf_agents.analysis.drawing import COLOURS, as_png
from ucf_agents.analysis.glossary import UNTRAINED, meaning
from ucf_agents.core import storage
from ucf_agents.core.files import PathLike, require_ours, write_atomically
from ucf_agents.core.folders import MODELS, REPLACED
from ucf_agents.core.text import as_text
from ucf_agents.runs.explorer import data_address
from ucf_agents.runs.folder import RunFolder
from ucf_agents.runs.loading import load

MAX_RUNS = 50

_CURVES = {
    "evaluate": ("Greedy play on unseen episodes", "env_steps"),
    "pretrain": ("Pretraining losses", "update"),
    "agent": ("Agent training", "env_steps"),
}


def write_report(paths: Sequence[PathLike], out: PathLike, *, trust_code: bool = False) -> None:
    """Write one offline HTML page about some runs, or about the runs in a sweep's folder.

    Code that came with those folders runs only with `trust_code`.
    """
    folders = _named([found for path in paths for found in _runs_in(Path(path))])
    out = Path(out)
    if not 1 <= len(folders) <= MAX_RUNS:
        raise ValueError(f"A report takes 1 to {MAX_RUNS} runs, not {len(folders)}.")
    if out.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report is a web page. End its name in .html, not {out.name!r}.")
    require_ours(out, b"<title>ucf-gym report</title>")
    configs = {name: folder.config() for name, folder in folders.items()}
    settings = _rows([config.flat() for config in configs.values()])
    curves = {}
    for stage, (title, x) in _CURVES.items():
        records = {name: folder.metrics(stage) for name, folder in folders.items()}
        if any(records.values()):
            curves[title] = data_address(as_png(plot_records(records, x), dpi=130))
    verdicts = []
    pictures = {}
    explorers = []
    for name, folder in folders.items():
        if storage.exists(folder.path, *MODELS):
            learner, config = load(folder.path, None, {"device": "cpu"}, trust_code)
            verdicts += [(name, each) for each in learner.verdicts(config)]
            pictures[name] = data_address(as_png(learner.picture(config), dpi=90))
            if explorer := learner.explorer(config):
                explorers.append({"name": name, **explorer})
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"), autoescape=True
    )
    page = templates.get_template("report.html").render(
        names=list(folders),
        unfinished=[name for name, folder in folders.items() if not folder.finished],
        verdicts=verdicts,
        pictures=pictures,
        measures=_rows([_with_untrained(folder.results()) for folder in folders.values()]),
        meaning=meaning,
        settings=settings,
        differences={name: row for name, row in settings.items() if len(set(row)) > 1},
        curves=curves,
        colours=COLOURS,
        explorers=explorers,
    )
    write_atomically(out, page)


def _runs_in(path: Path) -> list[Path]:
    found = [*path.glob("*/run.json"), *path.glob("*/*/run.json")]
    below = sorted(each for each in found if each.parent.parent.name != REPLACED)
    return [path] if RunFolder(path).started or not below else [each.parent for each in below]


def _named(paths: list[Path]) -> dict[str, RunFolder]:
    """Each by as much of its path as tells them all apart."""
    distinct = list(dict.fromkeys(path.resolve() for path in paths))
    parts = 1
    while len({path.parts[-parts:] for path in distinct}) < len(distinct):
        parts += 1
    return {"/".join(path.parts[-parts:]): RunFolder(path) for path in distinct}


def _rows(columns: list[dict[str, Any]]) -> dict[str, list[str]]:
    names = dict.fromkeys(name for column in columns for name in column)
    return {name: [as_text(column.get(name, "–")) for column in columns] for name in names}


def _with_untrained(results: dict[str, float]) -> dict[str, str]:
    return {
        name: as_text(value) + (f" ({as_text(results[other])})" if other in results else "")
        for name, value in results.items()
        if not name.startswith(UNTRAINED) and (other := UNTRAINED + name)
    }
