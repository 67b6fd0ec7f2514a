"""Finding the runs in some folders, and gathering them into arms that differ only in the seed."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from ucf_agents.storage import trees
from ucf_agents.storage.files import PathLike
from ucf_agents.storage.folders import REPLACED
from ucf_agents.workbench.folder import RunFolder

Arms = Mapping[str, Sequence[RunFolder]]

_SEED_FOLDER = re.compile(r"seed-(\d+)")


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


def _runs_in(path: Path) -> list[Path]:
    found = [*path.glob("*/run.json"), *path.glob("*/*/run.json")]
    below = sorted(each.parent for each in found if each.parent.parent.name != REPLACED)
    return [path] if RunFolder(path).started or not below else below


def _names_in_summary(sweep: Path) -> dict[str, str]:
    """The names that the user gave the arms, in their order, by the names of their folders."""
    summary = sweep / "runs.jsonl"
    if not summary.is_file():
        return {}
    with trees.reading(sweep, "sweep"):
        lines = summary.read_text(encoding="utf-8").splitlines()
        names = [str(json.loads(line)["arm"]) for line in lines if line.startswith('{"arm": ')]
    return {folder_name(name): name for name in names}


def _by_seed(run: Path) -> tuple[int, str]:
    return len(run.name), run.name
