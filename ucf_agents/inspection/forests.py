"""The symmetry paper's test of a latent: how easily a random forest tells the action from it."""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score

from ucf_agents.core.figures import new_figure, plain_text
from ucf_agents.data.collect import collect
from ucf_agents.data.transitions import Transitions
from ucf_agents.inspection.drawing import colour
from ucf_agents.inspection.measures import as_array
from ucf_agents.inspection.probes import env_of
from ucf_agents.pretraining.representation import Representation

DEPTHS = (1, 2, 3, 4, 6, 8, 10)
SIZES = (1000, 10_000)


def action_accuracy(
    latents: Any, next_latents: Any, actions: Any, depth: int, seed: int = 0
) -> float:
    """Return the 10-fold accuracy of a forest that tells the action from two successive latents."""
    pairs = np.hstack([as_array(latents), as_array(next_latents)])
    forest = RandomForestClassifier(10, max_depth=depth, random_state=seed)
    return float(cross_val_score(forest, pairs, np.asarray(actions), cv=10).mean())


def forest_scores(
    representation: Representation, data: Transitions
) -> dict[tuple[int, int], float]:
    """`action_accuracy` of zc, by the number of transitions and the depth of the trees."""
    zc = as_array(representation.encode(data.frames).controllable)
    steps = np.random.default_rng(0).permutation(len(data))
    before = data.frame_index[steps]
    actions = data.actions[steps]
    return {
        (size, depth): action_accuracy(
            zc[before[:size]], zc[before[:size] + 1], actions[:size], depth
        )
        for size in sorted({min(size, len(data)) for size in SIZES})
        for depth in DEPTHS
    }


def plot_action_accuracy(
    representations: Mapping[str, Representation], data: Transitions | None = None, **options: Any
) -> Figure:
    """Draw `action_accuracy` against the depth of the trees, with a line for each representation.

    Without `data`, each gets 10,000 random steps of its own env, made with any `options` changed.
    """
    figure = new_figure(9, 4)
    panels = figure.subplots(1, len(SIZES), sharey=True)
    for index, (name, representation) in enumerate(representations.items()):
        scores = forest_scores(representation, data or _random_play(representation, options))
        for axes, size in zip(panels, sorted({size for size, _ in scores}), strict=False):
            accuracies = [scores[size, depth] for depth in DEPTHS]
            axes.plot(DEPTHS, accuracies, "o-", color=colour(index), label=plain_text(name))
            axes.set(title=f"{size:,} transitions", xlabel="tree depth")
    panels[0].set_ylabel("10-fold accuracy")
    panels[0].legend()
    return figure


def _random_play(representation: Representation, options: dict[str, Any]) -> Transitions:
    with contextlib.closing(env_of(representation, options)) as env:
        return collect(env, max(SIZES), seed=1)
