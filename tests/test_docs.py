"""The manual's snippets and the examples really run."""

import json
import re
import runpy
import shlex
import sys
import tomllib
from pathlib import Path

import imageio.v3 as imageio
import nbformat
import numpy as np
import pytest
import yaml
from nbclient import NotebookClient

import ucf_agents
from ucf_agents import analysis, load_agent, runs
from ucf_agents.agents import ddqn
from ucf_agents.cli import parse
from ucf_agents.inspection import forests
from ucf_agents.pretraining import representation
from ucf_agents.suite import surveys
from ucf_agents.workbench.config import RunConfig
from ucf_agents.workbench.running import prepared

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture
def scores(monkeypatch):
    """What `evaluate` and `measure` return in an example, on fewer episodes, to compare with."""
    noted, evaluate, measure = [], ucf_agents.evaluate, analysis.measure

    def briefly(policy, env, episodes=100, **options):
        noted.append(evaluate(policy, env, min(episodes, 100), **options))
        return noted[-1]

    def measured(*arguments):
        noted.append(measure(*arguments))
        return noted[-1]

    monkeypatch.setitem(vars(ucf_agents), "evaluate", briefly)
    monkeypatch.setitem(vars(analysis), "measure", measured)
    return noted


def figures(pattern, text):
    return [float(each) for each in re.findall(pattern.replace("#", r"(-?[\d.]+)"), text)]


def run_example(name, capsys, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    return capsys.readouterr().out


@pages_with("python")
def test_python_snippets_run(page, tmp_path, monkeypatch, scores):
    def shorten(module, name, changes):
        whole = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: whole(*given).changed(changes))

    shorten(representation, "method_config", {"updates": 5, "dynamics_updates": 5, "restarts": 0})
    shorten(ddqn, "agent_config", {"steps": 200})
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(surveys, "_MAZES", 20)
    program = "\n".join(blocks(page, "python")).replace('"updates": 1_000', '"updates": 5')
    exec(re.sub(r"\d+_000", "200", program.replace("seeds=[0, 1, 2]", "seeds=[0, 1]")), {})


@pages_with("sh")
def test_commands_parse(page):
    lines = [
        shlex.split(line, comments=True)
        for block in blocks(page, "sh")
        for line in block.splitlines()
    ]
    for words in lines:
        if words[:1] == ["ucf"]:
            assert callable(parse(words[1 : words.index(">") if ">" in words else None]).run)
        elif words[:1] == ["python"] and words[1].endswith(".py"):
            assert (ROOT / words[1]).exists()


@pages_with("toml")
def test_config_files_are_valid(page):
    for block in blocks(page, "toml"):
        assert prepared(RunConfig().changed(tomllib.loads(block))).config.transitions != 20_000


def test_links_lead_somewhere():
    for page in PAGES:
        links = re.findall(
            r'(?:\]\(|src=")(?!http)([^)"#]*)#?([^)"]*)', page.read_text(encoding="utf-8")
        )
        for path, anchor in links:
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall("^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
                assert anchor in [
                    re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
                ]


def test_the_notebook_runs_and_its_planner_solves_mazes(tmp_path):
    notebook = nbformat.read(ROOT / "examples/tour.ipynb", as_version=4)
    NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("image/png" in each.get("data", {}) for each in outputs) == 3
    printed = "".join(each.get("text", "") for each in outputs)
    [trained, untrained] = figures("position R² #", printed)
    assert trained > 0.95 > untrained
    random, *_, planner = figures("solves #%", printed)
    assert planner > 90 > 20 > random


def test_the_version_is_the_same_everywhere():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((ROOT / "CITATION.cff").read_bytes())["version"] == version
    assert re.search("^## (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.M)[1] == version


def test_every_public_name_has_a_docstring():
    for module in (ucf_agents, analysis, runs):
        assert [name for name in module.__all__ if not getattr(module, name).__doc__] == []


def test_the_tables_are_up_to_date(monkeypatch):
    script = "benchmarks/make_tables.py"
    monkeypatch.setattr(sys, "argv", [script, "--check"])
    runpy.run_path(str(ROOT / script), run_name="__main__")  # it exits if they are not


def test_the_readmes_figures_are_those_of_the_result_files():
    def recorded(name, measure, *arms):
        lines = (ROOT / f"benchmarks/results/{name}.jsonl").read_text().splitlines()
        kept = [run for run in map(json.loads, lines) if not arms or run["arm"] in arms]
        return np.array([run["results"][measure] for run in kept if measure in run["results"]])

    found, demo = recorded("maze-seeds", "position_r2"), recorded("demo", "planner_success")
    rooms = ("DoorKey-16x16", "MultiRoom-N6", "KeyCorridorS6R3", "ObstructedMaze-2Dlhb-v1")
    rooms += ("LavaCrossingS11N5", "Dynamic-Obstacles-8x8", "ObstructedMaze-Full-v1", "FourRooms")
    rooms += ("RedBlueDoors-8x8", "BlockedUnlockPickup")
    video = recorded("video", "planner_success")
    crafter = recorded("crafter", "score", "game, 100,000 steps")
    atari_page = (ROOT / "docs/results/atari.md").read_text(encoding="utf-8")
    atari_median, atari_mean = re.search(r"^\| ours \| (\S+) \| (\S+)", atari_page, re.M).groups()
    expected = [
        f"position R² {found.min():.3f} on {(found > 0.99).sum()} seeds of {len(found)}",
        f"{recorded('maze-seeds', 'untrained_position_r2').mean():.2f} untrained",
        f"{demo.min():.1%} to {demo.max():.1%} over {len(demo)} seeds",
        f"{video.min():.1%} to {video.max():.1%} over {len(video)} seeds",
        f"{recorded('demo', 'random_success').mean():.0%} at random",
        f"{recorded('four-arms-paper', 'success', 'frozen').mean():.1%}, and",
        f"{recorded('four-arms-paper', 'planner_success', 'planning').mean():.1%} with planning",
        f"a sum of {recorded('arcade-gameworld', 'return').sum() / 5:,.0f} over 5 seeds",
        f"{recorded('rules-sokoban', 'solved', 'Boxoban hard').min():.0f} solved",
        f"{recorded('views-pixels', 'success', *rooms).min():.0%} or more in ten",
        f"{recorded('views-pixels', 'random_success', *rooms).max():.0%} or less at random",
        f"{crafter.min():.0f} to {crafter.max():.0f} over {len(crafter)} seeds",
        f"{recorded('crafter', 'score', 'random, 100,000 steps').mean():.1f} at random",
        f"interquartile mean {atari_mean}, median {atari_median}",
    ]
    readme = " ".join((ROOT / "README.md").read_text(encoding="utf-8").split())
    assert [each for each in expected if each not in readme] == []


def test_the_example_of_large_mazes(capsys, monkeypatch, tmp_path):
    output = run_example("large_mazes.py", capsys, monkeypatch, "--size", 40, "--out", tmp_path)
    assert "planner  solves 100%" in output
    assert imageio.imread(tmp_path / "plan.png").std() > 10


def test_the_example_of_sokoban(capsys, monkeypatch, tmp_path, scores):
    output = run_example("sokoban.py", capsys, monkeypatch, "--steps", 3000, "--out", tmp_path)
    assert figures("solves #%", output) == [round(100 * each.success) for each in scores]
    assert [each.success for each in scores] == pytest.approx([0, 1], abs=0.02)
    assert imageio.imread(tmp_path / "rules.png").std() > 10


def test_the_example_of_frozen_features(capsys, monkeypatch, tmp_path, scores):
    from transformers import ResNetConfig, ResNetModel

    tiny = ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], layer_type="basic")
    ResNetModel(tiny).save_pretrained(tmp_path)  # so that the tests need no network
    arguments = ("--model", tmp_path, "--steps", 250, "--learning-steps", 1100)
    output = run_example("pretrained_features.py", capsys, monkeypatch, *arguments)
    measured = [each["position_r2"] for each in scores if isinstance(each, dict)]
    assert figures("position R2 #", output) == pytest.approx(measured, abs=1e-3)
    assert min(measured) > 0.5


