"""One command takes an env with Box actions from its state to a stored SAC."""

import json
import shutil
import signal
from pathlib import Path

import pytest

from ucf_agents import SAC, load_agent
from ucf_agents.agents.sac import SACLearner
from ucf_agents.pretraining.loop import Pretrainer

STORED = Path(__file__).parent.parent / "formats" / "v5"
TINY = ("train", "--config", STORED / "control-run.toml")

pytestmark = pytest.mark.usefixtures("bare_figures")


@pytest.fixture(autouse=True)
def short_probes(monkeypatch):
    monkeypatch.setattr("ucf_agents.inspection.probes._STEPS_OF_OWN_PROBE", 40)


def checksum(folder):
    return json.loads(Path(folder, "agent.json").read_text())["sha256"]


def test_a_run_that_is_stopped_in_either_stage_ends_with_the_same_weights(ucf, monkeypatch):
    assert ucf(*TINY, "--out", "whole")[0] == 0
    calls = []

    def stop_in(owner, name, when):
        original = getattr(owner, name)

        def stopping(self):
            calls.append(name)
            if calls.count(name) == when:
                signal.raise_signal(signal.SIGTERM)
            return original(self)

        monkeypatch.setattr(owner, name, stopping)

    stop_in(Pretrainer, "step", 8)
    stop_in(SACLearner, "update", 10)
    assert [ucf(*TINY, "--out", "stopped", "--resume")[0] for _ in range(3)] == [143, 143, 0]
    assert checksum("stopped") == checksum("whole")
    assert ucf("watch", "whole", "--gif", "a.gif", "--frames", 2)[0] == 0
    assert ucf("report", "whole")[0] == 0


def test_a_stored_run_resumes_and_names_what_it_is(ucf):
    shutil.copytree(STORED / "control-run", "run")
    assert ucf("train", "--out", "run", "--resume")[0] == 0
    agent = load_agent("run")
    assert (type(agent), agent.representation.method, agent.env_steps) == (SAC, "keypoints", 40)


def test_settings_for_discrete_actions_are_refused(ucf):
    for flags, cause in (("--learner ddqn", "need sac"), ("--depth 2", "no planner")):
        assert cause in ucf(*TINY, "--out", "run", *flags.split())[2]
