"""Fair sweeps over methods, and their table."""

import csv
import dataclasses
import io
import json
import re
import shutil

import gymnasium as gym
import pytest
from pylatexenc.latexwalker import LatexCommentNode, LatexGroupNode, LatexWalker
from torch import nn

from ucf_agents import (
    LatentWarning,
    Method,
    MethodConfig,
    analysis,
    collect,
    load_representation,
    pretrain,
    register_method,
)
from ucf_agents.runs import RunConfig, sweep

ODD_NAME = "=a|b_ & 100% <i>$x$</i> \\end [é] 迷"


class Still(Method):
    def losses(self, batch, update):
        return {"still": self.encoder(batch.images(batch.now))[0].square().mean()}


@dataclasses.dataclass(frozen=True, kw_only=True)
class WholeConfig(MethodConfig):
    has_zu = True


class Whole(Still):
    config_class = WholeConfig


class OwnEncoder(Whole):
    def make_encoder(self):
        encoder = super().make_encoder()
        encoder.spare = nn.Linear(3, 1)
        return encoder


for name, method in (("still", Still), ("whole", Whole), ("own-encoder", OwnEncoder)):
    register_method(name, method)


def shapes(representation):
    return {name: each.shape for name, each in representation.encoder.state_dict().items()}


@pytest.mark.parametrize("env", ["UCF/RandomMaze-v0", "UCF/Catcher-v0", "unknown"])
def test_a_users_method_gets_the_encoder_that_ucf_gets(env):
    data = collect(gym.make_vec(env.replace("unknown", "UCF/Catcher-v0"), 2), 40)
    data = dataclasses.replace(data, env_config=None) if env == "unknown" else data
    ours = pretrain(data, "ucf", steps=0, config={"controllable_size": 2})
    assert shapes(pretrain(data, "whole", steps=0)) == shapes(ours)
    without_zu = {name: each for name, each in shapes(ours).items() if "uncontrollable" not in name}
    assert shapes(pretrain(data, "still", steps=0)) == without_zu
    other = pretrain(data, "still", steps=0, config={"controllable_head": "linear"})
    assert shapes(other) != without_zu


def test_a_stored_method_keeps_the_encoder_that_it_had(tmp_path):
    plain = pretrain(
        collect(gym.make("UCF/RandomMaze-v0"), 40), "still", steps=0, config=MethodConfig()
    )
    plain.save(tmp_path)
    stored = json.loads((tmp_path / "representation.json").read_text())
    for setting in ("stem", "tile_size", "controllable_head", "uncontrollable_head"):
        del stored["content"]["config"][setting]  # as the releases so far have written it
    (tmp_path / "representation.json").write_text(json.dumps(stored))
    assert shapes(load_representation(tmp_path)) == shapes(plain)


def test_a_latent_with_no_zu_is_not_scored_on_the_layout():
    env = gym.make("UCF/QuadrupleMaze-v0")
    ours = pretrain(collect(env, 40), "still", steps=0)
    states = env.unwrapped.all_states()
    places = {
        f.tobytes(): s["agent"] for f, s in zip(env.unwrapped.draw(states), states, strict=True)
    }

    def aligned(frames):
        return ours.model.dynamics.scaler.centre.new_tensor(
            [places[f.tobytes()].tolist() for f in frames]
        )

    ours.model.encode = aligned
    assert analysis.measure(ours)["dci_disentanglement"] > 0.99


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    base = RunConfig(
        env="UCF/QuadrupleMaze-v0", train_agent=False, transitions=200, pretrain={"updates": 2}
    ).changed({"pretrain.dynamics_updates": 2})
    arms = {ODD_NAME: "ucf", "whole": "whole", "still": "still", "own": "own-encoder"}
    folder = tmp_path_factory.mktemp("sweep")
    sweep(
        {arm: base.changed({"method": each}) for arm, each in arms.items()},
        [0, 1],
        folder,
        workers=1,
    )
    return folder


def of_arms(folder, *names):
    first = next(path for path in folder.iterdir() if path.name.startswith("=a"))
    return analysis.compare([first, *(folder / name for name in names)])


def test_what_differs_besides_the_method_is_said(folder):
    assert of_arms(folder, "whole").differences == {}
    assert "nothing but their method" in str(of_arms(folder, "whole"))
    assert list(of_arms(folder, "own").differences) == ["the encoder's weights"]
    assert of_arms(folder, "still").differences["pretrain.uncontrollable_head"]["still"] == "none"
    assert "Besides their method" in of_arms(folder, "still").to_latex()


def test_methods_get_the_largest_budget_unless_the_user_sets_it(tmp_path, monkeypatch):
    started = []
    monkeypatch.setattr(
        "ucf_agents.sweeps.sweeping.locally",
        lambda tasks, workers: (
            started.append(config.pretrain) or ("skipped", ()) for config, _ in tasks
        ),
    )
    base = RunConfig(train_agent=False, pretrain={"batch_size": 8})
    arms = {each: base.changed({"method": each}) for each in ("ucf", "autoencoder")}
    sweep(arms, [0], tmp_path / "equal")
    sweep(arms, [0], tmp_path / "own", equal_budgets=False)
    budgets = [[each.get(k) for k in ("updates", "batch_size", "restarts")] for each in started]
    assert budgets == [[3000, 8, 0]] * 2 + [[None, 8, None]] * 2
    ours, rival = (
        pretrain(collect(gym.make(base.env), 9), m, steps=0, config=c)
        for m, c in zip(arms, started, strict=False)
    )
    assert shapes(ours) == shapes(rival)


