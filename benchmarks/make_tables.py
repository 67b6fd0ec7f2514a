"""Fill the tables of docs/results from benchmarks/results. `--check` only compares."""

import json
import re
import sys
from pathlib import Path

import numpy as np
from recording import RESULTS, recorded
from scipy.stats import trim_mean

from ucf_agents.runs import Statistics
from ucf_agents.workbench.latent_scores import DEPTHS

PAGES = sorted((Path(__file__).parent.parent / "docs" / "results").glob("*.md"))
PUBLISHED = RESULTS / "atari-published.json"
TUNED_ON = (
    "Pong",
    "Boxing",
    "Breakout",
    "Freeway",
    "Seaquest",
    "MsPacman",
    "Alien",
    "BankHeist",
    "ChopperCommand",
    "Frostbite",
    "Kangaroo",
    "Qbert",
    "UpNDown",
)
ALSO_TUNED_ON = ("Asterix", "Assault", "RoadRunner")
# The mean and the standard deviation of AXIOM (Heins et al. 2025), first in our tuning games.
AXIOM = {
    "Bounce": (27, 13),
    "Explode": (180, 30),
    "Hunt": (206, 20),
    "Impact": (189, 45),
    "Jump": (-55, 9),
    "Aviate": (-90, 19),
    "Cross": (-68, 36),
    "Drive": (-49, 4),
    "Fruits": (182, 21),
    "Gold": (190, 18),
}
# <!-- FUNCTION ARGUMENT... --> is followed by the table that the function makes.
MARKED = re.compile(r"(<!-- ([a-z_0-9]+) ?(.*?) -->\n)(?:\|.*\n)*")


def runs_by_arm(name):
    arms = {}
    for run in recorded(name):
        arms.setdefault(run["arm"], []).append(run)
    if not arms:
        sys.exit(f"There are no results for {name}. Run its command first.")
    return arms


def number(value):
    if value and not 1e-3 <= abs(value) < 1e7:
        return f"{value:.1e}"
    return f"{value:,.0f}" if abs(value) >= 10 or isinstance(value, int) else f"{value:.3f}"


def with_interval(values, measure=""):
    if not values:
        return "–"
    found = Statistics.of(values, measure)
    mean, low, high = map(number, (found.mean, found.mean_low, found.mean_high))
    return mean if len(values) == 1 or low == high else f"{mean} [{low}, {high}]"


def values_of(runs, measure):
    return [run["results"][measure] for run in runs if measure in run["results"]]


def listed(values, measure=""):
    return ", ".join(map(number, values)) or "–"


def span(values, measure=""):
    ends = map(number, (min(values), max(values)) if values else ())
    return " to ".join(dict.fromkeys(ends)) or "–"


def by_arm(summary, name, measures):
    yield ["arm", "seeds", *measures]
    for arm, runs in runs_by_arm(name).items():
        failed = sum(bool(run.get("error")) for run in runs)
        cells = [summary(values_of(runs, each), each) + untrained(runs, each) for each in measures]
        yield [arm, f"{len(runs)} ({failed} failed)" if failed else len(runs), *cells]


def untrained(runs, measure):
    trained = [run for run in runs if run.get("arm") != "untrained"]
    values = values_of(trained, f"untrained_{measure}")
    return f" *({number(np.mean(values))})*" if values else ""


def means(name, *measures):
    return by_arm(with_interval, name, measures)


def each_seed(name, *measures):
    return by_arm(listed, name, measures)


def ranges(name, *measures):
    return by_arm(span, name, measures)


def verdicts(*names):
    yield ["world", "seeds", "passed the diagnosis", "restarts in all", "seconds a seed"]
    for name in names:
        for arm, runs in runs_by_arm(name).items():
            counts = (int(sum(values_of(runs, each))) for each in ("latent_ok", "restarts"))
            yield [arm, len(runs), *counts, number(np.mean(values_of(runs, "seconds")))]


def verdicts_by_r2(*names):
    results = [run["results"] for name in names for run in recorded(name)]
    yield ["true position R²", "latents", "objected to", "called not found"]
    for band, low, high in (
        ("below 0.7", -1, 0.7),
        ("0.7 to 0.95", 0.7, 0.95),
        ("above 0.95", 0.95, 2),
    ):
        within = [each for each in results if low <= each["position_r2"] < high]
        failed = (sum(not each[name] for each in within) for name in ("latent_ok", "found_agent"))
        yield [band, len(within), *failed]


