"""Commands that make data and models. Each imports the library only when it runs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tyro.conf import Positional

from ucf_agents.cli.flags import EnvOptions, RunFlags, TrustCode, Wrappers, env_options, run_config
from ucf_agents.cli.tables import print_results, print_summary, print_table
from ucf_agents.core.imports import trust
from ucf_agents.pretraining.presets import transitions_to_collect
from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.toml import parse_pairs, parse_value
from ucf_agents.suite.experiments import EXPERIMENTS
from ucf_envs.checks import unknown


@dataclass(frozen=True, kw_only=True)
class Collect:
    """Save transitions of a random policy as a dataset."""

    out: Path
    """The dataset's folder."""
    env: str = RunConfig.env
    """A Gymnasium id."""
    env_options: EnvOptions = ()
    wrappers: Wrappers = ()
    steps: int | None = None
    """The transitions to take. By default, as many as the fast preset pretrains on."""
    seed: int = 0
    """The seed of the env and of the actions."""
    from_minari: str | None = None
    """Import this local Minari dataset instead of collecting."""
    to_minari: str | None = None
    """Also export under this Minari id, such as maze/random-v0."""
    overwrite: bool = False
    """Replace a dataset that is already there."""

    def run(self) -> None:
        from ucf_agents.core import storage
        from ucf_agents.data.recipe import known_id
        from ucf_agents.runs.playing import collect_for

        storage.require_place(self.out, "dataset")
        if storage.exists(self.out, "dataset") and not self.overwrite:
            raise FileExistsError(
                f"{self.out} already holds a dataset. Pass --overwrite to replace it."
            )
        if self.from_minari or self.to_minari:
            from ucf_agents.integrations.minari import from_minari, require_new_id, to_minari
        if self.to_minari:
            require_new_id(self.to_minari)
        env = known_id(self.env)
        options = env_options(self.env_options)
        steps = transitions_to_collect("fast", env) if self.steps is None else self.steps
        config = RunConfig(
            env=env, env_options=options, wrappers=self.wrappers, seed=self.seed, transitions=steps
        )
        data = (
            from_minari(self.from_minari)
            if self.from_minari
            else collect_for(config, steps, self.seed)
        )
        data.save(self.out)
        print(f"Saved {len(data):,} transitions in {self.out}")
        if self.to_minari:
            to_minari(data, self.to_minari)


@dataclass(frozen=True, kw_only=True)
class _Run(RunFlags):
    out: Path
    """The run's folder."""
    resume: bool = False
    """Continue the run in that folder exactly, with the settings it began with."""
    overwrite: bool = False
    """Replace the run in that folder."""
    trust_code: TrustCode = False

    def execute(self, train_agent: bool) -> None:
        from ucf_agents.runs.folder import RunFolder
        from ucf_agents.runs.job import run
        from ucf_agents.runs.loading import learner_in

        folder = RunFolder(self.out)
        if self.trust_code:
            for source in filter(None, (self.out, self.representation, self.data)):
                trust(source)
        base = folder.config() if self.resume and folder.started else RunConfig()
        config = run_config(self, base.changed({"train_agent": train_agent}))
        results = run(config, self.out, resume=self.resume, overwrite=self.overwrite, progress=True)
        learner = learner_in(folder, "cpu")
        print(*learner.verdicts(folder.config()), sep="\n")
        print_results(results)
        picture = self.out / "figures" / learner.main_figure
        print(f"The run is in {self.out}" + f". {picture} shows what it sees." * picture.exists())


@dataclass(frozen=True, kw_only=True)
class Pretrain(_Run):
    """Collect, learn a representation, and measure it."""

    def run(self) -> None:
        self.execute(train_agent=False)


@dataclass(frozen=True, kw_only=True)
class Train(_Run):
    """Collect, pretrain, learn on the frozen latent, and evaluate."""

    def run(self) -> None:
        self.execute(train_agent=True)


