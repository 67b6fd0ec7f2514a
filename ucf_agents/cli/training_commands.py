"""Commands that make data and models. Each imports the library only when it runs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tyro.conf import Positional

from ucf_agents.cli.flags import EnvOptions, RunFlags, TrustCode, Wrappers, env_options, run_config
from ucf_agents.cli.tables import print_measures, print_results, print_table
from ucf_agents.core.profiles import CONTINUOUS
from ucf_agents.storage.trust import trust
from ucf_agents.suite.experiments import EXPERIMENTS
from ucf_agents.workbench.config import RunConfig
from ucf_agents.workbench.toml import parse_pairs, parse_value
from ucf_envs.checks import unknown

if TYPE_CHECKING:
    from ucf_agents.data.transitions import Transitions


@dataclass(frozen=True, kw_only=True)
class Collect:
    """Save transitions as a dataset, of random play or of a model's."""

    out: Path
    """The dataset's folder."""
    env: str | None = None
    """A Gymnasium id. By default it is the random maze, or the env that the policy learned in."""
    env_options: EnvOptions = ()
    wrappers: Wrappers = ()
    policy: str | None = None
    """A run's folder, a saved model or a bundled name, whose planner then plays."""
    trust_code: TrustCode = False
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
        from ucf_agents.storage import trees

        if self.policy and self.from_minari:
            raise ValueError("Pass either --policy or --from-minari, not both.")
        trees.require_place(self.out.expanduser(), "dataset")
        if trees.exists(self.out, "dataset") and not self.overwrite:
            raise FileExistsError(
                f"{self.out} already holds a dataset. Pass --overwrite to replace it."
            )
        if self.from_minari or self.to_minari:
            from ucf_agents.integrations.minari import from_minari, require_new_id, to_minari
        if self.to_minari:
            require_new_id(self.to_minari)
        data = from_minari(self.from_minari) if self.from_minari else self._collected()
        data.save(self.out)
        print(f"Saved {len(data):,} transitions in {self.out}")
        if self.to_minari:
            to_minari(data, self.to_minari)

    def _collected(self) -> "Transitions":
        from ucf_agents.data.env_config import known_id
        from ucf_agents.data.wrappers import check_typed
        from ucf_agents.workbench.loading import load
        from ucf_agents.workbench.playing import collect_for, demonstrations

        options = env_options(self.env_options)
        changes = {"env_options": options, "wrappers": self.wrappers, "transitions": self.steps}
        if not self.policy:
            env = known_id(self.env or RunConfig.env)
            check_typed(self.wrappers)
            config = RunConfig(env=env).changed(changes)
            config = config.in_env(config.env_config.with_frames())
            if is_continuous := config.env_config.is_continuous:
                config = config.in_env(config.env_config.with_history(2))
            config = config.filled(CONTINUOUS if is_continuous else env, {})
            return collect_for(config, config.transitions, self.seed)
        learner = load(self.policy, self.env, changes, self.trust_code)
        if not hasattr(learner.subject(), "act"):
            raise ValueError(f"{self.policy} has a latent but no agent, so it cannot play.")
        data = demonstrations(learner, self.seed)
        print(data.metadata["verdict"])
        scores = {name: value for name, value in data.metadata.items() if isinstance(value, float)}
        if scores:
            print_results(scores)
        else:
            print("No episode ended, so there is no score. Take more --steps.")
        return data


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
        from ucf_agents.workbench.folder import RunFolder
        from ucf_agents.workbench.loading import learner_in
        from ucf_agents.workbench.running import run

        folder = RunFolder(self.out)
        if self.trust_code:
            for source in filter(None, (self.out, self.representation, self.data)):
                trust(source)
        base = folder.config() if self.resume and folder.started else RunConfig()
        config = run_config(self, base.changed({"train_agent": train_agent}))
        results = run(config, self.out, resume=self.resume, overwrite=self.overwrite, progress=True)
        learner = learner_in(folder, folder.config().changed({"device": "cpu"}))
        print(*learner.verdicts(), sep="\n")
        print_results(results)
        picture = self.out / "figures" / next(iter(learner.figures(folder)))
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
        from ucf_agents.sweeps.comparing import compare
        from ucf_agents.sweeps.sweeping import sweep
        from ucf_agents.sweeps.table import Table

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
            for checked in each.failed_checks:
                print(f"The {checked} did not pass its checks: {each.arm}, seed {each.seed}.")
        table = Table(outcomes)
        for arm in table.arms:
            print_measures(table.samples(arm), arm)
        if len(arms) > 1 and not all(each.error for each in outcomes):
            print(*compare(out).on_differences(), sep="\n")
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
        from ucf_agents.sweeps.sweeping import grid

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
        self.execute(chosen, seeds, out, experiment.equal_budgets)
