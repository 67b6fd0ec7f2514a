"""One self-contained HTML page about some runs."""

import base64
import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import imageio.v3 as imageio
import jinja2
import numpy as np

from ucf_agents.analysis.attention import plot_attention
from ucf_agents.analysis.curves import plot_records
from ucf_agents.analysis.drawing import COLOURS, as_png, joined, predicted_moves, viewable
from ucf_agents.analysis.glossary import UNTRAINED, meaning
from ucf_agents.analysis.grid_views import plot_grid_plan
from ucf_agents.analysis.probes import Probe
from ucf_agents.core import storage
from ucf_agents.core.files import PathLike, require_ours, write_atomically
from ucf_agents.core.folders import MODELS, REPLACED
from ucf_agents.core.text import as_text
from ucf_agents.data.rollout import Rollout
from ucf_agents.planning.grid.planner import GridPlanner
from ucf_agents.pretraining.representation import Representation
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.envs import evaluation_envs, single_env
from ucf_agents.runs.folder import RunFolder
from ucf_agents.runs.loading import load, representation_of, verdicts
from ucf_agents.runs.scoring import diagnosed, probe_for, sample_frames
from ucf_envs.play import named_actions

MAX_RUNS = 50

_SCENES, _POINTS_A_SCENE, _THUMBNAIL = 8, 400, 96
_CURVES = {
    "evaluate": ("Greedy play on unseen episodes", "env_steps"),
    "pretrain": ("Pretraining losses", "update"),
    "agent": ("Agent training", "env_steps"),
}


def write_report(paths: Sequence[PathLike], out: PathLike) -> None:
    """Write one offline HTML page about some runs, or about the runs in a sweep's folder."""
    folders, out = _named([found for path in paths for found in _runs_in(Path(path))]), Path(out)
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
            curves[title] = _address(as_png(plot_records(records, x), dpi=130))
    models = {
        name: load(folder.path, None, {}, "cpu")
        for name, folder in folders.items()
        if any(storage.exists(folder.path, kind) for kind in MODELS)
    }
    pictures, explorers = {}, []
    for name, (model, config) in models.items():
        if isinstance(model, GridPlanner):
            with evaluation_envs(config, 1) as envs:
                figure = plot_grid_plan(model, Rollout(envs, seed=0).observations[0])
        else:
            representation = diagnosed(representation_of(model), config)
            figure = plot_attention(representation, sample_frames(config))
            explorers.append({"name": name, **_explorer(representation, config)})
        pictures[name] = _address(as_png(figure, dpi=90))
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"), autoescape=True
    )
    page = templates.get_template("report.html").render(
        names=list(folders),
        unfinished=[name for name, folder in folders.items() if not folder.finished],
        verdicts=[(name, each) for name in models for each in verdicts(models[name].model)],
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


def _explorer(representation: Representation, config: RunConfig) -> dict[str, Any]:
    size, scenes = representation.sizes.controllable, _scenes(probe_for(representation, config))
    actions = [f"action {index}" for index in range(representation.spaces.actions)]
    if env := single_env(config):
        with contextlib.closing(env):
            actions = list(named_actions(env).values())
    shown = []
    for name, frames in scenes.items():
        latent = representation.encode(frames[:_POINTS_A_SCENE])
        moves = predicted_moves(representation, latent)[..., :size].swapaxes(0, 1)
        shown.append(
            {
                "name": name,
                "zc": joined(latent)[:, :size].round(4).tolist(),
                "zu": joined(latent)[:, size:].round(4).tolist(),
                "moves": moves.round(4).tolist(),
                "frames": _thumbnails(representation, frames[:_POINTS_A_SCENE]),
            }
        )
    shape = representation.sizes.uncontrollable_shape
    return {"actions": actions, "zuColumns": shape[-1], "scenes": shown}


def _scenes(probe: Probe) -> dict[str, np.ndarray]:
    """Named sets of frames. In those of a survey, only the agent's part changes."""
    if probe.data or "uncontrollable" not in probe.factors:
        return {"random play": probe.frames}
    scenes = probe.scene()
    chosen = np.unique(np.linspace(0, scenes.max(), _SCENES).astype(int))
    return {f"scene {n}": probe.frames[scenes == scene] for n, scene in enumerate(chosen, 1)}


def _thumbnails(representation: Representation, frames: np.ndarray) -> list[str]:
    images = viewable(frames, representation.spaces)
    stride = -(-max(images.shape[1:3]) // _THUMBNAIL)
    small = images[:, ::stride, ::stride]
    return [_address(imageio.imwrite("<bytes>", image, extension=".png")) for image in small]


def _address(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
