"""Play a world by hand: `python -m ucf_envs.play [ID]`."""

import argparse
import importlib
import itertools
import sys
from typing import Any

import gymnasium as gym

from ucf_envs import registry
from ucf_envs.game import Game
from ucf_envs.world import World

__all__ = ["play"]

_POLLS_PER_SECOND = 40


def play(
    env_id: str | gym.Env[Any, Any] = "UCF/RandomMaze-v0", seed: int | None = None, **options: Any
) -> None:
    """Open a window and play until the player quits. `options` go to `gym.make`.

    In place of a world's id it takes any env that was made with render_mode="rgb_array".
    """
    from ucf_envs.window import Window

    game = Game(_made(env_id, options) if isinstance(env_id, str) else env_id, seed)
    polls_per_tick = max(_POLLS_PER_SECOND // (game.world or World).frames_per_second, 1)
    picture = game.core.render()
    if picture is None:
        raise ValueError('To be played, an env must be made with render_mode="rgb_array".')
    title = env_id if isinstance(env_id, str) else "ucf play"
    window = Window(title, picture.shape, lines=2, needs_display=True)
    try:
        for poll in itertools.count():
            shown = game.observation
            for key in window.inputs():
                if game.is_quit(key):
                    return
                game.press(key)
            if poll % polls_per_tick == 0:
                game.tick()
            if game.observation is not shown:
                picture = game.core.render()
            window.show(picture, [game.status(), f"{game.keys()}: move   R: reset   Q: quit"])
            window.wait(_POLLS_PER_SECOND)
    finally:
        window.close()


def _made(env_id: str, options: dict[str, Any]) -> gym.Env[Any, Any]:
    module, _, name = env_id.rpartition(":")
    if module:
        importlib.import_module(module)
    registry.world_class(name)  # it names the worlds if this is none
    return gym.make(env_id, render_mode="rgb_array", **options)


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
