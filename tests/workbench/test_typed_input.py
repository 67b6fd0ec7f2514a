"""Flags, paths and settings as people type them."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from ucf_agents import MethodConfig, setting
from ucf_agents.runs import RunConfig, sweep, write_report


@pytest.mark.parametrize(
    "flags",
    [
        "--env-options size=10 --env-options distractors=2",
        "--env_options size=10 --env-options=distractors=2",
        "--env-options size=10 size=6",
        "--seed 1 --seed 2",
    ],
)
def test_what_is_given_twice_is_refused(flags, ucf):
    status, _, errors = ucf("collect", "--out", "data", *flags.split())
    assert (status, "given twice" in errors) == (1, True)


def test_a_tilde_is_the_home_folder_everywhere(ucf, tmp_path, monkeypatch, bare_figures):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    quick = {"updates": 0, "dynamics_updates": 1}
    config = RunConfig(
        env="UCF/QuadrupleMaze-v0", train_agent=False, transitions=99, pretrain=quick
    )
    sweep({"a": config}, [0], "~/runs", workers=1)
    write_report(["~/runs"], "~/page.html")
    assert ucf("watch", "catcher", "--gif", "~/a.gif", "--frames", 1)[0] == 0
    assert {each.name for each in Path("home").iterdir()} >= {"runs", "page.html", "a.gif"}
    assert not Path("~").exists()


def test_a_setting_may_be_a_list():
    @dataclass(frozen=True, kw_only=True)
    class Mine(MethodConfig):
        layers: list[int] = setting([1, 2], "Its layers.", 1, 9)  # noqa: RUF009

    assert (Mine().layers, Mine(layers=(3,)).layers) == ([1, 2], [3])
    with pytest.raises(ValueError, match="from 1 to 9"):
        Mine(layers=[10])
