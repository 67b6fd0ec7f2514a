"""Measures and figures of any representation in any env, and the figures of the two papers."""

from typing import TYPE_CHECKING

from ucf_agents.core.exports import on_first_use

if TYPE_CHECKING:
    from ucf_agents.analysis.attention import plot_attention
    from ucf_agents.analysis.curves import plot_learning_curve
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
    from ucf_agents.analysis.panels import plot_latent, plot_plans
    from ucf_agents.analysis.probes import Probe, probe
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
    from ucf_agents.pretraining.diagnosis import Diagnosis
    from ucf_agents.pretraining.representation import diagnose
    from ucf_agents.suite.symmetry_figures import (
        plot_circles,
        plot_determinants,
        plot_rollout,
        plot_traversals,
    )
    from ucf_agents.suite.ucf_figures import plot_all_states, plot_catcher

__getattr__, __all__ = on_first_use(
    __name__,
    {
        "analysis.attention": "plot_attention",
        "analysis.curves": "plot_learning_curve",
        "analysis.forests": "action_accuracy plot_action_accuracy",
        "analysis.grid_views": "plot_grid_plan",
        "analysis.measures": "DCI dci leak mig position_r2 share step_accuracy wall_accuracy",
        "analysis.panels": "plot_latent plot_plans",
        "analysis.probes": "Probe probe",
        "analysis.scores": "measure",
        "analysis.symmetry": "composed_determinants equivariance_error orbit_dispersion "
        "rollout_accuracy rotation_error",
        "analysis.trajectories": "plot_trajectories",
        "analysis.watch": "record_gif",
        "pretraining.diagnosis": "Diagnosis",
        "pretraining.representation": "diagnose",
        "suite.symmetry_figures": "plot_circles plot_determinants plot_rollout plot_traversals",
        "suite.ucf_figures": "plot_all_states plot_catcher",
    },
)


def __dir__() -> list[str]:
    return __all__