def depths():
    runs = runs_by_arm("random-maze")["default"]
    yield ["depth", "success", "return", "ms a decision"]
    for depth in DEPTHS:
        scores = (values_of(runs, f"depth_{depth}_{each}") for each in ("success", "return"))
        milliseconds = np.mean(values_of(runs, f"depth_{depth}_milliseconds"))
        yield [depth, *map(with_interval, scores, ("success", "return")), f"{milliseconds:.1f}"]


def bundled_models():
    shown = {
        "random-maze": "success planner_success planner_return optimal_return",
        "catcher": "success planner_success controllable_share uncontrollable_share",
        "pong": "return random_return",
        "quadruple-maze": "controllable_share uncontrollable_share",
        "cyclic-gridworld": "rotation_error determinant_drift rollout_accuracy",
        "large-maze": "planner_success random_success planner_return optimal_return",
        "crafter": "planner_return random_return",
        "sokoban": "planner_success random_success planner_return",
    }
    yield ["model", "measures"]
    for run in recorded("bundled"):
        measures = shown[run["arm"]].split()
        cells = (f"{m} {run['results'][m]:.4g}{untrained([run], m)}" for m in measures)
        yield [run["arm"], ", ".join(cells)]


def score(point):
    """A curve's point counts with its planner, where there is one."""
    return point.get("planner_success", point["success"])


def first_reaching(curve, level, unit):
    reached = (point for point in curve if score(point) >= level)
    return next((f"{point[unit]:,}" for point in reached), "never")


def race(name):
    yield ["agent", "seconds to 95%", "to 99%", "env steps to 95%", "to 99%", "last success"]
    for arm, runs in runs_by_arm(name).items():
        curves = [run["curve"] for run in runs]
        goals = [(level, unit) for unit in ("seconds", "env_steps") for level in (0.95, 0.99)]
        cells = (" / ".join(first_reaching(curve, *goal) for curve in curves) for goal in goals)
        last = (score(curve[-1]) for curve in curves)
        yield [arm, *cells, " / ".join(map(number, last))]


def env_speed():
    rates = {run["arm"]: run["results"]["steps_a_second"] for run in recorded("env-speed")}
    yield ["env", "steps a second", "ratios"]
    for name, rate in rates.items():
        others = {"batch": ["copy", "EnvPool"], "ten times the batch": ["batch"]}.get(name, [])
        others = ["FrozenLake8x8-v1", "MiniGrid"] if name.startswith("UCF") else others
        yield [name, f"{rate:,}", ", ".join(f"{rate / rates[o]:.2f}× {o}" for o in others)]


def scaling():
    (small, usual), (large, tenfold) = ((run["arm"], run["results"]) for run in recorded("scaling"))
    yield ["transitions", f"{int(small):,}", f"{int(large):,}", "ratio"]
    for name in usual:
        yield [name, usual[name], tenfold[name], f"{np.divide(tenfold[name], usual[name]):.1f}"]


def atari_runs():
    """Seed 0 of each game, with its human-normalised score."""
    references = json.loads(PUBLISHED.read_text(encoding="utf-8"))["random_and_human"]
    results = {run["arm"]: run["results"] for run in recorded("things-games")}
    for game, (random, human) in references.items():
        normalised = (results[game]["return"] - random) / (human - random)
        yield game, results[game] | {"random": random, "human": human, "normalised": normalised}


def atari_games():
    yield ["game", "random", "human", "ours", "normalised", "diagnosis"]
    for game, found in atari_runs():
        scores = (f"{found[each]:,.1f}" for each in ("random", "human", "return"))
        name = game + " †" * (game in TUNED_ON + ALSO_TUNED_ON)
        yield [
            name,
            *scores,
            f"{found['normalised']:.2f}",
            "failed" if found["problems"] else "passed",
        ]


def atari_averages():
    def averages(scores):
        return np.median(scores), trim_mean(scores, 0.25)

    published = json.loads(PUBLISHED.read_text(encoding="utf-8"))
    runs = dict(atari_runs())
    ours = {game: found["return"] for game, found in runs.items()}
    means = {"ours": ours, **published["mean_of_each_game"]}
    of_all = {"ours": averages([found["normalised"] for found in runs.values()])}
    yield [
        "agent",
        "median",
        "interquartile mean",
        "median, untuned",
        "interquartile mean, untuned",
    ]
    for name, figures in (of_all | published["median_and_interquartile_mean"]).items():
        untuned = [
            (score - runs[game]["random"]) / (runs[game]["human"] - runs[game]["random"])
            for game, score in means.get(name, {}).items()
            if game not in TUNED_ON + ALSO_TUNED_ON
        ]
        apart = [f"{each:.2f}" for each in averages(untuned)] if untuned else ["–", "–"]
        yield [name, *(f"{each:.2f}" for each in figures), *apart]


