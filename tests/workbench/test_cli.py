import dataclasses
import json
import subprocess
import sys

import gymnasium as gym
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ucf_agents import DDQNConfig, load_agent, load_representation, load_transitions
from ucf_agents.cli import COMMANDS
from ucf_agents.inspection.glossary import meaning
from ucf_agents.pretraining.methods.ucf_settings import UCFConfig
from ucf_agents.pretraining.presets import method_config
from ucf_agents.workbench.config import RunConfig
from ucf_agents.workbench.folder import RunFolder
from ucf_agents.workbench.toml import read_settings

CLEAN = 'preset = "paper"\ntransitions = 50000\n[pretrain]\nencoder_lr = 0.0001\ncontrast = 7.0\n'


def config_from(path):
    config = RunConfig().changed(read_settings(path))
    pretraining = method_config(UCFConfig, "ucf", config.preset, None, config.pretrain)
    agent = DDQNConfig().changed(config.agent)
    return config.changed({"pretrain": vars(pretraining), "agent": vars(agent)})


def test_help_answers_without_torch():
    code = f"""
import sys
from ucf_agents.cli import main
main(["--help"])
for command in {[each.__name__.lower() for each in COMMANDS]}:
    assert main([command, "--help"]) == 0
main(["reproduce", "--list"])
assert "torch" not in sys.modules
"""
    shown = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout
    for prefix, config in (("", RunConfig), ("pretrain.", UCFConfig), ("agent.", DDQNConfig)):
        for field in dataclasses.fields(config):
            assert f"--{prefix}{field.name.replace('_', '-')}" in shown
    assert "four-arms" in shown
    flat = " ".join(shown.replace("│", " ").split())
    assert "--pretrain.updates INT The number of updates of the encoder. (default: 600)" in flat
    assert "of the Q-network. (default: 128 128 128)" in flat


def test_a_run_folder_holds_everything(finished_run):
    manifest = json.loads((finished_run / "run.json").read_text())
    assert manifest["config"]["pretrain"]["stem"] == "tiles"
    assert (manifest["config"]["seed"], manifest["version"]) == (0, 5)
    assert {"torch", "ucf-gym"} <= set(manifest["versions"])
    records = [
        json.loads(line) for line in (finished_run / "metrics.jsonl").read_text().splitlines()
    ]
    assert records[-1]["env_steps"] == 300 + 400
    assert {record["stage"] for record in records} == {"pretrain", "agent", "evaluate"}
    assert {path.name for path in finished_run.glob("figures/*")} == {
        "attention.png",
        "latent.png",
        "learning_curve.png",
    }
    assert list(finished_run.glob("tensorboard/events*"))
    assert load_agent(finished_run).env_steps == 400


def test_collect_pretrain_train_and_evaluate_one_at_a_time(ucf, tiny):
    assert ucf("collect", "--out", "data", "--steps", 200, "--env-options", "size=5")[0] == 0
    assert len(load_transitions("data")) == 200
    assert "--overwrite" in ucf("collect", "--out", "data")[2]
    flags = [
        "--pretrain.encoder-lr",
        "1e-4",
        "--pretrain.residual",
        "false",
        "--pretrain.updates",
        "1_0",
    ]
    assert ucf("pretrain", "--config", tiny, "--data", "data", "--out", "encoder", *flags)[0] == 0
    config = load_representation("encoder").config
    assert (config.encoder_lr, config.residual, config.updates, config.dynamics_updates) == (
        1e-4,
        False,
        10,
        10,
    )
    assert ucf("train", "--config", tiny, "--representation", "encoder", "--out", "agent")[0] == 0
    status, output, _ = ucf("evaluate", "agent", "--json", "--episodes", 10, "--depth", 1)
    recorded = RunFolder("agent").results()
    assert status == 0
    assert json.loads(output) == {
        k: v for k, v in recorded.items() if k not in ("seconds", "env_steps")
    }


