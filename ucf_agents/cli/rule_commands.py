"""Commands for learned rules. Each imports the library only when it runs."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tyro.conf import Positional

from ucf_agents.cli.flags import EnvOptions, TrustCode, Wrappers, env_options
from ucf_agents.storage.files import require_ours, write_atomically

if TYPE_CHECKING:
    from ucf_agents.data.env_config import EnvConfig

_MARK = "; Written by ucf-gym"


@dataclass(frozen=True, kw_only=True)
class _OfRules:
    source: Positional[str]
    """A model's folder, or a bundled name such as sokoban."""
    env: str | None = None
    """A Gymnasium id. By default, it is the env that the model was trained in."""
    env_options: EnvOptions = ()
    wrappers: Wrappers = ()
    seed: int = 0
    """The seed of the env."""
    trust_code: TrustCode = False

    def env_config(self) -> "EnvConfig":
        from ucf_agents.workbench.loading import load

        changes = {"env_options": env_options(self.env_options), "wrappers": self.wrappers}
        return load(self.source, self.env, changes, self.trust_code).config.test_env_config


@dataclass(frozen=True, kw_only=True)
class Check(_OfRules):
    """Check learned rules again, as after an edit, and store the new verdict."""

    data: Path | None = None
    """A dataset to check a grid model against, in place of an env."""
    steps: int = 3000
    """The most steps that it takes in the env."""

    def run(self) -> None:
        import warnings

        from ucf_agents.data.transitions import load_transitions
        from ucf_agents.grid.checks import GridWarning
        from ucf_agents.grid.model import load_grid_model
        from ucf_agents.grid.recheck import check_grid_model
        from ucf_agents.objects.checks import ObjectWarning
        from ucf_agents.objects.explore import check_object_model
        from ucf_agents.objects.model import load_object_model
        from ucf_agents.storage import trees

        folder = trees.locate(self.source, self.trust_code)
        by_kind: dict[str, Any] = {
            "grid-model": (load_grid_model, check_grid_model),
            "object-model": (load_object_model, check_object_model),
        }
        kind = trees.newest(folder, list(by_kind))
        if kind == "object-model" and self.data:
            raise ValueError("An object model is checked by playing. Leave out --data.")
        load, check = by_kind[kind]
        model = load(folder)
        with warnings.catch_warnings():
            for printed_below in (GridWarning, ObjectWarning):
                warnings.simplefilter("ignore", printed_below)
            if self.data:
                model = check_grid_model(model, load_transitions(self.data))
            else:
                with self.env_config().make() as env:
                    model = check(model, env, self.steps, self.seed)
        print(model.diagnosis)
        if folder.parent != trees.BUNDLED:
            trees.update(folder, kind, *model.stored_parts())
        if not model.diagnosis.ok:
            raise SystemExit(1)


@dataclass(frozen=True, kw_only=True)
class Export(_OfRules):
    """Write a grid model's rules and an episode's first frame as PDDL, or read a plan back."""

    out: Path = Path("pddl")
    """The folder for domain.pddl and problem.pddl."""
    plan: Path | None = None
    """A planner's solution. With it, the env's actions are printed, and nothing is written."""

    def run(self) -> None:
        from ucf_agents.grid.model import load_grid_model
        from ucf_envs.checks import read_text

        model = load_grid_model(self.source)
        if self.plan:
            print(*model.actions_from_pddl(read_text(self.plan, 2**22)))
            return
        with self.env_config().make() as env:
            texts = model.to_pddl(env.reset(seed=self.seed)[0])
        paths = [self.out.expanduser() / f"{name}.pddl" for name in ("domain", "problem")]
        for path in paths:
            require_ours(path, _MARK.encode())
        for path, text in zip(paths, texts, strict=True):
            write_atomically(path, f"{_MARK}\n{text}")
        print(f"Saved {paths[0]} and {paths[1]}")
