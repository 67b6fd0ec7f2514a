import os
import shutil

import gymnasium as gym
import imageio.v3 as imageio
import numpy as np
import pygame
import pytest
from playwright.sync_api import sync_playwright

from ucf_agents import LatentPlanner, load_agent
from ucf_agents.inspection.watch import Viewer
from ucf_envs.window import Window

CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
HOSTILE = "<img src=x onerror=alert(1)>$\\frac$&amp;\"'"
OPEN_ROOM = "########\n#.....K#\n" + "#......#\n" * 3 + "#A.....#\n#......#\n########"


@pytest.mark.skipif(not CHROMIUM and not os.environ.get("CI"), reason="needs Chromium on PATH")
def test_the_report_in_a_browser(ucf, finished_run, tmp_path):
    shutil.copytree(finished_run, tmp_path / HOSTILE)
    assert ucf("report", finished_run, HOSTILE, "--out", "page.html")[0] == 0
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)
        page, trouble, requests = browser.new_page(offline=True), [], []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: trouble.append(dialog))
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "page.html").as_uri())
        assert page.locator("#run option").all_text_contents() == ["finished", HOSTILE]
        rows = page.locator("table").first.locator("tbody th").all_text_contents()
        assert rows == ["finished", HOSTILE, "untrained"]
        assert page.locator("tr", has_text="position_r2").count() == 1
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")

        page.select_option("#run", index=1)
        page.select_option("#scene", index=1)
        dots = page.locator("#points circle")
        # This model has barely trained, so its dots overlap. The keyboard reaches the covered ones.
        for index, choose in ((dots.count() - 1, dots.last.hover), (0, dots.first.focus)):
            choose()
            assert page.get_attribute("#observation", "src") == page.evaluate(
                f"runs[1].scenes[1].frames[{index}]"
            )
            dot, moves = page.locator("#points circle.chosen"), page.locator("#moves line")
            assert moves.count() == 4
            assert moves.first.get_attribute("x1") == dot.get_attribute("cx")
        browser.close()
    assert not trouble
    assert [url for url in requests if not url.startswith("data:")] == [
        (tmp_path / "page.html").as_uri()
    ]


def test_a_click_adds_a_wall_and_the_plan_changes():
    planner = LatentPlanner(load_agent("random-maze"))
    viewer = Viewer(planner, gym.make("UCF/RandomMaze-v0", layout=OPEN_ROOM), seed=0)
    before, action = viewer.picture(), planner.act(viewer.game.observation)

    def click(row, column):
        x, y = viewer.panels[0].transData.transform((column + 0.5, row + 0.5))
        viewer.click(int(x), int(len(before) - y))
        return viewer.game.core.get_state()["walls"][row, column]

    ahead = {0: (4, 1), 3: (5, 2)}[action]
    assert click(*ahead) == 1
    assert planner.act(viewer.game.observation) != action
    assert not np.array_equal(viewer.picture(), before)
    assert click(*ahead) == 0
    assert (click(0, 0), click(5, 1), click(1, 6)) == (1, 0, 0)
    assert "cannot change" in viewer.note


def test_in_the_window_the_agent_plays_until_a_key_takes_over(ucf, monkeypatch):
    shown = []

    def show(window, picture, lines):
        shown.append(lines[0])
        if "step 2" in lines[0] or "your move" in lines[0]:
            key = pygame.K_q if "your move" in lines[0] else pygame.K_DOWN
            pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=key))

    monkeypatch.setattr(Window, "show", show)
    assert ucf("watch", "random-maze", "--seed", 0)[0] == 0
    assert shown[0].startswith("autopilot   step 0")
    assert shown[-1].startswith("your move   step 3")


@pytest.mark.parametrize("name", ["catcher", "cyclic-gridworld", "quadruple-maze"])
def test_a_gif_is_recorded_without_a_display(ucf, name):
    assert ucf("watch", name, "--gif", "out/play.gif", "--frames", 4)[0] == 0
    frames = imageio.imread("out/play.gif")
    assert not np.array_equal(frames[0], frames[1])