def test_an_id_with_its_module_in_front_means_the_same(ucf, finished_run):
    frames, scores = [], []
    for out, env in (("bare", "UCF/RandomMaze-v0"), ("full", "ucf_envs:UCF/RandomMaze-v0")):
        ucf("collect", "--out", out, "--steps", 64, "--env", env)
        frames.append(load_transitions(out).frames.tobytes())
        scores.append(ucf("evaluate", finished_run, "--json", "--episodes", 4, "--env", env)[1])
    assert frames[0] == frames[1]
    assert json.loads(scores[0]) == json.loads(scores[1])


@pytest.mark.parametrize(
    "flags",
    [
        "--env-options max_episode_steps=9 distractors=1 size=6 --method cci-vae",
        "--env-options size=5 --agent.end-to-end true --pretrain.updates 0",
        "--env UCF/Catcher-v0 --pretrain.controllable-size 1",
        "--env UCF/CyclicGridworld-v0 --env-options size=3 goal=[1,1] --method multistep-inverse",
        "--env Outside-v0",
    ],
)
def test_unusual_runs_get_to_their_results_and_report(ucf, flags, monkeypatch):
    def outside():
        return gym.wrappers.ReshapeObservation(gym.make("UCF/Catcher-v0"), (1, 51, 51))

    monkeypatch.setitem(
        gym.registry, "Outside-v0", gym.envs.registration.EnvSpec("Outside-v0", outside)
    )
    short = "--transitions 60 --num-envs 2 --episodes 2 --curve-episodes 2 "
    short += "--pretrain.updates 4 " * ("--pretrain.updates" not in flags)
    short += "--pretrain.dynamics-updates 4 --agent.steps 40 --agent.warmup-steps 8 "
    assert ucf("train", "--out", "run", *(short + flags).split())[0] == 0
    assert "success" in json.loads(ucf("evaluate", "run", "--json", "--episodes", 2)[1])
    assert ucf("report", "run")[0] == 0
    assert ucf("watch", "run", "--gif", "run.gif", "--frames", 2)[0] == 0


def test_a_run_is_never_overwritten_unasked_or_written_twice_at_once(ucf, tiny, tmp_path):
    command = ("pretrain", "--config", tiny, "--out", "run")
    assert ucf(*command)[0] == 0
    before = (tmp_path / "run/representation.json").read_text()
    (tmp_path / "run/notes.txt").write_text("mine")
    assert "already holds a run" in ucf(*command)[2]
    assert "was started with seed = 0, not 1" in ucf(*command, "--resume", "--seed", 1)[2]
    assert "Unknown" in ucf(*command, "--overwrite", "--env-options", "sise=6")[2]
    with RunFolder("run").locked():
        assert "Another process" in ucf(*command, "--overwrite")[2]
    assert ucf("pretrain", "--out", "run", "--resume")[0] == 0
    assert (tmp_path / "run/representation.json").read_text() == before
    assert ucf(*command, "--overwrite", "--seed", 1)[0] == 0
    assert (tmp_path / "run/representation.json").read_text() != before
    assert (tmp_path / "run/notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --out r --env UCF/RandomMase-v0", "Did you mean 'UCF/RandomMaze-v0'"),
        ("train --out r --env nowhere:Maze-v0", "Cannot import"),
        ("train --out r --env CartPole-v1", "AddRenderObservation"),
        ("train --out r --env UCF/QuadrupleMaze-v0", "no reward"),
        ("train --out r --preset fats", "Did you mean 'fast'"),
        ("train --out r --method ufc", "Did you mean 'ucf'"),
        ("train --out r --seed x", "whole number"),
        ("train --out r --env UCF/Catcher-v0 --depth 40", "Lower depth"),
        ("train --out r --agent.replay-size 1e12", "Lower replay_size"),
        ("train --out r --transitions 1e12", "GB of memory"),
        ("train --out r --pretrain.tile-size 7", "no grid"),
        ("train --out r --config missing.toml", "Cannot read"),
        ("train --out r --env-options size", "KEY=VALUE"),
        ("train --out r --env-options autoreset_mode=SameStep", "out of env_options"),
        ("sweep --out r --vary pretrain.contrst=1,2", "Did you mean 'contrast'"),
        ("evaluate random-mase", "Did you mean 'random-maze'"),
        ("evaluate catcher --env UCF/RandomMaze-v0", "same env"),
        ("evaluate quadruple-maze --env UCF/Catcher-v0", "same env"),
        ("play UCF/Catchr-v0", "Did you mean 'UCF/Catcher-v0'"),
        ("reproduce four-arm", "Did you mean 'four-arms'"),
        ("report .", "holds no run"),
    ],
)
def test_a_users_error_is_one_line_and_writes_nothing(ucf, tmp_path, arguments, message):
    status, output, errors = ucf(*arguments.split())
    assert (status, output, len(errors.splitlines())) == (1, "", 1)
    assert message in errors
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [("trian", "train"), ("train", "--out"), ("train --out r --pretrain.contrst 3", "contrast")],
)
def test_a_mistyped_command_or_flag_is_pointed_out(ucf, tmp_path, arguments, message):
    status, output, errors = ucf(*arguments.split())
    assert (status, output, list(tmp_path.iterdir())) == (1, "", [])
    assert message in errors