def test_the_demo(capsys, monkeypatch, tmp_path, scores):
    output = run_example("pretrain_then_dqn.py", capsys, monkeypatch, "--quick", "--out", tmp_path)
    random, *_, optimal = scores[-4:]
    assert figures(" #% ", output) == pytest.approx([100 * each.success for each in scores[-4:]])
    assert (random.success, optimal.success) == pytest.approx((0.07, 1), abs=0.05)
    assert figures("position_r2 +#", output)[0] > 0.98 > figures(r"position_r2 +\S+ +#", output)[0]
    assert load_agent(tmp_path).env_steps == 1500
    for name in ("learning_curve.png", "latent.png", "planner.gif"):
        assert imageio.imread(tmp_path / name).std() > 10


@pytest.mark.parametrize(
    ("name", "steps", "line", "least"),  # random play catches 20%
    [
        ("own_loop.py", 3000, "success with planning: #%", 0.35),
        ("sb3_ppo.py", 15_000, "PPO catches #%", 0.4),
    ],
)
def test_an_example_learns_and_prints_its_success(
    name, steps, line, least, capsys, monkeypatch, scores
):
    output = run_example(name, capsys, monkeypatch, "--steps", steps)
    assert figures(line, output) == pytest.approx([100 * scores[-1].success])
    assert scores[-1].success > least


def test_the_example_of_a_minigrid_room(capsys, monkeypatch, scores):
    output = run_example("minigrid_room.py", capsys, monkeypatch, "--steps", 200, "--updates", 5)
    measured = [each["position_r2"] for each in scores]
    assert figures("position R2 of zc: #", output) == pytest.approx(measured, abs=1e-3)


def test_the_example_of_the_pendulum(capsys, monkeypatch, tmp_path, scores):
    arguments = ("--steps", 100, "--updates", 3, "--out", tmp_path)
    output = run_example("pendulum.py", capsys, monkeypatch, *arguments)
    assert figures("returns #", output) == [round(each.mean_return) for each in scores]
    assert load_agent(tmp_path).env_steps == 100


def test_the_example_of_the_theorems(capsys, monkeypatch):
    output = run_example("symmetry_theorems.py", capsys, monkeypatch)
    assert re.search(r"(?s)images: True.*plain world: 0\.00.*tells apart 4 .*100 of 100", output)


@pytest.mark.parametrize(("name", "updates"), [("ucf_figures.py", 100), ("symmetry.py", 5)])
def test_examples_that_draw(name, updates, capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(forests, "DEPTHS", (1, 4))
    monkeypatch.setattr(forests, "SIZES", (100, 300))
    run_example(name, capsys, monkeypatch, "--updates", updates, "--out", tmp_path)
    assert [imageio.imread(path).std() > 10 for path in tmp_path.glob("*.png")] == [True] * 5


def test_the_example_of_three_latents(capsys, monkeypatch, tmp_path):
    for arm in ("frozen", "inverse", "end-to-end"):
        load_agent("random-maze").save(tmp_path / arm / "seed-1")
    run_example("three_latents.py", capsys, monkeypatch, tmp_path, "--seed", 1, "--out", tmp_path)
    picture = imageio.imread(tmp_path / "three_latents.png")
    assert all(picture[row : row + 300].std() > 10 for row in (0, 400, 800))
