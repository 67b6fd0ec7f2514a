"""From the table of some runs to their comparison: its columns, its rows and their controls."""

from collections.abc import Sequence
from pathlib import Path

from ucf_agents.inspection.glossary import UNTRAINED
from ucf_agents.storage.files import PathLike
from ucf_agents.sweeps.arms import Arms, find_arms
from ucf_agents.sweeps.comparison import Comparison, Row
from ucf_agents.sweeps.fairness import differences, priors_of
from ucf_agents.sweeps.table import Table
from ucf_envs.checks import unknown

_MAIN_MEASURES = (
    "position_r2",
    "controllable_share",
    "uncontrollable_share",
    "wall_accuracy",
    "background_from_zc",
    "step_accuracy",
    "dci_disentanglement",
    "success",
    "planner_success",
)
_IN_THEIR_ABSENCE = {
    "position_r2": "zc_on_track",
    "success": "return",
    "planner_success": "planner_return",
}


def compare(sweep: PathLike | Sequence[PathLike], measures: Sequence[str] = ()) -> Comparison:
    """Set the arms of a sweep side by side, with the controls, and say what else differs.

    Args:
        sweep: A sweep's folder, or several folders of sweeps or of single runs.
        measures: The columns. By default they are the main measures that the runs have.
    """
    paths = [sweep] if isinstance(sweep, str | Path) else list(sweep)  # type: ignore[arg-type]
    arms = find_arms(paths)
    table = Table.of_folders(arms)
    if all(each.error for each in table.outcomes):
        raise ValueError("No run has finished yet. Run the sweep again to finish them.")
    return comparison_of(table, arms, [measures] if isinstance(measures, str) else measures)


def comparison_of(table: Table, arms: Arms, measures: Sequence[str] = ()) -> Comparison:
    known = list(dict.fromkeys(name for each in table.outcomes for name in each.results))
    for measure in measures:
        if measure not in known:
            raise ValueError(unknown("measure", measure, known))
    columns = tuple(measures or (name for name in _main_measures(table) if name in known))

    rows = []
    controls: list[tuple[list[str], Row]] = []
    for arm, outcomes in table.arms.items():
        samples = table.samples(arm)
        finished = sum(not each.error for each in outcomes)
        values = {name: samples.get(name, []) for name in columns}
        failed = tuple(
            f"seed {each.seed} ({' and '.join(each.failed_checks)})"
            for each in outcomes
            if each.failed_checks
        )
        rows.append(
            Row(
                arm,
                finished,
                len(outcomes) - finished,
                values,
                failed_checks=failed,
                priors=priors_of(arms[arm][0]),
            )
        )
        values = {name: samples.get(_control(name), []) for name in columns}
        control = Row("", finished, 0, values, is_control=True)
        same = [sharers for sharers, other in controls if other == control]
        if same:
            same[0].append(arm)
        elif any(values.values()):
            controls.append(([arm], control))
    for sharers, control in controls:
        whose = "" if len(sharers) == len(arms) else f" ({'; '.join(sharers)})"
        rows.append(control._replace(name=f"untrained{whose}"))

    configs = {arm: runs[0].config() for arm, runs in arms.items()}
    samples_by_arm = {arm: table.samples(arm) for arm in arms}
    compares_methods = len({config.method for config in configs.values()}) > 1
    return Comparison(columns, tuple(rows), differences(configs, samples_by_arm), compares_methods)


def _main_measures(table: Table) -> list[str]:
    """A measure that some runs lack gives way to its stand-in, which they have."""
    chosen = []
    for name in _MAIN_MEASURES:
        stand_in = _IN_THEIR_ABSENCE.get(name, name)
        is_lacking = any(stand_in in o.results and name not in o.results for o in table.outcomes)
        chosen.append(stand_in if is_lacking else name)
    return chosen


def _control(measure: str) -> str:
    """That of a latent is its encoder before training, and that of a policy is random play."""
    of_play = measure.rpartition("_")[2]
    return f"random_{of_play}" if of_play in ("success", "return") else UNTRAINED + measure
