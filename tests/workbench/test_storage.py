import json
import pickle
import resource
import shutil
import signal
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from minigrid.wrappers import ImgObsWrapper, RGBImgPartialObsWrapper
from small_games import Enemy

from ucf_agents import (
    FormatError,
    GridPlanner,
    LatentPlanner,
    evaluate,
    load_agent,
    load_grid_model,
    load_representation,
    load_transitions,
)
from ucf_agents.storage.folders import VERSIONS
from ucf_agents.workbench.folder import RunFolder

pytestmark = pytest.mark.usefixtures("bare_figures")

STORED = Path(__file__).parent.parent / "formats"
LOADERS = {"agent": load_agent, "dataset": load_transitions, "representation": load_representation}


def edit(path, change):
    manifest = json.loads(path.read_text())
    change(manifest)
    path.write_text(json.dumps(manifest))


def test_a_loaded_agent_acts_and_plans_the_same(young_agent, tmp_path):
    for _ in range(2):
        young_agent.save(tmp_path / "new/folder")
    loaded = load_agent(tmp_path / "new/folder")
    obs, _ = gym.make_vec("UCF/RandomMaze-v0", 5).reset(seed=0)
    assert torch.equal(
        LatentPlanner(loaded).q_values(obs), LatentPlanner(young_agent).q_values(obs)
    )
    assert (loaded.config, loaded.epsilon) == (young_agent.config, young_agent.epsilon)
    inside = load_representation(tmp_path / "new/folder")
    assert torch.equal(inside.encode(obs)[0], young_agent.representation.encode(obs)[0])
    assert len(list((tmp_path / "new/folder").iterdir())) == 2


def test_a_dataset_comes_back_whole(maze_data, tmp_path):
    maze_data.save(tmp_path)
    loaded = load_transitions(tmp_path)
    assert loaded.env_id == maze_data.env_id
    for ours, theirs in zip(loaded.episodes(), maze_data.episodes(), strict=True):
        assert all(np.array_equal(ours[name], theirs[name]) for name in theirs)


def test_there_is_a_stored_example_of_every_format_version():
    found = {
        (path.stem, json.loads(path.read_text()).get("version")) for path in STORED.rglob("*.json")
    }
    assert {(kind, n + 1) for kind, latest in VERSIONS.items() for n in range(latest)} <= found


def test_version_1_models_and_data_still_give_the_same_numbers():
    folder = STORED / "v1"
    frames, expected = (
        load_transitions(folder / "dataset").frames,
        json.loads((folder / "expected.json").read_text()),
    )
    values = LatentPlanner(load_agent(folder / "agent", "cpu"), depth=2).q_values(frames[:3])
    assert np.allclose(values, expected["planned values"], atol=1e-4)
    latent = load_representation(folder / "interrupted-run", "cpu").encode(frames[:3])
    assert np.allclose(torch.cat(latent, dim=1), expected["latents"], atol=1e-4)


@pytest.mark.parametrize(
    "stored",
    [
        "v2/pretraining-run",
        "v3/things-run",
        *(f"v{version}/interrupted-run" for version in (1, 2, 3, 4)),
    ],
)
def test_a_stored_run_still_resumes_and_reports(ucf, tmp_path, stored):
    shutil.copytree(STORED / stored, tmp_path / "run")
    assert ucf("train", "--out", "run", "--resume")[0] == 0
    assert RunFolder("run").results()["env_steps"] == 300
    assert ucf("report", "run")[0] == 0


@pytest.mark.parametrize("kind", LOADERS)
@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda _, tensors: tensors.write_bytes(tensors.read_bytes()[:-9]), "truncated"),
        (lambda _, tensors: tensors.write_bytes(tensors.read_bytes()[:-1] + b"?"), "damaged"),
        (lambda _, tensors: tensors.unlink(), "missing"),
        (lambda manifest, _: manifest.write_text(manifest.read_text()[:50]), "truncated"),
        (lambda manifest, _: manifest.write_bytes(pickle.dumps({})), "not JSON"),
        (lambda manifest, _: manifest.write_text('{"a": 1}'), "another program"),
        (lambda manifest, _: edit(manifest, lambda m: m.update(version=99)), "newer.*Upgrade"),
        (lambda manifest, _: manifest.unlink(), "holds no"),
    ],
)
def test_a_bad_file_gets_a_message_that_says_which(kind, damage, message, tmp_path):
    source = STORED / "v1" / {"representation": "interrupted-run"}.get(kind, kind)
    shutil.copytree(source, tmp_path, dirs_exist_ok=True)
    damage(tmp_path / f"{kind}.json", next(tmp_path.glob(f"{kind}-*")))
    with pytest.raises(FormatError, match=message):
        LOADERS[kind](tmp_path)


@given(
    st.sampled_from(["agent", "dataset"]),
    st.randoms(),
    st.sampled_from([None, -1, 0, 3, 10**9, 0.5, "x", [], [0], {}, True]),
)
def test_any_edit_of_a_manifest_loads_or_gets_our_own_error(tmp_path_factory, kind, rng, value):
    folder = tmp_path_factory.getbasetemp() / f"edited-{kind}"
    shutil.copytree(STORED / "v1" / kind, folder, dirs_exist_ok=True)

    def change(node):
        key = rng.choice(sorted(node))
        if isinstance(node[key], dict) and node[key] and rng.random() < 0.9:
            change(node[key])
        else:
            node[key] = value

    edit(folder / f"{kind}.json", lambda m: change(m if rng.random() < 0.2 else m["content"]))
    try:
        loaded = LOADERS[kind](folder)
    except FormatError as error:
        assert str(folder) in str(error)
    else:
        assert loaded.spaces.shape == (30, 30, 1)