@dataclass(frozen=True, kw_only=True)
class _Many:
    workers: int | None = None
    """How many runs go at once. By default, as many as this machine has cores for."""
    ray: bool = False
    """Run on Ray: the cluster that RAY_ADDRESS names, or else a local one."""

    def execute(
        self, arms: Mapping[str, RunConfig], seeds: tuple[int, ...], out: Path, equal_budgets: bool
    ) -> None:
        from ucf_agents.runs.arms import compare
        from ucf_agents.runs.summary import summarise
        from ucf_agents.runs.sweeping import sweep

        outcomes = sweep(
            arms,
            seeds,
            out,
            workers=self.workers,
            ray=self.ray,
            progress=True,
            equal_budgets=equal_budgets,
        )
        for each in outcomes:
            for checked in ("latent", "model", "planner"):
                if not each.results.get(f"{checked}_ok", True):
                    print(f"The {checked} did not pass its checks: {each.arm}, seed {each.seed}.")
        print_summary(summarise(outcomes))
        if len(arms) > 1 and not all(each.error for each in outcomes):
            print(*compare(out).remarks(), sep="\n")
        print(f"The runs and summary.csv are in {out}")
        failed = [f"{each.arm}, seed {each.seed}: {each.error}" for each in outcomes if each.error]
        for failure in failed:
            print(f"Failed: {failure}")
        if failed:
            raise ValueError(
                f"{len(failed)} of {len(outcomes)} runs failed. A rerun retries only those."
            )


@dataclass(frozen=True, kw_only=True)
class Sweep(_Many, RunFlags):
    """Run seeds × settings and summarise them. A rerun skips what is finished."""

    out: Path
    """The sweep's folder."""
    seeds: tuple[int, ...] = (0, 1, 2)
    """The seeds that each setting is run with."""
    vary: tuple[str, ...] = ()
    """Settings and their values, such as pretrain.contrast=5,13 depth=1,3."""

    def run(self) -> None:
        from ucf_agents.runs.sweeping import grid

        if self.seed is not None or "seed" in parse_pairs(self.vary):
            raise ValueError("A sweep takes its seeds from --seeds.")
        vary = {
            name: [parse_value(each.strip()) for each in re.findall(r"\[.*?\]|[^,]+", values)]
            for name, values in parse_pairs(self.vary).items()
        }
        self.execute(
            grid(run_config(self, RunConfig()), vary), self.seeds, self.out, equal_budgets=True
        )


@dataclass(frozen=True, kw_only=True)
class Reproduce(_Many):
    """Run one of the papers' experiments, as a sweep."""

    name: Positional[str | None] = None
    """The name of the experiment."""
    list: bool = False
    """Show the experiments and their rough cost."""
    preset: str = "fast"
    """fast, paper or short."""
    seeds: tuple[int, ...] = ()
    """The seeds to run. By default, they are the experiment's own."""
    arms: tuple[str, ...] = ()
    """Run only these of the experiment's variants."""
    device: str = "auto"
    """cpu, cuda or mps. 'auto' takes CUDA if there is any."""
    out: Path | None = None
    """The folder for the runs. By default, it is runs/NAME-PRESET."""

    def run(self) -> None:
        if self.list or self.name is None:
            rows = [(name, each.about, *each.costs()) for name, each in EXPERIMENTS.items()]
            print_table(["name", "what it tests", "runs", "fast", "paper"], rows)
            print("Costs are rough totals on one CPU core.")
            return
        if self.name not in EXPERIMENTS:
            raise ValueError(unknown("experiment", self.name, EXPERIMENTS))
        experiment = EXPERIMENTS[self.name]
        base = RunConfig().changed({"preset": self.preset, "device": self.device})
        arms = experiment.configs(base)
        for arm in set(self.arms) - set(arms):
            raise ValueError(unknown("arm", arm, arms))
        out = self.out or Path("runs") / f"{self.name}-{base.preset}"
        chosen = {arm: arms[arm] for arm in self.arms or arms}
        seeds = self.seeds or tuple(range(experiment.seeds))
        self.execute(chosen, seeds, out, equal_budgets=False)  # each has its paper's schedule