def atari_lookahead():
    references = {game: found["human"] - found["random"] for game, found in atari_runs()}
    yield ["lookahead", "change", "standard error", "games ahead", "games behind"]
    for arm in ("networks", "rules"):
        changes = np.array(
            [
                (run["results"][f"{arm}_return"] - run["results"]["none_return"])
                / references[run["arm"]]
                for run in recorded("things-lookahead")
            ]
        )
        found = Statistics.of(changes)
        counts = (int((changes * sign > 0).sum()) for sign in (1, -1))
        yield [arm, f"{found.mean:+.2f}", f"{found.standard_error:.2f}", *counts]


def gameworld():
    stages = [runs_by_arm(f"arcade-{each}") for each in ("gameworld", "colours", "shapes")]
    yield ["game", "random", "AXIOM", "ours", "passed", "seconds", "colours", "shapes"]
    rows = []
    for place, (game, (axiom, spread)) in enumerate(AXIOM.items()):
        runs = stages[0][game]
        ours, *changed = (values_of(each[game], "return") for each in stages)
        random = np.mean(values_of(runs, "random_return"))
        rows.append([random, axiom, np.mean(ours), *map(np.mean, changed)])
        yield [
            game + " †" * (place < 5),
            f"{random:.0f}",
            f"{axiom}±{spread}",
            f"{np.mean(ours):.0f}±{np.std(ours, ddof=1):.0f}",
            sum(values_of(runs, "model_ok")),
            f"{max(values_of(runs, 'seconds')):.0f}",
            *(f"{np.mean(each):.0f}" for each in changed),
        ]
    for name, part in {"tuned": rows[:5], "untuned": rows[5:], "**sum**": rows}.items():
        sums = [f"{each:,.0f}" for each in np.sum(part, axis=0)]
        yield [name, *sums[:3], "", "", *sums[3:]]


def control():
    ours, state, pixels = (runs_by_arm(f"control-{arm}") for arm in ("ours", "state", "pixels"))
    yield [
        "task",
        "ours, each seed",
        "mean",
        "true state, each seed",
        "mean",
        "ours ÷ state",
        "pixels",
        "random",
    ]
    for task, runs in ours.items():
        own, true = values_of(runs, "return"), values_of(state[task], "return")
        others = (values_of(pixels.get(task, []), "return"), values_of(runs, "random_return")[:1])
        means = [number(np.mean(each)) for each in (own, true)]
        ratio = f"{np.mean(own) / np.mean(true):.0%}"
        yield [task, listed(own), means[0], listed(true), means[1], ratio, *map(listed, others)]


def gridworlds():
    yield ["game", "passed its checks", "won", "won at random", "CPU seconds"]
    for game, runs in runs_by_arm("gridworlds").items():
        won, unseen, random = (
            [f"{each:.0%}" for each in values_of(runs, f"{kind}success")]
            for kind in ("", "unseen_", "random_")
        )
        wins = ", ".join(won) + f" ({', '.join(unseen)})" * (won != unseen)
        passed = f"{sum(values_of(runs, 'model_ok')):.0f} of {len(runs)}"
        yield [game, passed, wins, ", ".join(random), span(values_of(runs, "seconds"))]


TABLES = (means, each_seed, ranges, verdicts, depths, bundled_models, race)
TABLES += (env_speed, scaling, verdicts_by_r2, atari_games, atari_averages, atari_lookahead)
TABLES += (control, gridworlds, gameworld)


def filled(match):
    table = {each.__name__: each for each in TABLES}[match[2]]
    headings, *rows = table(*match[3].split())
    lines = [headings, ["---"] * len(headings), *rows]
    return match[1] + "".join("| " + " | ".join(map(str, line)) + " |\n" for line in lines)


if __name__ == "__main__":
    for page in PAGES:
        before = page.read_text(encoding="utf-8")
        after = MARKED.sub(filled, before)
        if sys.argv[1:] != ["--check"]:
            page.write_text(after, encoding="utf-8")
        elif after != before:
            sys.exit(f"docs/results/{page.name} is out of date. Run benchmarks/make_tables.py.")
