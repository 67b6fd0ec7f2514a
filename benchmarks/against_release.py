"""Updates of the published networks beside those of the first release, in CPU time, in one run.

    python benchmarks/against_release.py

It needs a git clone, and Linux or macOS.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parent.parent
RELEASE = "f97faa9"


def python_in(folder, *arguments):
    """The output and the CPU seconds of a Python process that imports the code in `folder`."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    env = os.environ | {"PYTHONPATH": str(folder), "OMP_NUM_THREADS": "1"}
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return done.stdout, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def networks(release):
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


def main():
    with tempfile.TemporaryDirectory() as release:
        archive = subprocess.run(["git", "archive", RELEASE], check=True, capture_output=True)
        subprocess.run(["tar", "-x", "-C", release], input=archive.stdout, check=True)
        lines = "".join(json.dumps(row) + "\n" for row in networks(release))
    print(lines)
    (ROOT / "benchmarks" / "results" / "release-networks.jsonl").write_text(lines)


if __name__ == "__main__":
    if sys.argv[1:] == ["time"]:
        print(json.dumps(milliseconds()))
    else:
        main()
