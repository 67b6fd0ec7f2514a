"""We touch only what we wrote, and an old result never passes for a new one."""

import errno
import os
import shutil
import sys
from pathlib import Path

import pytest

from ucf_agents import load_agent, load_representation

pytestmark = pytest.mark.usefixtures("bare_figures")

PRETRAIN = ("pretrain", "--pretrain.updates", 3)


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock")
    return {str(path): path.read_bytes() for path in files}


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


@pytest.mark.parametrize("flags", [(), ("--overwrite",), ("--resume",)])
@pytest.mark.parametrize(
    "name", ["run.json", "agent.json", "results.json", "metrics.jsonl", "figures/latent.png"]
)
def test_a_run_leaves_another_programs_files_alone(ucf, tiny, name, flags):
    write(f"out/{name}", '{"theirs": 1}')
    write("out/tensorboard/events.out.tfevents.1", "theirs")
    before = contents("out")
    status, _, errors = ucf("train", "--config", tiny, "--out", "out", *flags)
    assert status != 0
    assert Path(name).name in errors
    assert "--overwrite" not in errors
    assert contents("out") == before


def test_overwriting_our_run_keeps_what_others_put_there(ucf, tiny, finished_run):
    shutil.copytree(finished_run, "run")
    theirs = ["run/notes.txt", "run/figures/mine.png", "run/tensorboard/events.out.tfevents.1"]
    for path in theirs:
        write(path, "theirs")
    assert ucf(*PRETRAIN, "--config", tiny, "--out", "run", "--overwrite")[0] == 0
    assert [Path(path).read_text() for path in theirs] == ["theirs"] * 3
    assert not [*Path("run").rglob("agent*"), *Path("run").rglob("*.ucf")]


def test_an_overwritten_run_is_kept_until_the_new_one_has_finished(ucf, tiny, finished_run):
    shutil.copytree(finished_run, "run")
    diverging = ("--pretrain.encoder-lr", 1e12)
    assert ucf("train", "--config", tiny, *diverging, "--out", "run", "--overwrite")[0] != 0
    assert load_agent("run/replaced/overwritten-1").env_steps == load_agent(finished_run).env_steps


def test_a_run_may_overwrite_the_folder_of_its_own_input(ucf, tiny, finished_run):
    shutil.copytree(finished_run, "r")
    assert (
        ucf("train", "--config", tiny, "--representation", "r", "--out", "r", "--overwrite")[0] == 0
    )
    old, new = (load_representation(each).encoder.state_dict() for each in (finished_run, "r"))
    assert all(old[name].equal(new[name]) for name in old)


def test_saving_leaves_another_programs_file_alone(young_agent, maze_data, tmp_path):
    saved = {
        "agent": young_agent,
        "representation": young_agent.representation,
        "dataset": maze_data,
    }
    for kind, each in saved.items():
        write(tmp_path / f"{kind}.json", '{"theirs": 1}')
        before = contents(tmp_path)
        with pytest.raises(FileExistsError, match=f"{kind}.json"):
            each.save(tmp_path)
        assert contents(tmp_path) == before


def test_an_agent_saved_into_a_run_is_not_left_beside_stale_files(ucf, young_agent, finished_run):
    shutil.copytree(finished_run, "run")
    young_agent.save("run")
    assert (
        load_representation("run").spaces == young_agent.spaces != load_agent(finished_run).spaces
    )
    assert not Path("run/results.json").exists()
    assert list(Path("run/replaced").rglob("results.json"))
    assert "saved over" in ucf("train", "--out", "run", "--resume")[2]


@pytest.mark.parametrize(
    "command",
    [
        ("sweep", "--seeds", 0, "--out", "out"),
        ("watch", "catcher", "--gif", "out/summary.csv"),
        ("report", "RUN", "--out", "out/summary.csv"),
    ],
)
def test_a_sweep_a_gif_and_a_report_leave_another_programs_file_alone(ucf, finished_run, command):
    write("out/summary.csv", "name,grade\n")
    status, _, errors = ucf(*(finished_run if each == "RUN" else each for each in command))
    assert (status, "summary.csv" in errors) == (1, True)
    assert contents("out") == {str(Path("out/summary.csv")): b"name,grade\n"}


