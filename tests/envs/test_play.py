import os
import subprocess
import sys

import gymnasium as gym
import pygame
import pytest

from ucf_agents.cli import main
from ucf_envs.game import Game
from ucf_envs.play import play
from ucf_envs.window import Window

MAZE, LAYOUT = "UCF/RandomMaze-v0", "#####\n#.#K#\n#A..#\n#...#\n#####"


def press(key):
    pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key))


def test_keys_play_a_maze_and_the_score_is_shown(monkeypatch):
    keys = iter([None, pygame.K_RIGHT, pygame.K_d, pygame.K_UP, pygame.K_s, pygame.K_r, pygame.K_q])
    shown, show = [], Window.show

    def show_and_press(window, picture, lines):
        show(window, picture, lines)
        shown.append(lines[0])
        if key := next(keys):
            press(key)

    monkeypatch.setattr(Window, "show", show_and_press)
    play(MAZE, layout=LAYOUT)
    assert shown[0] == shown[1] == shown[6] == "step 0   return +0.0   best +0.8"
    assert shown[4] == shown[5] == "step 3   return +0.8   best +0.8   finished"


def test_catcher_runs_on_by_itself_after_the_first_key():
    game = Game(gym.make("UCF/Catcher-v0"), seed=0)
    game.tick()
    game.press(pygame.K_a)
    assert game.steps == 0
    for _ in range(20):
        game.tick()
    assert (game.steps, game.ending, game.core.get_state()["paddle"]) == (14, "finished", 0)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems always have a display")
def test_without_a_display_there_is_one_line():
    hidden = ("DISPLAY", "WAYLAND_DISPLAY", "SDL_VIDEODRIVER")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    command = [sys.executable, "-m", "ucf_envs.play"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert done.returncode == 1
    assert done.stderr.startswith("error: There is no display")
    assert len(done.stderr.splitlines()) == 1


def test_gymnasiums_own_player_works():
    code = f"""
import gymnasium as gym, pygame, ucf_envs
from gymnasium.utils.play import play

def note(before, after, action, *rest):
    print("action", action)
    pygame.event.post(pygame.event.Event(pygame.QUIT))

pygame.init()
pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_RIGHT))
play(gym.make({MAZE!r}, render_mode="rgb_array"), callback=note, wait_on_player=True)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, timeout=60)
    assert "action 3" in done.stdout, done.stderr


def test_what_a_model_imagines_can_be_played(monkeypatch):
    keys = iter([pygame.K_w, pygame.K_LEFT, pygame.K_q])
    shown = []

    def note_and_press(window, picture, lines):
        shown.append((lines[0], picture.shape))
        press(next(keys))

    monkeypatch.setattr(Window, "show", note_and_press)
    level = ["--seed", "0", "--env-options", "size=6", "num_boxes=1"]  # some are won in one push
    assert main(["play", "sokoban", "--imagined", *level]) == 0
    assert [(line[:6], shape) for line, shape in shown] == [
        (f"step {steps}", (384, 384, 3)) for steps in range(3)
    ]
