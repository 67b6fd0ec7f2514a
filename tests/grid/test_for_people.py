"""Rules that a person names, edits, questions and takes to another planner."""

import pickle
import shutil
import unicodedata

import gymnasium as gym
import numpy as np
import pytest
from pyperplan import planner as pyperplan
from test_styles import Plate

from ucf_agents import (
    FormatError,
    GridPlanner,
    GridWarning,
    analysis,
    check_grid_model,
    collect,
    explore_grid,
    load_grid_model,
)
from ucf_agents.cli import main
from ucf_agents.core.figures import pixels

NAMES = {
    "red block": "plate",
    "brown square": "gate",
    "yellow figure": "goal",
    "grey square": "wall",
}


@pytest.fixture(scope="module")
def plate():
    return explore_grid(Plate(), 2000).renamed(
        NAMES | {"action 0": "1 up!", "action 1": "südwärts"}
    )


@pytest.fixture(scope="module")
def saved(plate, tmp_path_factory):
    plate.save(folder := tmp_path_factory.mktemp("plate"))
    return folder


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved, tmp_path / "model")


def edit(folder, old, new):
    text = (folder / "rules.yaml").read_text("utf-8")
    assert old in text
    (folder / "rules.yaml").write_text(text.replace(old, new, 1), "utf-8")
    return text[: text.index(old)].count("\n") + 1


def solved(model, frame, folder, **goal):
    for name, text in zip(("domain", "problem"), model.to_pddl(frame, **goal), strict=True):
        (folder / name).write_text(text)
    search, heuristic = pyperplan.SEARCHES["gbf"], pyperplan.HEURISTICS["hff"]
    plan = pyperplan.search_plan(folder / "domain", folder / "problem", search, heuristic)
    return model.actions_from_pddl("\n".join(step.name for step in plan).upper() + "\n; cost")


def test_names_are_kept_and_used(folder):
    model = load_grid_model(folder)
    assert "every gate becomes floor" in str(model)
    assert "Action 1 (südwärts) walks down." in str(model)
    assert model.diagnosis.ok
    assert "plate" in model.controllable
    assert any("gate" in axes.get_title() for axes in analysis.plot_symbols(model).axes)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"plat": "x"}, "Did you mean 'plate'"),
        ({"plate": "Gate"}, "Two symbols"),
        ({"plate": "anything"}, "another name"),
        ({"plate": ""}, "cannot be a name"),
    ],
)
def test_a_wrong_name_is_refused(plate, names, message):
    with pytest.raises(ValueError, match=message):
        plate.renamed(names)


@pytest.mark.parametrize("name", ["sokoban", "crafter", "large-maze"])
def test_the_file_holds_the_very_rules(name, tmp_path):
    model = load_grid_model(name).renamed({"floor": "no: $x$, #1"})
    model.save(tmp_path)
    again = load_grid_model(tmp_path)
    assert again.diagnosis == model.diagnosis
    for table in ("table", "dynamics"):
        tables = [getattr(each.rulebook, table) for each in (model, again)]
        ours, theirs = (getattr(each, "table", each) for each in tables)
        assert np.array_equal(ours.outcomes, theirs.outcomes)
        assert np.array_equal(ours.effects, theirs.effects)
    assert (tmp_path / "rules.yaml").read_text().count("\n") <= (150 if name == "crafter" else 40)


@pytest.mark.parametrize(
    "saved_as",
    [
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode("utf-16"),
        lambda text: unicodedata.normalize(
            "NFD", text.replace("  ", "\t").replace(": ", ":\xa0")
        ).encode(),
        lambda text: (
            text.replace("{when: walk", "{When:  WALK").replace("at: plate", "at: Plate").encode()
        ),
    ],
)
def test_a_file_as_editors_save_it_reads_like_a_clean_one(plate, folder, saved_as):
    path = folder / "rules.yaml"
    path.write_bytes(saved_as(path.read_text("utf-8")))
    model = load_grid_model(folder)
    assert (str(model), model.diagnosis) == (str(plate), plate.diagnosis)


@pytest.mark.parametrize(
    ("old", "new", "fix"),
    [
        ("{gate: floor}", "{gaet: floor}", "Did you mean 'gate'"),
        ("replace:", "replcae:", "Did you mean 'replace'"),
        ("{gate: floor}", "{gate: floor", "Close each"),
        ("{gate: 0}", "{gate: few}", "as 2+"),
        ("replace: {gate: floor}", "move: ahead", "under passable"),
        ("replace: {gate: floor}", "chance: 0.5", "add up to 1"),
        ("ends: win", "ends: win, reward: 2", "each key once"),
        ("reward: 1.0", "reward: .nan", "reward cannot be"),
        ("at: plate", "at: &a [*a]", "no alias"),
        (": gate", ": !!python/object/apply:os.system [x]", "valid string"),
    ],
)
def test_a_mistake_gets_its_line_and_its_fix(folder, old, new, fix):
    line = edit(folder, old, new)
    with pytest.raises(FormatError, match=f"rules.yaml, line {line}: .*{fix}"):
        load_grid_model(folder)


