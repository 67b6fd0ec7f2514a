"""One self-contained HTML page about some runs."""

import base64
import contextlib
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import imageio.v3 as imageio
import jinja2
import numpy as np
from matplotlib.figure import Figure

from ucf_agents import _storage
from ucf_agents._files import write_atomically
from ucf_agents._text import as_text
from ucf_agents.analysis._drawing import COLOURS, joined, predicted_moves
from ucf_agents.analysis._overview import plot_records
from ucf_agents.analysis._survey import survey_for
from ucf_agents.config._presets import CATCHER, MAZE
from ucf_agents.config._run import RunConfig
from ucf_agents.data._collect import collect
from ucf_agents.networks._layers import to_images
from ucf_agents.pretraining._representation import Representation, load_representation
from ucf_agents.runs._envs import make_envs
from ucf_agents.runs._folder import RunFolder
from ucf_envs import ENV_IDS

MAX_RUNS = 50

_SCENES, _POINTS_A_SCENE, _THUMBNAIL = 8, 400, 96
_CURVES = {
    "evaluate": ("Greedy play on unseen episodes", "env_steps"),
    "pretrain": ("Pretraining losses", "update"),
    "agent": ("Agent training", "env_steps"),
}


def write_report(paths: Sequence[Path], out: Path) -> None:
    """`paths` are run folders, or folders with runs up to two levels down, such as a sweep's."""
    folders = _named([found for path in paths for found in _runs_in(path)])
    if not 1 <= len(folders) <= MAX_RUNS:
        raise ValueError(f"A report takes 1 to {MAX_RUNS} runs, not {len(folders)}.")
    if out.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"The report is a web page. End its name in .html, not {out.name!r}.")
    configs = {name: folder.config() for name, folder in folders.items()}
    settings = _rows([config.flat() for config in configs.values()])
    curves = {}
    for stage, (title, x) in _CURVES.items():
        records = {name: folder.metrics(stage) for name, folder in folders.items()}
        if any(records.values()):
            curves[title] = _figure_address(plot_records(records, x))
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"), autoescape=True
    )
    page = templates.get_template("report.html").render(
        names=list(folders),
        unfinished=[name for name, folder in folders.items() if not folder.finished],
        measures=_rows([folder.results() for folder in folders.values()]),
        settings=settings,
        differences={name: row for name, row in settings.items() if len(set(row)) > 1},
        curves=curves,
        colours=COLOURS,
        explorers=[
            {"name": name, **_explorer(load_representation(folder.path, "cpu"), configs[name])}
            for name, folder in folders.items()
            if _storage.exists(folder.path, "representation")
        ],
    )
    write_atomically(out, page)


def _runs_in(path: Path) -> list[Path]:
    below = sorted([*path.glob("*/run.json"), *path.glob("*/*/run.json")])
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


def _explorer(representation: Representation, config: RunConfig) -> dict[str, Any]:
    size, actions, scenes = representation._sizes.controllable, *_scenes(representation, config)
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
    shape = representation._sizes.uncontrollable_shape
    return {"actions": actions, "zuColumns": shape[-1], "scenes": shown}


def _scenes(
    representation: Representation, config: RunConfig
) -> tuple[list[str], dict[str, np.ndarray]]:
    """Action names, and named sets of frames in which only the agent's part changes."""
    if representation.env_id not in ENV_IDS:
        with contextlib.closing(make_envs(config.env, 1, config.env_options)) as envs:
            frames = collect(envs, _POINTS_A_SCENE).frames
        spaces = representation._spaces
        names = [f"action {spaces.first_action + index}" for index in range(spaces.actions)]
        return names, {"random play": frames}
    truth = survey_for(representation, config.evaluation_options, _SCENES)
    chosen = np.unique(np.linspace(0, truth.scene.max(), _SCENES).astype(int))
    kind = {MAZE: "unseen maze", CATCHER: "ball position"}.get(str(representation.env_id), "layout")
    scenes = {
        f"{kind} {n}": truth.frames[truth.scene == scene] for n, scene in enumerate(chosen, 1)
    }
    return list(truth.world.actions), scenes


def _thumbnails(representation: Representation, frames: np.ndarray) -> list[str]:
    images = to_images(representation._tensor(frames), representation._spaces).permute(0, 2, 3, 1)
    stride = -(-max(images.shape[1:3]) // _THUMBNAIL)
    small = (images[:, ::stride, ::stride].clamp(0, 1) * 255).round().byte().numpy()
    small = small[..., :3] if small.shape[3] in (3, 4) else small[..., -1]
    return [_address(imageio.imwrite("<bytes>", image, extension=".png")) for image in small]


def _figure_address(figure: Figure) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=130)
    return _address(buffer.getvalue())


def _address(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
