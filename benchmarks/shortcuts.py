"""An update of each published network, with the shortcuts for repeated pixels and without them.

python benchmarks/shortcuts.py
"""

import contextlib
import time
import warnings
from unittest import mock

import gymnasium as gym
import torch
from recording import record

from ucf_agents import collect, pretrain

WORLDS = {"RandomMaze": ("ucf", 40), "Catcher": ("ucf", 40), "CyclicGridworld": ("forward-vae", 8)}


@contextlib.contextmanager
def plain_torch():
    def every_window(network, images, *_, **__):
        return network(images)

    with (
        mock.patch("ucf_agents.networks.stems.once_per_window", every_window),
        mock.patch("ucf_agents.networks.autoencoders.once_per_window", every_window),
    ):
        yield


def milliseconds(data, method, updates):
    seconds = []
    for count in (1, 1, 1 + updates):  # the first warms up, and the difference leaves out setup
        start = time.process_time()
        config = {"updates": count, "dynamics_updates": 0}
        pretrain(data, method, preset="paper", config=config, device="cpu")
        seconds.append(time.process_time() - start)
    return 1000 * (seconds[2] - seconds[1]) / updates


if __name__ == "__main__":
    torch.set_num_threads(1)
    warnings.simplefilter("ignore")
    for world, (method, updates) in WORLDS.items():
        data = collect(gym.make_vec(f"UCF/{world}-v0", 16), 192)
        ours = milliseconds(data, method, updates)
        with plain_torch():
            plain = milliseconds(data, method, updates)
        record(
            "shortcuts", world, 0, milliseconds=ours, plain_milliseconds=plain, ratio=plain / ours
        )
