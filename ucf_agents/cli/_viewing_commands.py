"""Commands that show worlds and models. Each imports the library only when it runs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from tyro.conf import Positional

from ucf_agents.cli._flags import EnvOptions, env_options
from ucf_agents.cli._tables import print_results
from ucf_agents.config._presets import MAZE

if TYPE_CHECKING:
    from ucf_agents.runs._loading import Loaded


@dataclass(frozen=True, kw_only=True)
class Play:
    """Play a world by hand, with the arrow keys or WASD."""

    env: Positional[str] = MAZE
    """A world's id."""
    env_options: EnvOptions = ()
    seed: int | None = None

    def run(self) -> None:
        from ucf_envs.play import play

        play(self.env, self.seed, **env_options(self.env_options))


@dataclass(frozen=True, kw_only=True)
class _OfModel:
    source: Positional[str]
    """A run's folder, a saved agent or representation, or a bundled name such as random-maze."""
    env: str | None = None
    """By default, the env it was trained in."""
    env_options: EnvOptions = ()
    depth: int = 3
    """Planning depth."""
    device: str = "auto"

    def load(self) -> "Loaded":
        from ucf_agents.runs._loading import load

        changes = {"env_options": env_options(self.env_options), "depth": self.depth}
        return load(self.source, self.env, changes, self.device)


@dataclass(frozen=True, kw_only=True)
class Evaluate(_OfModel):
    """Measure a latent, and score an agent on unseen episodes."""

    episodes: int = 1000
    extra_measures: tuple[Literal["forests", "depths"], ...] = ()
    """Slow measures: the random-forest test, or planning at several depths."""
    json: bool = False
    """Print one JSON object and nothing else."""

    def run(self) -> None:
        from ucf_agents.runs._scoring import final_scores

        representation, agent, config = self.load()
        config = config.changed({"episodes": self.episodes, "extra_measures": self.extra_measures})
        results = final_scores(representation, agent, config)
        if not results:
            raise ValueError(
                "There is nothing to score: no agent, and no true factors for this env."
            )
        if self.json:
            print(json.dumps(results))
        else:
            print_results(results)


@dataclass(frozen=True, kw_only=True)
class Watch(_OfModel):
    """Show a world beside its live latent. Take the keys, or click to change a maze."""

    seed: int | None = None
    gif: Path | None = None
    """Record to this file instead of opening a window."""
    frames: int = 40
    """Length of the recording."""

    def run(self) -> None:
        import gymnasium as gym

        from ucf_agents import LatentPlanner
        from ucf_agents.analysis._watch import record_gif, watch
        from ucf_agents.control._evaluation import held_out

        representation, agent, config = self.load()
        depth = 0 if agent and agent.config.end_to_end else self.depth
        subject = LatentPlanner(agent, depth) if agent else representation
        env = gym.make(config.env, **held_out(config.env, config.evaluation_options))
        if self.gif:
            record_gif(subject, env, self.gif, self.frames, self.seed or 0)
            print(f"Saved {self.gif}")
        else:
            watch(subject, env, self.seed)


@dataclass(frozen=True, kw_only=True)
class Report:
    """Write one offline HTML page: measures, curves and a latent explorer."""

    runs: Positional[tuple[Path, ...]]
    """Folders of runs or sweeps."""
    out: Path = Path("report.html")

    def run(self) -> None:
        from ucf_agents.runs._report import write_report

        write_report(self.runs, self.out)
        print(f"Saved {self.out}")
