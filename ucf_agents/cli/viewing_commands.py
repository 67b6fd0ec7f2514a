"""Commands that show worlds and models. Each imports the library only when it runs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tyro.conf import Positional

from ucf_agents.cli.flags import EnvOptions, TrustCode, Wrappers, env_options
from ucf_agents.cli.tables import print_results
from ucf_agents.grid.config import GridConfig
from ucf_agents.storage.trust import without_module
from ucf_agents.workbench.config import RunConfig

if TYPE_CHECKING:
    from ucf_agents.workbench.learner import Learner


_STEPS_TO_IMAGINE_FROM = 10_000


@dataclass(frozen=True, kw_only=True)
class Play:
    """Play a world by hand, with the arrow keys or WASD."""

    env: Positional[str] = RunConfig.env
    """A world's id, or with --imagined a run's folder, a saved model or a bundled name."""
    imagined: bool = False
    """Play in what an agent or a grid model imagines, from the first frames of real episodes."""
    trust_code: TrustCode = False
    env_options: EnvOptions = ()
    seed: int | None = None
    """The seed of the first episode."""

    def run(self) -> None:
        from ucf_envs.play import play

        if self.imagined:
            play(self._imagined_env(), self.seed)
        else:
            without_module(self.env)
            play(self.env, self.seed, **env_options(self.env_options))

    def _imagined_env(self) -> Any:
        from ucf_agents.planning.imagined_env import imagined_env
        from ucf_agents.workbench.loading import load
        from ucf_agents.workbench.playing import collect_for

        changes = {"env_options": env_options(self.env_options), "device": "cpu"}
        learner = load(self.env, None, changes, self.trust_code)
        subject: Any = learner.subject()
        model = getattr(subject, "agent", None) or subject.model
        if not hasattr(subject, "plan"):
            raise ValueError(f"{self.env} is no agent or grid model, so it has no imagined env.")
        data = collect_for(learner.config, _STEPS_TO_IMAGINE_FROM, seed=0)
        return imagined_env(model, data, render_mode="rgb_array")


@dataclass(frozen=True, kw_only=True)
class _OfModel:
    source: Positional[str]
    """A run's folder, a saved model, or a bundled name such as random-maze."""
    env: str | None = None
    """A Gymnasium id. By default, it is the env that the model was trained in."""
    env_options: EnvOptions = ()
    wrappers: Wrappers = ()
    depth: int | None = None
    """How many steps the planner looks ahead. By default 32 in mazes, and mostly 3 elsewhere."""
    device: str = "auto"
    """cpu, cuda or mps. 'auto' takes CUDA if there is any."""
    trust_code: TrustCode = False

    def load(self, **changes: Any) -> "Learner":
        from ucf_agents.workbench.loading import load

        changes |= {"env_options": env_options(self.env_options), "wrappers": self.wrappers}
        changes |= {"depth": self.depth, "device": self.device}
        return load(self.source, self.env, changes, self.trust_code)


@dataclass(frozen=True, kw_only=True)
class Evaluate(_OfModel):
    """Measure a latent, and score an agent on unseen episodes."""

    episodes: int | None = None
    """The episodes that each policy is scored on. By default 1,000, or the method's own number."""
    success_return: float | None = None
    """The return at which an episode counts as a success. By default it must end with a reward."""
    extra_measures: tuple[Literal["forests", "depths"], ...] = ()
    """Add slow measures: the random-forest test, or planning at several depths."""
    json: bool = False
    """Print one JSON object and nothing else."""

    def run(self) -> None:
        learner = self.load(episodes=self.episodes, extra_measures=self.extra_measures)
        if self.success_return is not None:
            learner.config = learner.config.changed({"success_return": self.success_return})
        learner.progress = not self.json
        results = learner.scores()
        if self.json:
            print(json.dumps(results))
        else:
            print(*learner.verdicts(), sep="\n")
            print_results(results)


@dataclass(frozen=True, kw_only=True)
class Watch(_OfModel):
    """Show an env beside what a model makes of it. Take the keys, or click to change a maze."""

    seed: int | None = None
    """The seed of the first episode."""
    gif: Path | None = None
    """Record to this file instead of opening a window."""
    frames: int = 40
    """The number of frames to record."""

    def run(self) -> None:
        from ucf_agents.inspection.watch import record_gif, watch

        learner = self.load()
        subject = learner.subject()
        env = learner.config.test_env_config.make()
        if self.gif:
            record_gif(subject, env, self.gif, self.frames, self.seed or 0)
            print(f"Saved {self.gif}")
        else:
            watch(subject, env, self.seed)


@dataclass(frozen=True, kw_only=True)
class Solve:
    """Solve the levels of a Sokoban file from their pixels, and print the moves."""

    file: Positional[Path]
    """A file of levels, such as an .xsb, .sok or .slc file."""
    levels: tuple[int, ...] = ()
    """The levels to solve, counted from 1. By default it solves all."""
    model: str = "sokoban"
    """A grid model's folder, or a bundled name."""
    search_limit: int = GridConfig.search_limit
    """The most positions that it looks at in one level before it gives up."""

    def run(self) -> None:
        from ucf_agents.grid.model import load_grid_model
        from ucf_agents.grid.planner import GridPlanner
        from ucf_agents.suite.sokoban import solve_levels

        planner = GridPlanner(load_grid_model(self.model), search_limit=self.search_limit)
        verdicts = []
        for number, moves, verdict in solve_levels(planner, self.file, self.levels):
            how = f" in {len(moves)} steps: {moves}" if verdict == "solved" else ""
            print(f"Level {number}: {verdict}{how}", flush=True)
            verdicts.append(verdict)
        advice = " A higher --search-limit may solve more." * ("gave up" in verdicts)
        print(f"Solved {verdicts.count('solved')} of {len(verdicts)}.{advice}")


@dataclass(frozen=True, kw_only=True)
class Compare:
    """Print one table of a sweep's arms, and save it as Markdown, LaTeX and CSV with a figure."""

    sweeps: Positional[tuple[Path, ...]]
    """The folders of sweeps or of runs."""
    measures: tuple[str, ...] = ()
    """The columns. By default they are the main measures that the runs have."""
    out: Path | None = None
    """The folder for the files. By default it is the first that is given."""

    def run(self) -> None:
        from ucf_agents.sweeps.comparing import compare

        if not self.sweeps:
            raise ValueError("Give the folder of a sweep.")
        comparison = compare(self.sweeps, self.measures)
        out = self.out or self.sweeps[0]
        comparison.save(out)
        print(comparison)
        print(f"Saved comparison.md, .tex, .csv, .png, .pdf and .svg in {out}")


@dataclass(frozen=True, kw_only=True)
class Report:
    """Write one offline HTML page: measures, curves and a latent explorer."""

    runs: Positional[tuple[Path, ...]]
    """The folders of runs or of sweeps."""
    out: Path = Path("report.html")
    """The file to write."""
    trust_code: TrustCode = False

    def run(self) -> None:
        from ucf_agents.sweeps.report import write_report

        write_report(self.runs, self.out, trust_code=self.trust_code)
        print(f"Saved {self.out}")
