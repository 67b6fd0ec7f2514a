"""The whole demo on three seeds, in CPU seconds from its start to its end.

    python benchmarks/demo.py

It needs Linux or macOS.
"""

import re
import tempfile

from recording import is_recorded, record, timed_python

SEEDS = (0, 9001, 9002)
ROWS = {"success": "DDQN", "planner_success": "DDQN with planning", "random_success": "random"}
RETURNS = {"planner_return": "DDQN with planning", "optimal_return": "optimal"}

if __name__ == "__main__":
    for seed in SEEDS:
        if not is_recorded("demo", "demo", seed):
            with tempfile.TemporaryDirectory() as out:
                script = "examples/pretrain_then_dqn.py"
                text, seconds = timed_python(script, "--seed", seed, "--out", out)
            shown = {name: re.search(rf"\n{row} +([\d.]+)%", text)[1] for name, row in ROWS.items()}
            shares = {name: round(float(percent) / 100, 3) for name, percent in shown.items()}
            for name, row in RETURNS.items():
                shares[name] = float(re.search(rf"\n{row} +\S+ +(\S+)", text)[1])
            record("demo", "demo", seed, **shares, cpu_seconds=seconds)
