"""Keeping a benchmark's runs in benchmarks/results, each with the commit whose code made it.

    python benchmarks/recording.py runs/catcher-paper

That command adds the runs of a `ucf reproduce` folder to the file of the same name, less any
"-fast". Run it before the code changes, or give the runs' commit after the folder.
"""

import itertools
import json
import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "benchmarks" / "results"


def recorded(name):
    path = RESULTS / f"{name}.jsonl"
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def is_recorded(name, arm, seed):
    return any((run["arm"], run["seed"]) == (arm, seed) for run in recorded(name))


def record(name, arm, seed, **results):
    keep(name, {"arm": arm, "seed": seed, "results": results})
    print(name, arm, seed, results, flush=True)


def keep(name, run, commit=None):
    """A stopped benchmark goes on where it was, so a run that is there stays as it is."""
    if not is_recorded(name, run["arm"], run["seed"]):
        head = ["git", "rev-parse", "--short=7", "HEAD"]
        commit = commit or subprocess.check_output(head, cwd=ROOT, text=True).strip()
        with (RESULTS / f"{name}.jsonl").open("a") as file:
            file.write(json.dumps(run | {"commit": commit}) + "\n")


def record_stage(prefix, stages, stage, *chosen):
    """A stage has a function, its arms and its seeds. An arm and a seed may choose one run."""
    measure, arms, seeds = stages[stage]
    runs = [(int(chosen[1]), chosen[0])] if chosen else itertools.product(seeds, arms)
    for seed, arm in runs:
        if not is_recorded(f"{prefix}-{stage}", arm, seed):
            record(f"{prefix}-{stage}", arm, seed, **measure(arm, seed))


def verdict_of(diagnosis):
    verdict = {"latent_ok": int(diagnosis.ok), "found_agent": int(diagnosis.found_agent)}
    return verdict | diagnosis.scores


def timed_python(*arguments):
    """The output and the CPU seconds of a Python process with one thread, on Linux or macOS."""
    before = os.times()
    env = os.environ | {"OMP_NUM_THREADS": "1"}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True, check=True)
    after = os.times()
    user = after.children_user - before.children_user
    return done.stdout, user + after.children_system - before.children_system


if __name__ == "__main__":
    folder, *commit = sys.argv[1:]
    for line in Path(folder, "runs.jsonl").read_text().splitlines():
        keep(Path(folder).name.removesuffix("-fast"), json.loads(line), *commit)