def test_an_edited_model_is_checked_again(folder):
    edit(folder, ", replace: {gate: floor}", "")
    model = load_grid_model(folder)
    assert "edited" in model.diagnosis.problems[0]
    with pytest.warns(GridWarning, match="Walking into plate went otherwise"):
        assert check_grid_model(model, collect(Plate(), 400)).mistake
    frame, _ = Plate().reset(seed=0)
    assert "blocks" in GridPlanner(model).plan(frame).explain()


def test_a_right_edit_passes_and_keeps_its_comment(folder):
    edit(folder, "if: {remaining: {gate: 0}}", "if: {remaining: {gate: 0, wall: 1+}}")
    edit(folder, "rules:", "# mine\nrules:")
    check_grid_model(load_grid_model(folder), Plate(), 900).save(folder)
    assert "real episodes" in str(load_grid_model(folder).diagnosis)
    assert load_grid_model(folder).diagnosis.ok
    assert "# mine" in (folder / "rules.yaml").read_text("utf-8")


def test_saving_loses_no_edit_and_replaces_no_other_file(plate, folder, tmp_path):
    edit(folder, "rules:", "# mine\nrules:")
    plate.save(folder)
    assert "# mine" in (folder / "replaced/edited-1/rules.yaml").read_text("utf-8")
    (tmp_path / "rules.yaml").write_text("theirs")
    with pytest.raises(FileExistsError):
        plate.save(tmp_path)


def test_a_save_that_was_cut_short_still_opens(plate, folder):
    (folder / "rules.yaml").rename(folder / "rules.yaml.new")
    (folder / "rules.yaml").write_text("of the model before")
    assert str(load_grid_model(folder)) == str(plate)


def test_a_plan_gives_its_reasons(plate):
    env = Plate()
    plan = GridPlanner(plate).plan(env.reset(seed=0)[0])
    assert plan.explain().splitlines() == [
        f"1. Step on plate at {env.plate}, so that gate opens.",
        f"2. Step on goal at {env.goal}, which wins.",
    ]
    assert pickle.loads(pickle.dumps(plan)).reachable
    env.plate = (0, 3)
    assert GridPlanner(plate).plan(env.frame()).explain() == (
        f"There is no way. At {env.gate}, gate blocks. That takes plate, which is out of reach."
    )


def test_the_picture_of_a_rule_shows_what_it_changes_elsewhere(plate):
    assert (pixels(analysis.plot_rules(plate)) == (139, 69, 19)).all(axis=2).sum() > 50


def test_another_planner_solves_the_export(plate, tmp_path):
    env = Plate()
    for seed in range(20):
        actions = solved(plate, env.reset(seed=seed)[0], tmp_path)
        assert [env.step(action)[2] for action in actions][-1]
    for action in solved(plate, env.reset(seed=0)[0], tmp_path, goal=(0, 3)):
        env.step(action)
    assert env.me == (0, 3)


def test_a_rule_that_strips_cannot_express_is_named(folder):
    edit(
        folder,
        "{step: true, replace: {gate: floor}}",
        "[{}, {chance: 0.5, replace: {gate: floor}}]",
    )
    with pytest.raises(ValueError, match=r"several outcomes\. Walking into plate"):
        load_grid_model(folder).to_pddl(Plate().reset(seed=0)[0])


def test_the_commands_check_and_export(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    load_grid_model("sokoban").save("model")
    assert main(["export", "model", "--seed", "3"]) == 0
    assert "(:requirements :strips :typing)" in (tmp_path / "pddl/domain.pddl").read_text()
    edit(tmp_path / "model", "usual_reward: -0.1", "usual_reward: -0.2")
    assert main(["check", "model", "--steps", "300"]) == 1
    assert "went otherwise" in capsys.readouterr().out
    assert "went otherwise" in str(load_grid_model("model").diagnosis)


def test_actions_take_the_envs_names():
    wrappers = pytest.importorskip("minigrid.wrappers")
    env = wrappers.ImgObsWrapper(gym.make("MiniGrid-Empty-5x5-v0"))
    assert collect(env, 1).metadata["action_names"][:4] == ["left", "right", "forward", "pickup"]
    swapped = gym.wrappers.TransformAction(env, lambda action: 6 - action, None)
    assert not collect(swapped, 1).metadata["action_names"]
