"""Finding the runs in some folders, and gathering them into arms that differ only in the seed."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ucf_agents.analysis.glossary import UNTRAINED
from ucf_agents.core import storage
from ucf_agents.core.files import PathLike
from ucf_agents.core.folders import REPLACED
from ucf_agents.runs.comparison import Comparison, Row
from ucf_agents.runs.fairness import differences
from ucf_agents.runs.folder import RunFolder
from ucf_envs.checks import unknown

Arms = Mapping[str, Sequence[RunFolder]]

_MAIN_MEASURES = (
    "position_r2",
    "controllable_share",
    "uncontrollable_share",
    "step_accuracy",
    "dci_disentanglement",
    "success",
    "planner_success",
)
_IN_THEIR_ABSENCE = {
    "position_r2": "zc_on_track",
    "success": "return",
    "planner_success": "planner_return",
}
_SEED_FOLDER = re.compile(r"seed-(\d+)")


def compare(sweep: PathLike | Sequence[PathLike], measures: Sequence[str] = ()) -> Comparison:
    """Set the arms of a sweep side by side, with the controls, and say what else differs.

    Args:
        sweep: A sweep's folder, or several folders of sweeps or of single runs.
        measures: The columns. By default they are the main measures that the runs have.
    """
    paths = [sweep] if isinstance(sweep, str | Path) else list(sweep)  # type: ignore[arg-type]
    comparison = comparison_of(
        find_arms(paths), [measures] if isinstance(measures, str) else measures
    )
    if not any(row.seeds for row in comparison.rows):
        raise ValueError("No run has finished yet. Run the sweep again to finish them.")
    return comparison


def folder_name(arm: str) -> str:
    return re.sub(r"[^\w=.+-]+", "_", arm.lower()).strip("_.")[:200]


def find_arms(paths: Sequence[PathLike]) -> dict[str, list[RunFolder]]:
    """The seeds of a sweep's arm belong together, and any other run is an arm of its own."""
    by_place: dict[Path, list[Path]] = {}
    runs = (run.resolve() for path in paths for run in _runs_in(Path(path).expanduser()))
    for run in dict.fromkeys(runs):
        by_place.setdefault(run.parent if _SEED_FOLDER.fullmatch(run.name) else run, []).append(run)
    given_names = {parent: _names_in_summary(parent) for parent in {p.parent for p in by_place}}

    def order(place: Path) -> int:
        known = [*given_names[place.parent], place.name]
        return known.index(place.name)

    def name(place: Path, parts: int) -> str:
        own = given_names[place.parent].get(place.name, place.name)
        return "/".join([*place.parts[-parts:-1], own])

    parents = list(dict.fromkeys(place.parent for place in by_place))
    places = sorted(by_place, key=lambda place: (parents.index(place.parent), order(place)))
    # Each gets as much of its path as tells them all apart.
    parts = 1
    while len({name(place, parts) for place in places}) < len(places):
        parts += 1
    return {
        name(place, parts): [RunFolder(run) for run in sorted(by_place[place], key=_by_seed)]
        for place in places
    }


def comparison_of(arms: Arms, measures: Sequence[str] = ()) -> Comparison:
    results = {arm: [run.results() for run in runs if run.finished] for arm, runs in arms.items()}
    known = list(dict.fromkeys(name for runs in results.values() for run in runs for name in run))
    for measure in measures:
        if measure not in known:
            raise ValueError(unknown("measure", measure, known))
    main = (name if name in known else _IN_THEIR_ABSENCE.get(name) for name in _MAIN_MEASURES)
    columns = tuple(measures or (name for name in main if name and name in known))

    rows = []
    controls: list[tuple[list[str], Row]] = []
    for arm, runs in results.items():
        values = {name: [run[name] for run in runs if name in run] for name in columns}
        rows.append(Row(arm, len(runs), len(arms[arm]) - len(runs), values))
        values = {
            name: [run[c] for run in runs if (c := _control(name)) in run] for name in columns
        }
        control = Row("", len(runs), 0, values, is_control=True)
        same = [sharers for sharers, other in controls if other == control]
        if same:
            same[0].append(arm)
        elif any(values.values()):
            controls.append(([arm], control))
    for sharers, control in controls:
        whose = "" if len(sharers) == len(arms) else f" ({'; '.join(sharers)})"
        rows.append(control._replace(name=f"untrained{whose}"))

    configs = {arm: runs[0].config() for arm, runs in arms.items()}
    firsts = {arm: runs[0] if runs else {} for arm, runs in results.items()}
    compares_methods = len({config.method for config in configs.values()}) > 1
    return Comparison(columns, tuple(rows), differences(configs, firsts), compares_methods)


def _control(measure: str) -> str:
    """That of a latent is its encoder before training, and that of a policy is random play."""
    of_play = measure.rpartition("_")[2]
    return f"random_{of_play}" if of_play in ("success", "return") else UNTRAINED + measure


def _runs_in(path: Path) -> list[Path]:
    found = [*path.glob("*/run.json"), *path.glob("*/*/run.json")]
    below = sorted(each.parent for each in found if each.parent.parent.name != REPLACED)
    return [path] if RunFolder(path).started or not below else below


def _names_in_summary(sweep: Path) -> dict[str, str]:
    """The names that the user gave the arms, in their order, by the names of their folders."""
    summary = sweep / "runs.jsonl"
    if not summary.is_file():
        return {}
    with storage.reading(sweep, "sweep"):
        lines = summary.read_text(encoding="utf-8").splitlines()
        names = [str(json.loads(line)["arm"]) for line in lines if line.startswith('{"arm": ')]
    return {folder_name(name): name for name in names}


def _by_seed(run: Path) -> tuple[int, str]:
    return len(run.name), run.name
