"""Play a world by hand: `python -m ucf_envs.play [ID]`."""

import argparse
import importlib
import itertools
import sys
from typing import Any

import gymnasium as gym

from ucf_envs import registry
from ucf_envs.game import Game
from ucf_envs.keys import named_actions

__all__ = ["Game", "named_actions", "play"]

_POLLS_PER_SECOND = 40


def play(env_id: str = "UCF/RandomMaze-v0", seed: int | None = None, **options: Any) -> None:
    """Open a window and play until the player quits. `options` go to `gym.make`."""
    from ucf_envs.window import Window

    module, _, name = env_id.rpartition(":")
    if module:
        importlib.import_module(module)
    polls_per_tick = max(_POLLS_PER_SECOND // registry.world_class(name).frames_per_second, 1)
    game = Game(gym.make(env_id, render_mode="rgb_array", **options), seed)
    picture = game.core.render()
    window = Window(env_id, picture.shape, lines=2, needs_display=True)
    try:
        for poll in itertools.count():
            state_before = game.core.get_state()
            for key in window.inputs():
                if game.is_quit(key):
                    return
                game.press(key)
            if poll % polls_per_tick == 0:
                game.tick()
            if game.core.get_state() != state_before:
                picture = game.core.render()
            window.show(picture, [game.status(), f"{game.keys()}: move   R: reset   Q: quit"])
            window.wait(_POLLS_PER_SECOND)
    finally:
        window.close()


def _main() -> None:
    parser = argparse.ArgumentParser(prog="python -m ucf_envs.play", description=__doc__)
    parser.add_argument("id", nargs="?", default="UCF/RandomMaze-v0", help="a world's id")
    parser.add_argument("--seed", type=int)
    parser.add_argument("--layout", help="a file with your own maze")
    arguments = parser.parse_args()
    options = {"layout": arguments.layout} if arguments.layout else {}
    try:
        play(arguments.id, arguments.seed, **options)
    except (ValueError, OSError, gym.error.Error) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    _main()
