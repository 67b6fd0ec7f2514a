"""Keeping a benchmark's runs in benchmarks/results, so that a stopped one goes on where it was."""

import json
from pathlib import Path

RESULTS = Path(__file__).parent / "results"


def recorded(name):
    path = RESULTS / f"{name}.jsonl"
    return list(map(json.loads, path.read_text().splitlines())) if path.exists() else []


def is_recorded(name, arm, seed):
    return any((run["arm"], run["seed"]) == (arm, seed) for run in recorded(name))


def record(name, arm, seed, **results):
    if not is_recorded(name, arm, seed):
        line = json.dumps({"arm": arm, "seed": seed, "results": results})
        with (RESULTS / f"{name}.jsonl").open("a") as file:
            file.write(line + "\n")
        print(line, flush=True)


def verdict_of(diagnosis):
    verdict = {"latent_ok": int(diagnosis.ok), "found_agent": int(diagnosis.found_agent)}
    return verdict | diagnosis.scores
