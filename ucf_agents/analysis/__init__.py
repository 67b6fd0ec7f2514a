"""Measures of a latent, and the papers' figures."""

from ucf_agents.analysis._latent_figures import plot_all_states, plot_trajectories
from ucf_agents.analysis._measures import (
    dci,
    leak,
    mig,
    position_r2,
    share,
    step_accuracy,
    wall_accuracy,
)
from ucf_agents.analysis._overview import plot_learning_curve
from ucf_agents.analysis._panels import plot_catcher, plot_latent, plot_plans
from ucf_agents.analysis._scores import measure
from ucf_agents.analysis._symmetry import (
    action_accuracy,
    composed_determinants,
    equivariance_error,
    orbit_dispersion,
    rollout_accuracy,
    rotation_error,
)
from ucf_agents.analysis._symmetry_figures import (
    plot_action_accuracy,
    plot_circles,
    plot_determinants,
    plot_rollout,
    plot_traversals,
)
from ucf_agents.analysis._watch import record_gif

__all__ = [
    "action_accuracy",
    "composed_determinants",
    "dci",
    "equivariance_error",
    "leak",
    "measure",
    "mig",
    "orbit_dispersion",
    "plot_action_accuracy",
    "plot_all_states",
    "plot_catcher",
    "plot_circles",
    "plot_determinants",
    "plot_latent",
    "plot_learning_curve",
    "plot_plans",
    "plot_rollout",
    "plot_trajectories",
    "plot_traversals",
    "position_r2",
    "record_gif",
    "rollout_accuracy",
    "rotation_error",
    "share",
    "step_accuracy",
    "wall_accuracy",
]
