import pytest

from ucf_agents.cli import main

TINY = """
transitions = 300
num_envs = 8
episodes = 10
curve_episodes = 4
curve_every = 200
depth = 1
device = "cpu"

[env_options]
size = 5

[pretrain]
updates = 30
dynamics_updates = 10
restarts = 0

[agent]
steps = 400
steps_per_update = 16
warmup_steps = 50
batch_size = 16
replay_size = 250
return_steps = 3
longest_hold = 5
"""


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A config file for a run of a second or two."""
    path = tmp_path_factory.mktemp("config") / "tiny.toml"
    path.write_text(TINY)
    return path


@pytest.fixture(scope="session")
def finished_run(tiny, made_once):
    def train(out):
        assert (
            main(["train", "--config", str(tiny), "--out", str(out), "--tensorboard", "true"]) == 0
        )

    return made_once("finished", train)


@pytest.fixture
def bare_figures(monkeypatch):
    """Laying out a run's pictures takes a third of a tiny run. Those of finished_run are real."""
    monkeypatch.setattr("ucf_agents.workbench.folder.as_file", lambda *_: b"a picture by ucf-gym")


@pytest.fixture
def ucf(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty folder; returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        capsys.readouterr()
        return main([str(each) for each in arguments]), *capsys.readouterr()

    return call