def test_a_sweep_with_a_setting_removed_is_refused_and_keeps_its_summary(ucf, tiny):
    command = ("sweep", "--config", tiny, "--train-agent", "false", "--seeds", 0, "--out", "s")
    assert ucf(*command, "--pretrain.contrast", 9)[0] == 0
    before = contents("s")
    assert "pretrain.contrast = 9.0, not 5.0" in ucf(*command)[2]
    assert contents("s") == before


def test_resuming_knows_a_dataset_by_its_content(ucf, tiny, tmp_path, monkeypatch):
    for seed, folder in enumerate(("data", "elsewhere/data")):
        ucf("collect", "--steps", 300, "--env-options", "size=5", "--seed", seed, "--out", folder)
    command = (*PRETRAIN, "--config", tiny, "--out", tmp_path / "run", "--resume", "--data")
    assert "holds no run to resume" in ucf(*command, "data")[2]
    monkeypatch.chdir("elsewhere")
    assert "does not hold what that held" in ucf(*command, "data")[2]
    shutil.move(tmp_path / "data", "moved")
    assert ucf(*command, "moved")[0] == 0


def test_a_run_keeps_its_layout_when_the_file_is_gone(ucf, tiny):
    write("maze.txt", "#####\n#A..#\n#.#.#\n#..K#\n#####")
    assert (
        ucf(*PRETRAIN, "--config", tiny, "--env-options", "layout=maze.txt", "--out", "r")[0] == 0
    )
    Path("maze.txt").unlink()
    assert (ucf("evaluate", "r")[0], ucf("report", "r")[0]) == (0, 0)


def test_an_empty_results_file_is_named(ucf, finished_run):
    shutil.copytree(finished_run, "run")
    write("run/results.json", "")
    assert "results.json is empty or damaged" in ucf("report", "run")[2]


def test_a_full_disk_names_the_file_and_leaves_none(ucf, finished_run, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert "page.html: No space left" in ucf("report", finished_run, "--out", "page.html")[2]
    assert not contents(".")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_report_on_a_folder_whose_name_is_not_utf_8(ucf, finished_run):
    shutil.copytree(finished_run, name := os.fsdecode(b"caf\xe9"))
    assert ucf("report", name)[::2] == (0, "")
    assert ">caf" in Path("report.html").read_text(encoding="utf-8")


def test_a_run_guards_and_replaces_exactly_the_figures_that_it_draws(ucf, tiny, finished_run):
    things = ("pretrain", "--method", "things", "--env", "UCF/Catcher-v0", "--transitions", 300)
    shutil.copytree(finished_run, "run")
    shutil.copy("run/figures/latent.png", "run/figures/things.png")
    write("run/figures/learning_curve.png", "theirs")
    before = contents("run")
    assert "things.png exists" in ucf(*things, "--out", "run", "--overwrite")[2]
    assert contents("run") == before
    assert ucf(*PRETRAIN, "--config", tiny, "--out", "run", "--overwrite")[0] == 0
    for name in ("things.png", "learning_curve.png"):
        assert (path := Path("run/figures", name)).read_bytes() == before[str(path)]


@pytest.mark.parametrize("name", ["2024#1.xsb", "1,2.xsb", "1]#.xsb"])
def test_a_files_name_is_not_taken_for_a_number(ucf, name):
    write(name, "#####\n#@$.#\n#####\n")
    options = ("--env", "UCF/Sokoban-v0", "--env-options", f"levels={name}")
    assert ucf("collect", *options, "--steps", 5, "--out", "data")[0] == 0


def test_a_log_file_gets_few_updates_of_a_progress_bar(ucf, tiny):
    assert ucf("train", "--config", tiny, "--out", "run")[2].count("%|") <= 4
