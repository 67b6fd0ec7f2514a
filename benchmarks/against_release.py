"""Today's code beside that of an earlier commit, in CPU time, on this machine in one run.

    python benchmarks/against_release.py demo       # the demo on five seeds, and the old one once
    python benchmarks/against_release.py networks   # updates of the published networks

It needs a git clone, and Linux or macOS.
"""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
RELEASE = "f97faa9"
DEMO_SEEDS = (11, 21, 32, 8001, 8002)


def python_in(folder, *arguments):
    """The output and the CPU seconds of a Python process that imports the code in `folder`."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    env = os.environ | {"PYTHONPATH": str(folder), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return done.stdout, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def demo(release, out):
    runs = [(RELEASE, release, DEMO_SEEDS[-1]), *(("today", ROOT, seed) for seed in DEMO_SEEDS)]
    for code, folder, seed in runs:
        script = "examples/pretrain_then_dqn.py"
        text, seconds = python_in(folder, script, "--seed", seed, "--out", out)
        success = float(re.search(r"with planning +([\d.]+)%", text)[1])
        yield {"code": code, "seed": seed, "cpu_seconds": round(seconds), "success": success}


def networks(release, _):
    for code, folder in ((RELEASE, release), ("today", ROOT)):
        yield {"code": code, **json.loads(python_in(folder, Path(__file__).resolve(), "time")[0])}


def milliseconds():
    """Through public names only, since this runs on both versions of the code."""
    import gymnasium as gym

    from ucf_agents import DDQN, collect, pretrain

    def each(work, few, many):
        times = []
        for count in (few, few, many):  # the first warms up, and the difference leaves out setup
            start = time.process_time()
            work(count)
            times.append(time.process_time() - start)
        return round(1000 * (times[2] - times[1]) / (many - few), 1)

    found = {}
    for world, method, many in (
        ("RandomMaze", "ucf", 150),
        ("Catcher", "ucf", 150),
        ("CyclicGridworld", "forward-vae", 25),
    ):
        envs = gym.make_vec(f"ucf_envs:UCF/{world}-v0", 16)
        data = collect(envs, 192)

        def train(count, data=data, method=method):
            config = {"updates": count, "dynamics_updates": 0}
            return pretrain(data, method, preset="paper", config=config, device="cpu")

        found[f"{world} update"] = each(train, 2, many)
        if world == "RandomMaze":
            config = {"warmup_steps": 32}
            agent = DDQN(train(1), envs.single_action_space, preset="paper", config=config)
            found["DDQN step"] = each(lambda count, a=agent, e=envs: a.learn(e, count), 64, 800)
    return found


def main(stage):
    with tempfile.TemporaryDirectory() as release:
        archive = subprocess.run(["git", "archive", RELEASE], check=True, capture_output=True)
        subprocess.run(["tar", "-x", "-C", release], input=archive.stdout, check=True)
        lines = []
        for row in {"demo": demo, "networks": networks}[stage](release, Path(release) / "out"):
            lines.append(json.dumps(row) + "\n")
            print(row, flush=True)
    (ROOT / "benchmarks" / "results" / f"release-{stage}.jsonl").write_text("".join(lines))


if __name__ == "__main__":
    if sys.argv[1:] == ["time"]:
        print(json.dumps(milliseconds()))
    elif sys.argv[1:] in (["demo"], ["networks"]):
        main(sys.argv[1])
    else:
        sys.exit(__doc__)