def test_the_verdict_comes_first_and_each_measure_is_explained_beside_its_control(
    ucf, finished_run
):
    output = ucf("evaluate", finished_run, "--episodes", 2)[1]
    assert output.startswith(str(load_representation(finished_run).diagnosis))
    results = RunFolder(finished_run).results()
    assert all(meaning(name) for name in results if not name.startswith("untrained_"))
    [row] = [line for line in output.splitlines() if "position_r2" in line]
    assert row.split()[1:3] == [
        f"{results[each + 'position_r2']:.4g}" for each in ("", "untrained_")
    ]
    assert "Higher is better" in row


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("0.0001", "1e-4").replace("50000", "50_000").replace("7.0", "7").encode(),
        CLEAN.replace("50000", "5e4").encode(),
        CLEAN.replace("encoder_lr", "encoder-lr").upper().encode(),
        ("\n\n" + CLEAN.replace("\n", "  \n\n  ")).encode(),
    ],
    ids=range(7),
)
def test_a_config_as_people_save_it_reads_like_a_clean_one(content, tmp_path):
    (tmp_path / "clean.toml").write_text(CLEAN)
    (tmp_path / "saved.toml").write_bytes(content)
    config = config_from(tmp_path / "saved.toml")
    assert repr(config) == repr(config_from(tmp_path / "clean.toml"))
    assert (config.transitions, config.pretrain["encoder_lr"]) == (50_000, 1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n", "is empty"),
        ("sead = 1", "Did you mean 'seed'"),
        ("contrast = 1", "Did you mean 'pretrain.contrast'"),
        ("seed = 1\nSEED = 2", "twice"),
        ("seed = 1\npreset = paper", "line 2"),
        ("[agent]\ndiscount = nan", "from 0 to 1"),
        ("#" * 70_000, "over the limit"),
    ],
    ids=range(7),
)
def test_a_faulty_config_names_the_cause(text, message, tmp_path):
    (tmp_path / "config.toml").write_text(text)
    with pytest.raises(ValueError, match=message):
        config_from(tmp_path / "config.toml")


VALUES = [
    "1",
    "-1",
    "1.5",
    "inf",
    "nan",
    "true",
    '"x"',
    "[]",
    "[1, [2]]",
    "{}",
    "{a = 1}",
    "2020-01-01",
    "9" * 400,
]


@given(
    st.lists(
        st.tuples(
            st.sampled_from(
                [
                    *RunConfig(pretrain=vars(UCFConfig()), agent=vars(DDQNConfig())).flat(),
                    "agent",
                    "env_options.a",
                ]
            ),
            st.sampled_from(VALUES),
        ),
        max_size=3,
    ),
    st.binary(max_size=3),
)
def test_any_config_is_read_or_gets_our_own_error(tmp_path_factory, lines, tail):
    path = tmp_path_factory.getbasetemp() / "any.toml"
    path.write_bytes("".join(f"{key} = {value}\n" for key, value in lines).encode() + tail)
    try:
        config = config_from(path)
    except ValueError as error:
        assert type(error) is ValueError
    else:
        assert (
            RunConfig(**json.loads(json.dumps(dataclasses.asdict(config)))).flat() == config.flat()
        )