def test_a_full_disk_leaves_the_previous_save_whole(young_agent, tmp_path):
    shutil.copytree(STORED / "v1/agent", tmp_path, dirs_exist_ok=True)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    limits, handler = (
        resource.getrlimit(resource.RLIMIT_FSIZE),
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN),
    )
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError, match="Cannot write the agent"):
            young_agent.save(tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_stored_run_resumes_from_the_command_that_started_it(ucf, tmp_path):
    shutil.copytree(STORED / "v2/pretraining-run", tmp_path / "run")
    config = STORED / "v2/pretraining-run.toml"
    assert ucf("train", "--config", config, "--out", "run", "--resume")[0] == 0


@pytest.mark.parametrize("version", ["v2", "v3", "v4", "v5"])
def test_later_models_and_data_still_give_the_same_numbers(version):
    folder = STORED / version
    data, expected = (
        load_transitions(folder / "dataset"),
        json.loads((folder / "expected.json").read_text()),
    )
    assert data.env_options["size"] == 5
    values = LatentPlanner(load_agent(folder / "agent", "cpu"), depth=2).q_values(data.frames[:3])
    assert np.allclose(values, expected["planned values"], atol=1e-4)
    plan = GridPlanner(load_grid_model(folder / "grid-model")).plan(data.frames[0])
    assert plan.actions.tolist() == expected["grid plan"]


def test_stored_rules_that_change_the_map_still_give_the_same_plan():
    frame, _ = gym.make("UCF/Sokoban-v0", levels="######\n#@ $.#\n######\n").reset(seed=0)
    plan = GridPlanner(load_grid_model(STORED / "v3/sokoban-model")).plan(frame)
    assert plan.actions.tolist() == [3, 3]


def test_a_stored_agent_on_things_still_gives_the_same_values():
    folder = STORED / "v3"
    frames = load_transitions(folder / "things-dataset").frames
    values = LatentPlanner(load_agent(folder / "things-agent", "cpu"), depth=1).q_values(frames)
    expected = json.loads((folder / "things-values.json").read_text())
    assert np.allclose(values, expected["planned values"], atol=1e-4)


def test_a_stored_encoder_for_other_envs_still_gives_the_same_numbers():
    folder = STORED / "v2"
    frames = load_transitions(folder / "dataset").frames[:3]
    latent = torch.cat(load_representation(folder / "tracked", "cpu").encode(frames), dim=1)
    expected = json.loads((folder / "tracked-latents.json").read_text())
    assert np.allclose(latent, expected["latents"], atol=1e-4)


@pytest.mark.parametrize(
    ("before", "options", "wrappers"),
    [
        (
            {"id": "UCF/Sokoban-v0", "options": {"levels": "#@$.#"}, "wrappers": []},
            {"levels": "#@$.#", "max_episode_steps": 120},
            (),
        ),
        (
            {"id": "ALE/Pong-v5", "options": {"max_episode_steps": 9}, "wrappers": ["AtariFrames"]},
            {},
            ("AtariFrames", "TimeLimit(9)"),
        ),
    ],
)
def test_an_older_dataset_keeps_its_envs_step_limit(before, options, wrappers, tmp_path):
    shutil.copytree(STORED / "v3/dataset", tmp_path, dirs_exist_ok=True)
    changes = {"env_id": before["id"], "recipe": before}
    edit(tmp_path / "dataset.json", lambda manifest: manifest["content"].update(changes))
    env_config = load_transitions(tmp_path).env_config
    assert (env_config.options, env_config.wrappers) == (options, wrappers)


def test_a_stored_model_of_a_view_that_turns_still_plays():
    env = ImgObsWrapper(RGBImgPartialObsWrapper(gym.make("MiniGrid-DoorKey-8x8-v0")))
    assert evaluate(GridPlanner(load_grid_model(STORED / "v4/doors-model")), env, 3).success == 1


@pytest.mark.parametrize("folder", ["v4/enemy-model", "v5/enemy-model"])
def test_a_stored_model_of_an_enemy_still_keeps_out_of_its_reach(folder):
    model = load_grid_model(STORED / folder)
    assert "runs into the agent: the reward is -1 and the episode is lost" in str(model)
    assert evaluate(GridPlanner(model), Enemy(6), 20).success >= 0.9


def test_a_stored_variant_of_ucf_gets_its_true_name_and_resumes(ucf, tmp_path, bare_figures):
    assert load_representation(STORED / "v2/tracked").method == "tracked-inverse"
    assert load_representation(STORED / "v4/agent").method == "ucf"
    shutil.copytree(STORED / "v4/variant-run", tmp_path / "run")
    command = ("pretrain", "--config", STORED / "v4/variant-run.toml", "--out", "run", "--resume")
    assert ucf(*command, "--method", "ucf")[0] == 0
    assert load_representation("run").method == "tracked-inverse"


@pytest.mark.parametrize("version", ["v4", "v5"])
def test_a_stored_grid_run_resumes(version, ucf, tmp_path, bare_figures):
    shutil.copytree(STORED / version / "grid-run", tmp_path / "run")
    assert ucf("train", "--out", "run", "--resume")[0] == 0
    assert json.loads((tmp_path / "run/results.json").read_text())["planner_success"] == 1
