import csv
import json
import subprocess
import sys

import numpy as np
import pytest
import ray

from ucf_agents.runs import Outcome, Statistics
from ucf_agents.sweeps.summary import write_summary

pytestmark = pytest.mark.usefixtures("bare_figures")


def runs_of(folder):
    return [json.loads(line) for line in (folder / "runs.jsonl").read_text().splitlines()]


def test_statistics():
    statistics = Statistics.of([0, 1, 2, 3, 4, 5, 6, 99])
    assert (statistics.runs, statistics.mean, statistics.interquartile_mean) == (8, 15, 3.5)
    assert statistics.mean_low < 15 < statistics.mean_high
    assert statistics.interquartile_low < 3.5 < statistics.interquartile_high < statistics.mean_high
    assert Statistics.of([1, 3]).standard_error == pytest.approx(1)


def test_a_sweep_is_the_same_on_ray_and_skips_what_is_done(ucf, tiny, tmp_path, monkeypatch):
    alone = ("sweep", "--config", tiny, "--seeds", 1, "--vary", "pretrain.contrast=13")
    command = (*alone[:-1], "pretrain.contrast=5,13")
    status, output, _ = ucf(*command, "--out", "here", "--workers", 1)
    assert status == 0
    assert "pretrain.contrast=13" in output
    assert (tmp_path / "here/curves.png").exists()
    written = {path: path.stat().st_mtime_ns for path in tmp_path.glob("here/*/*/*.json")}
    assert ucf(*command, "--out", "here", "--workers", 1)[0] == 0
    assert written == {path: path.stat().st_mtime_ns for path in written}

    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    monkeypatch.setenv("RAY_worker_niceness", "0")  # or the other tests starve its worker
    monkeypatch.setattr(ray, "cancel", lambda _: pytest.fail("A finished run was cancelled."))
    ray.init(
        address="local",
        num_cpus=1,
        include_dashboard=False,
        object_store_memory=10**8,
        _node_ip_address="127.0.0.1",
    )
    try:
        assert ucf(*alone, "--out", "there", "--ray")[0] == 0
    finally:
        ray.shutdown()
    checksums = [
        [
            json.loads(path.read_text())["sha256"]
            for path in sorted(tmp_path.glob(f"{name}/*/*/agent.json"))
        ]
        for name in ("here", "there")
    ]
    assert checksums[0][:1] == checksums[1]
    assert len(set(checksums[0])) == 2
    (_, here), (there,) = runs_of(tmp_path / "here"), runs_of(tmp_path / "there")
    assert here["results"] | {"seconds": 0} == there["results"] | {"seconds": 0}


def test_a_failed_run_is_reported_and_stops_no_other(ucf, tiny, tmp_path):
    vary = ("--vary", "pretrain.encoder-lr=1e12,1e-3", "--train-agent", "false")
    status, output, errors = ucf(
        "sweep", "--config", tiny, "--seeds", 0, *vary, "--out", "s", "--workers", 1
    )
    assert status == 1
    assert "Failed: pretrain.encoder_lr=1000000000000.0, seed 0: DivergedError" in output
    assert "1 of 2 runs failed" in errors
    assert [bool(run["results"]) for run in runs_of(tmp_path / "s")] == [False, True]


def test_names_stay_text_in_the_csv_file(tmp_path):
    write_summary([Outcome('=SUM(1,"2")', 0, None, "cpu", {"return": -1.0}, [])], tmp_path)
    [row] = csv.DictReader((tmp_path / "summary.csv").read_text().splitlines())
    assert (row["setting"], row["mean"], row["standard_error"]) == ('\'=SUM(1,"2")', "-1.0", "")


@pytest.mark.parametrize("runs", [2, 3, 5, 10])
def test_the_intervals_cover_the_truth_95_times_in_100(runs):
    found = [Statistics.of(each) for each in np.random.default_rng(0).normal(size=(1000, runs))]
    of_mean = np.mean([each.mean_low < 0 < each.mean_high for each in found])
    of_middle = np.mean([each.interquartile_low < 0 < each.interquartile_high for each in found])
    assert (of_mean, of_middle) == pytest.approx((0.95, 0.95), abs=0.025)


def test_the_interval_of_three_seeds_by_hand():
    assert Statistics.of([1, 2, 3]).mean_high == pytest.approx(2 + 4.303 / 3**0.5, abs=1e-3)


def test_a_worker_outlives_its_cut_lifeline_only_while_the_sweep_lives():
    # As on Windows, the sweep is not the worker's parent process.
    sweep = subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE)
    code = f"""
import os, time
from ucf_agents.sweeps import workers
class Cut:
    def recv(self):
        raise BrokenPipeError
workers._become_worker(Cut(), {sweep.pid})
time.sleep(0.5)
print("saved", flush=True)
time.sleep(60)
"""
    worker = subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE)
    said = worker.stdout.readline()
    sweep.kill()
    assert (said, worker.wait(10)) == (b"saved\n", 1)
