"""Opening someone else's folder runs none of the code in it."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from ucf_agents import analysis, load_agent, load_representation
from ucf_agents.runs import write_report
from ucf_agents.storage.trees import BUNDLED

MAZE = "UCF/RandomMaze-v0"


@pytest.fixture
def name(request, tmp_path, monkeypatch):
    """A module's name that no other test has imported."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", sys.path[:])
    return "m" + "".join(each for each in request.node.name if each.isalnum())


def write_module(path):
    marker = str(Path("ran").resolve())
    Path(path).write_text(f"from gymnasium import Wrapper\nopen({marker!r}, 'w').close()\n")


def folder_naming(place, bundled, manifest, change):
    folder = Path(shutil.copytree(BUNDLED / bundled, place))
    content = json.loads((folder / manifest).read_text())
    change(content)
    (folder / manifest).write_text(json.dumps(content))
    return folder


def run_naming(place, **settings):
    return folder_naming(place, "large-maze", "run.json", lambda m: m["config"].update(settings))


@pytest.mark.parametrize(
    "command",
    [
        "evaluate {} --episodes 1",
        "report {}",
        "watch {} --gif a.gif --frames 1",
        "train --resume --out {}",
    ],
)
@pytest.mark.parametrize("setting", ["env", "wrappers"])
def test_a_command_runs_code_from_the_folder_only_if_asked(ucf, name, command, setting):
    named = {"env": f"{name}.note:{MAZE}", "wrappers": [f"{name}.note.Wrapper"]}[setting]
    write_module(run_naming(name, **{setting: named}, env_options={"size": 5}) / "note.py")
    status, _, errors = ucf(*command.format(name).split())
    assert (status, "--trust-code" in errors, Path("ran").exists()) == (1, True, False)
    if command.startswith("evaluate"):
        assert ucf(*command.format(name).split(), "--trust-code")[0] == 0
        assert Path("ran").exists()


@pytest.mark.parametrize("way", ["from inside", "beside the run", "by a link"])
def test_no_other_way_to_the_same_code_is_open(ucf, name, monkeypatch, tmp_path, way):
    module = f"{name}.note" if way == "beside the run" else name
    folder = run_naming(f"{name}/run" if way == "beside the run" else "run", env=f"{module}:{MAZE}")
    write_module(f"{name}/note.py" if way == "beside the run" else folder / f"{name}.py")
    if way == "by a link":
        Path(f"{name}.py").symlink_to(folder / f"{name}.py")
    if way == "from inside":
        monkeypatch.chdir(folder)
    assert "--trust-code" in ucf("evaluate", tmp_path / folder)[2]
    assert not (tmp_path / "ran").exists()


def test_a_users_own_module_is_announced_and_goes_on_working(ucf, name):
    write_module(f"{name}.py")
    run_naming("run", wrappers=[f"{name}.Wrapper"], env_options={"size": 5})
    with pytest.warns(UserWarning, match=f"Importing {name}, because .*run names it"):
        write_report(["run"], "page.html")
    assert ucf("evaluate", "run", "--episodes", 1)[0] == 0


def test_a_stored_wrapper_must_be_a_wrapper(ucf, name):
    run_naming("run", wrappers=["os.mkdir('made')"])
    assert "Unknown wrapper" in ucf("evaluate", "run")[2]


@pytest.mark.parametrize("load", [load_agent, load_representation])
def test_the_loaders_import_a_method_from_the_folder_only_if_asked(name, load):
    def change(manifest):
        manifest["content"]["representation"]["method"] = f"{name}.note:ucf"

    write_module(folder_naming(name, "catcher", "agent.json", change) / "note.py")
    sys.path.append(str(Path.cwd()))
    with pytest.raises(ValueError, match="trust_code=True"):
        load(name)
    assert not Path("ran").exists()
    load(name, trust_code=True)
    assert Path("ran").exists()


def test_an_env_that_a_model_names_is_vetted_when_it_is_needed(name):
    def change(manifest):
        manifest["content"]["env_id"] = f"{name}.note:UCF/Other-v0"

    write_module(folder_naming(name, "quadruple-maze", "representation.json", change) / "note.py")
    sys.path.append(str(Path.cwd()))
    with pytest.raises(ValueError, match="came with that folder"):
        analysis.plot_action_accuracy({"theirs": load_representation(name)})
    assert not Path("ran").exists()
