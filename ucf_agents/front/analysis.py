"""The names of `ucf_agents.analysis`."""

from ucf_agents.analysis.attention import plot_attention, plot_things
from ucf_agents.analysis.belief_figures import plot_belief
from ucf_agents.analysis.curves import plot_learning_curve
from ucf_agents.analysis.decoded import plot_imagined_plan, plot_swaps
from ucf_agents.analysis.factors import FactorTable, Readings, factor_table
from ucf_agents.analysis.forests import action_accuracy, plot_action_accuracy
from ucf_agents.analysis.grid_views import plot_grid_plan
from ucf_agents.analysis.measures import (
    DCI,
    dci,
    leak,
    mig,
    position_r2,
    share,
    step_accuracy,
    wall_accuracy,
)
from ucf_agents.analysis.mistake_figures import plot_mistake
from ucf_agents.analysis.object_figures import plot_object_plan
from ucf_agents.analysis.panels import plot_latent, plot_plans
from ucf_agents.analysis.probes import Probe, probe
from ucf_agents.analysis.rule_figures import plot_rules, plot_symbols
from ucf_agents.analysis.scores import measure
from ucf_agents.analysis.symmetry import (
    composed_determinants,
    equivariance_error,
    orbit_dispersion,
    rollout_accuracy,
    rotation_error,
)
from ucf_agents.analysis.trajectories import plot_trajectories
from ucf_agents.analysis.watch import record_gif
from ucf_agents.core.diagnosis import Diagnosis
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
