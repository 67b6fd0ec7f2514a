"""The manual's snippets and the examples really run."""

import re
import runpy
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import imageio.v3 as imageio
import pytest

from ucf_agents import load_agent
from ucf_agents.agents import ddqn
from ucf_agents.cli import parse
from ucf_agents.pretraining import representation
from ucf_agents.pretraining.configs import UCFConfig
from ucf_agents.runs.config import RunConfig

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def run_example(name, capsys, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    runpy.run_path(str(ROOT / "examples" / name), run_name="__main__")
    return capsys.readouterr().out


@pages_with("python")
def test_python_snippets_run(page, tmp_path, monkeypatch):
    def shorten(module, name, changes):
        whole = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: whole(*given).changed(changes))

    shorten(representation, "method_config", {"updates": 5, "dynamics_updates": 5, "restarts": 0})
    shorten(ddqn, "agent_config", {"steps": 200})
    monkeypatch.chdir(tmp_path)
    exec(re.sub(r"\d+_000", "200", "\n".join(blocks(page, "python"))), {})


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
        assert RunConfig().changed(tomllib.loads(block)).resolved(
            None, UCFConfig
        ) != RunConfig().resolved(None, UCFConfig)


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


def test_the_results_page_matches_the_result_files():
    subprocess.run([sys.executable, ROOT / "benchmarks/make_tables.py", "--check"], check=True)


def test_the_reference_matches_the_docstrings():
    subprocess.run([sys.executable, ROOT / "docs/make_reference.py", "--check"], check=True)


def test_the_example_of_large_mazes(capsys, monkeypatch, tmp_path):
    output = run_example("large_mazes.py", capsys, monkeypatch, "--size", 40, "--out", tmp_path)
    assert "planner  solves 100%" in output
    assert imageio.imread(tmp_path / "plan.png").std() > 10


def test_the_example_of_frozen_features(capsys, monkeypatch, tmp_path):
    from transformers import ResNetConfig, ResNetModel

    tiny = ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1], layer_type="basic")
    ResNetModel(tiny).save_pretrained(tmp_path)  # so that the tests need no network
    arguments = ("--model", tmp_path, "--steps", 250, "--learning-steps", 1100)
    output = run_example("pretrained_features.py", capsys, monkeypatch, *arguments)
    assert re.search(r"pretrained +position R2 0\.\d+ .*planning \d+%\nrandom ", output)


def test_the_demo(capsys, monkeypatch, tmp_path):
    output = run_example("pretrain_then_dqn.py", capsys, monkeypatch, "--quick", "--out", tmp_path)
    assert re.search(r"random .*\nDDQN .*\nDDQN with planning .*\noptimal +100.0% +0.1\d\d", output)
    assert load_agent(tmp_path).env_steps == 1500
    for name in ("learning_curve.png", "latent.png", "planner.gif"):
        assert imageio.imread(tmp_path / name).std() > 10


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("own_loop.py", "--steps 1200", r"success with planning: \d"),
        ("sb3_ppo.py", "--steps 1000", r"PPO catches \d"),
        (
            "minigrid_room.py",
            "--steps 200 --updates 5",
            r"(?s)learned +position R2 of zc: \d.*untrained",
        ),
        (
            "symmetry_theorems.py",
            "",
            r"(?s)images: True.*plain world: 0\.00.*tells apart 4 .*100 of 100",
        ),
    ],
)
def test_examples(name, arguments, expected, capsys, monkeypatch):
    assert re.search(expected, run_example(name, capsys, monkeypatch, *arguments.split()))


@pytest.mark.parametrize(("name", "updates"), [("ucf_figures.py", 100), ("symmetry.py", 5)])
def test_examples_that_draw(name, updates, capsys, monkeypatch, tmp_path):
    run_example(name, capsys, monkeypatch, "--updates", updates, "--out", tmp_path)
    assert [imageio.imread(path).std() > 10 for path in tmp_path.glob("*.png")] == [True] * 5


def test_the_example_of_three_latents(capsys, monkeypatch, tmp_path):
    for arm in ("frozen", "inverse", "end-to-end"):
        load_agent("random-maze").save(tmp_path / arm / "seed-1")
    run_example("three_latents.py", capsys, monkeypatch, tmp_path, "--seed", 1, "--out", tmp_path)
    picture = imageio.imread(tmp_path / "three_latents.png")
    assert all(picture[row : row + 300].std() > 10 for row in (0, 400, 800))
