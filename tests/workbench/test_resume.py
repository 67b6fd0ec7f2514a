"""Real processes, really killed, end with the weights of a run that nobody disturbed."""

import itertools
import json
import multiprocessing
import os
import pkgutil
import signal
import sys
import time
import types

import psutil
import pytest

from ucf_agents.cli import main
from ucf_agents.workbench.folder import RunFolder

pytestmark = [
    pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals"),
    pytest.mark.usefixtures("bare_figures"),
]

PRETRAINING = "ucf_agents.pretraining.loop:Pretrainer.step"
LEARNING = "ucf_agents.agents.learner:Learner.update"
TENSORS_UNNAMED = "ucf_agents.storage.trees.commit"
MANIFEST_UNSWAPPED = "ucf_agents.storage.files.commit"


def heed_ctrl_c():
    """A child inherits a background job's deafness to Ctrl-C, and the tests may be such a job."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def disturb(tiny, out, target, count, number, checkpoint_seconds):
    """Runs `ucf` in a fork, which signals itself just before a function's n-th call."""
    command = ["train", "--config", tiny, "--out", out, "--resume"]
    command += ["--checkpoint-seconds", checkpoint_seconds]
    errors = out.with_name("errors.txt")

    def sabotaged_run():
        place, name = target.rsplit(".", 1)
        owner, calls = pkgutil.resolve_name(place), itertools.count(1)
        original = getattr(owner, name)

        def sabotaged(*arguments, **keywords):
            if next(calls) == count:
                os.kill(os.getpid(), number)
            return original(*arguments, **keywords)

        setattr(owner, name, sabotaged)
        heed_ctrl_c()
        with errors.open("w") as sys.stderr:
            status = main(list(map(str, command)))
        os._exit(status)

    process = multiprocessing.get_context("fork").Process(target=sabotaged_run)
    process.start()
    process.join()
    return types.SimpleNamespace(returncode=process.exitcode, stderr=errors.read_text())


def outcome(folder):
    """The weights' checksums, and every metric and result but the time."""
    run, untimed = RunFolder(folder), {"seconds": 0}
    checksums = [
        json.loads((folder / f"{kind}.json").read_text())["sha256"]
        for kind in ("representation", "agent")
    ]
    metrics = [
        record | untimed
        for stage in ("pretrain", "agent", "evaluate")
        for record in run.metrics(stage)
    ]
    return checksums, metrics, run.results() | untimed


def test_sigkill_at_several_points_and_during_saves(ucf, tiny, finished_run, tmp_path):
    out, stages = tmp_path / "run", []
    kills = [
        (PRETRAINING, 9),
        (TENSORS_UNNAMED, 5),
        (PRETRAINING, 23),
        (LEARNING, 8),
        (MANIFEST_UNSWAPPED, 20),
        (LEARNING, 4),
    ]
    for target, count in kills:
        assert disturb(tiny, out, target, count, signal.SIGKILL, 0).returncode == -signal.SIGKILL
        content = json.loads((out / "checkpoint.json").read_text())["content"]
        stages += [
            (stage, content[stage]["done"]) for stage in ("pretrain", "agent") if stage in content
        ]
    assert stages[:3] == [("pretrain", 8), ("pretrain", 12), ("pretrain", 34)]
    assert [stage for stage, _ in stages[3:]] == ["agent"] * 3
    assert stages[3] < stages[4] < stages[5]
    assert ucf("train", "--out", out, "--resume")[0] == 0
    assert outcome(out) == outcome(finished_run)
    assert not [*out.glob("*.partial"), *out.glob("checkpoint*")]


def test_ctrl_c_and_sigterm_save_first(ucf, tiny, finished_run, tmp_path):
    out = tmp_path / "run"
    for target, number, stage in (
        (PRETRAINING, signal.SIGINT, "pretrain"),
        (LEARNING, signal.SIGTERM, "agent"),
    ):
        done = disturb(tiny, out, target, 15, number, 1000)
        assert done.returncode == 128 + number
        assert done.stderr.endswith("Saved. Continue with --resume.\n")
        assert json.loads((out / "checkpoint.json").read_text())["content"][stage]["done"] >= 15
    assert ucf("train", "--out", out, "--resume")[0] == 0
    assert outcome(out) == outcome(finished_run)


def test_a_run_that_restarts_resumes_exactly_and_counts_every_attempt(ucf, tiny, tmp_path):
    # No predictor learns at a rate of zero, so every attempt fails its checks.
    config = tmp_path / "restarting.toml"
    config.write_text(
        tiny.read_text()
        .replace("restarts = 0", "restarts = 2\ndynamics_lr = 0\ncontrollable_lr = 0")
        .replace("transitions = 300", "transitions = 900")
    )
    assert ucf("train", "--config", config, "--out", "whole")[0] == 0
    for count in (41, 25):  # just after the first restart, and within the second attempt
        assert disturb(config, tmp_path / "run", PRETRAINING, count, signal.SIGKILL, 0).returncode
    status, output, _ = ucf("train", "--out", "run", "--resume")
    assert output.startswith("The latent did not pass its checks after 2 restarts")
    assert (status, outcome(tmp_path / "run")) == (0, outcome(tmp_path / "whole"))
    run = RunFolder("run")
    assert (run.results()["latent_ok"], run.results()["restarts"]) == (0, 2)
    assert run.metrics("pretrain")[-1]["update"] == 3 * 40


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_parallel_sweep_leaves_no_process_and_resumes_exactly(
    ucf, tiny, finished_run, tmp_path, number
):
    command = ["sweep", "--config", str(tiny), "--seeds", "0", "1", "--out", "sweep"]

    def in_own_group():
        os.setsid()
        heed_ctrl_c()
        os._exit(main([*command, "--workers", "2"]))

    forked = multiprocessing.get_context("fork").Process(target=in_own_group)
    forked.start()
    process = psutil.Process(forked.pid)
    while forked.is_alive() and not (tmp_path / "sweep/default/seed-0/metrics.jsonl").exists():
        time.sleep(0.02)
    workers = process.children(recursive=True)
    # A terminal sends Ctrl-C to every process of the group, and a scheduler may signal only ours.
    (os.killpg if number == signal.SIGINT else os.kill)(process.pid, number)
    forked.join(60)
    assert (forked.exitcode, len(workers) >= 2) == (128 + number, True)
    left = psutil.wait_procs(workers, timeout=3)[1]
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in left)
    assert (tmp_path / "sweep/default/seed-0/checkpoint.json").exists()
    assert ucf("sweep", "--config", tiny, "--seeds", 0, "--workers", 1, "--out", "sweep")[0] == 0
    assert outcome(tmp_path / "sweep/default/seed-0") == outcome(finished_run)
