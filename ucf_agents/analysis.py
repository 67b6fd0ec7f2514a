"""Measures and figures of any model in any env, and the figures of the two papers."""

from ucf_agents.core.diagnosis import Diagnosis
from ucf_agents.inspection.attention import plot_attention, plot_things
from ucf_agents.inspection.belief_figures import plot_belief
from ucf_agents.inspection.curves import plot_learning_curve
from ucf_agents.inspection.decoded import plot_imagined_plan, plot_swaps
from ucf_agents.inspection.factors import FactorTable, Readings, factor_table
from ucf_agents.inspection.forests import action_accuracy, plot_action_accuracy
from ucf_agents.inspection.grid_views import plot_grid_plan
from ucf_agents.inspection.measures import (
    DCI,
    dci,
    leak,
    mig,
    position_r2,
    share,
    step_accuracy,
    wall_accuracy,
)
from ucf_agents.inspection.mistake_figures import plot_mistake
from ucf_agents.inspection.object_figures import plot_object_plan
from ucf_agents.inspection.panels import plot_latent, plot_plans
from ucf_agents.inspection.probes import Probe, probe
from ucf_agents.inspection.rule_figures import plot_rules, plot_symbols
from ucf_agents.inspection.scores import measure
from ucf_agents.inspection.symmetry import (
    composed_determinants,
    equivariance_error,
    orbit_dispersion,
    rollout_accuracy,
    rotation_error,
)
from ucf_agents.inspection.trajectories import plot_trajectories
from ucf_agents.inspection.watch import record_gif
from ucf_agents.pretraining.representation import diagnose
from ucf_agents.suite.symmetry_figures import (
    plot_circles,
    plot_determinants,
    plot_rollout,
    plot_traversals,
)
from ucf_agents.suite.ucf_figures import plot_all_states, plot_catcher
from ucf_agents.sweeps.comparing import compare
from ucf_agents.sweeps.comparison import Comparison

__all__ = [
    "DCI",
    "Comparison",
    "Diagnosis",
    "FactorTable",
    "Probe",
    "Readings",
    "action_accuracy",
    "compare",
    "composed_determinants",
    "dci",
    "diagnose",
    "equivariance_error",
    "factor_table",
    "leak",
    "measure",
    "mig",
    "orbit_dispersion",
    "plot_action_accuracy",
    "plot_all_states",
    "plot_attention",
    "plot_belief",
    "plot_catcher",
    "plot_circles",
    "plot_determinants",
    "plot_grid_plan",
    "plot_imagined_plan",
    "plot_latent",
    "plot_learning_curve",
    "plot_mistake",
    "plot_object_plan",
    "plot_plans",
    "plot_rollout",
    "plot_rules",
    "plot_swaps",
    "plot_symbols",
    "plot_things",
    "plot_trajectories",
    "plot_traversals",
    "position_r2",
    "probe",
    "record_gif",
    "rollout_accuracy",
    "rotation_error",
    "share",
    "step_accuracy",
    "wall_accuracy",
]
