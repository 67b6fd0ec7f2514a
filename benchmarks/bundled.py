"""The scores of the models that ship in the package.

python benchmarks/bundled.py
"""

import json

from recording import is_recorded, record, timed_python

EPISODES = {
    "random-maze": 10_000,
    "catcher": 10_000,
    "pong": 10,
    "quadruple-maze": 10_000,
    "cyclic-gridworld": 10_000,
    "large-maze": 100,
    "sokoban": 200,
    "crafter": 10,
}

if __name__ == "__main__":
    for name, episodes in EPISODES.items():
        if not is_recorded("bundled", name, 0):
            text, _ = timed_python(
                "-m", "ucf_agents", "evaluate", name, "--episodes", episodes, "--json"
            )
            record("bundled", name, 0, **json.loads(text))