def test_the_table_has_means_intervals_seeds_and_the_control(folder):
    lines = (folder / "runs.jsonl").read_text().splitlines()
    first, second = (json.loads(line)["results"]["position_r2"] for line in lines[:2])
    table = analysis.compare(folder, ["position_r2"])
    rows = list(csv.DictReader(io.StringIO(table.to_csv())))
    assert [row["arm"] for row in rows[:4]] == [f"'{ODD_NAME}", "whole", "still", "own"]
    assert rows[4]["arm"].startswith("untrained")
    half_width = 12.706 * abs(first - second) / 2
    mean = (first + second) / 2
    ends = [float(rows[0][f"position_r2_{end}"]) for end in ("low", "high")]
    assert ends == pytest.approx([mean - half_width, 1], rel=1e-3)  # an R² ends at 1
    assert table.cells()[1][1:3] == ["tile grid, agent's track", "2, 2 failed checks"]
    assert table.cells()[2][1] == "tile grid"
    shown = [float(each) for each in re.findall(r"-?[\d.]+", table.cells()[1][3])]
    assert shown == pytest.approx([mean, *ends], abs=1e-3)
    assert "In whole, these runs did not pass their checks: seed 0 (latent), seed 1" in str(table)
    assert r"| =a\|b\_ \& 100% \<i\>\$x\$\</i\> \\end \[é\] 迷 " in table.to_markdown()
    assert len(table.plot().axes) == 1
    with pytest.raises(ValueError, match="position_r2"):
        analysis.compare(folder, ["positon_r2"])


def test_the_latex_parses_into_the_cells_of_the_table(folder):
    table = analysis.compare(folder)
    nodes, *_ = LatexWalker(table.to_latex(), tolerant_parsing=False).get_latex_nodes()
    [group] = [each for each in nodes if each.isNodeType(LatexGroupNode)]
    [tabular] = [each for each in group.nodelist if getattr(each, "envname", "") == "tabular"]
    breaks = [n for n in tabular.nodelist if getattr(n, "macroname", "") == "\\"]
    separators = [n for n in tabular.nodelist if getattr(n, "specials_chars", "") == "&"]
    rows = table.cells()
    assert (len(breaks), len(separators)) == (len(rows), len(rows) * (len(rows[0]) - 1))
    assert not [n for n in tabular.nodelist if n.isNodeType(LatexCommentNode)]


@pytest.mark.filterwarnings("ignore:Glyph")
def test_the_command_saves_its_files_and_the_report_opens_with_the_table(ucf, folder, tmp_path):
    status, output, _ = ucf("compare", folder, "--out", "table")
    assert (status, output.startswith("| arm ")) == (0, True)
    assert len(list((tmp_path / "table").iterdir())) == 6
    (tmp_path / "table/comparison.md").write_text("My own notes")
    assert ucf("compare", folder, "--out", "table")[0] == 1
    assert ucf("report", folder / "whole", folder / "still", "--out", "page.html")[0] == 0
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.index('id="comparison"') < page.index("<img") < page.index("<h2>")


def table_of(folder, source, results):
    """The comparison of runs with these results, for each arm and seed."""
    for arm, runs in results.items():
        for seed, each in enumerate(runs):
            (run := folder / arm / f"seed-{seed}").mkdir(parents=True)
            manifest = json.loads((source / "whole/seed-0/run.json").read_text())
            manifest["config"]["success_return"] = -0.1 * len(arm)
            (run / "run.json").write_text(json.dumps(manifest))
            (run / "results.json").write_text(json.dumps(each))
    return analysis.compare(folder)


@pytest.mark.parametrize(
    ("first", "second", "cells"),
    [
        ([200.1, 200.2, 200.15], [200.4, 200.45, 200.35], ["200.2 ± 0.1", "200.4 ± 0.1"]),
        ([200.1], [200.4], ["200.1", "200.4"]),
        ([0.5, 0.5], [0.50004, 0.50004], ["0.50000 ± 0.00000", "0.50004 ± 0.00000"]),
        ([1000, 1200], [3000], ["1,100 ± 1,271", "3,000"]),
    ],
)
def test_arms_that_differ_read_differently(first, second, cells, folder, tmp_path):
    results = {
        "a": [{"return": each} for each in first],
        "b": [{"return": each} for each in second],
    }
    assert [line[3] for line in table_of(tmp_path, folder, results).cells()[1:]] == cells


def test_an_arm_that_never_scores_does_not_hide_the_return_of_one_that_does(folder, tmp_path):
    results = {"--depth 0": [{"success": 0, "return": 0}], "b": [{"return": 4}]}
    table = table_of(tmp_path, folder, results)
    assert table.cells() == [
        ["arm", "priors", "seeds", "return"],
        ["--depth 0", "", "1", "0.000"],
        ["b", "", "1", "4.000"],
    ]
    assert "-{}-depth 0" in table.to_latex()
    assert list(csv.DictReader(io.StringIO(table.to_csv())))[1]["success_return"] == "-0.1"


def test_a_warning_in_a_sweep_names_its_run(tmp_path):
    config = RunConfig(train_agent=False, transitions=50, pretrain={"updates": 1, "restarts": 0})
    with pytest.warns(LatentWarning, match="^brief, seed 3: 50 steps are too few"):
        sweep({"brief": config.changed({"pretrain.dynamics_updates": 1})}, [3], tmp_path)


def test_a_report_needs_no_method_that_only_another_program_knew(ucf, folder, tmp_path):
    shutil.copytree(folder / "still/seed-0", tmp_path / "run")
    for path in (tmp_path / "run").glob("r*n.json"):
        path.write_text(path.read_text().replace('"method": "still"', '"method": "long-gone"'))
    status, _, errors = ucf("report", "run")
    assert (status, "Unknown method 'long-gone'" in errors) == (0, True)
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "did not pass its checks" in page
    assert "What each model sees" in page
