"""Agents that learn a latent split into what they control and what they do not, and plan in it."""

from typing import TYPE_CHECKING

from ucf_agents.core.exports import lend, on_first_use
from ucf_agents.suite import presets as _presets  # registers our worlds' profiles

if TYPE_CHECKING:
    from ucf_agents.agents.config import DDQNConfig
    from ucf_agents.agents.ddqn import DDQN, load_agent
    from ucf_agents.agents.evaluation import Episode, Score, evaluate
    from ucf_agents.agents.model_check import PlanningWarning
    from ucf_agents.core.latent import Latent, Sizes
    from ucf_agents.core.policy import UnreachableWarning
    from ucf_agents.core.settings import setting
    from ucf_agents.core.spaces import Spaces
    from ucf_agents.core.storage import FormatError
    from ucf_agents.core.world_model import WorldModel
    from ucf_agents.data.atari import AtariFrames
    from ucf_agents.data.collect import collect
    from ucf_agents.data.transitions import Transitions, load_transitions
    from ucf_agents.grid.checks import GridWarning, NoGridError
    from ucf_agents.grid.explore import explore_grid
    from ucf_agents.grid.fit import fit_grid_model
    from ucf_agents.grid.model import GridModel, GridState, load_grid_model
    from ucf_agents.grid.planner import GridPlan, GridPlanner
    from ucf_agents.grid.rules.rulebook import Belief, Successor
    from ucf_agents.imagining.env import imagined_env
    from ucf_agents.planning.planner import LatentPlanner, Plan
    from ucf_agents.pretraining.batches import Batch
    from ucf_agents.pretraining.configs import MethodConfig, PretrainConfig
    from ucf_agents.pretraining.diagnosis import CollapseWarning, LatentWarning
    from ucf_agents.pretraining.loop import DivergedError
    from ucf_agents.pretraining.method import Method, register_method
    from ucf_agents.pretraining.pretrain import pretrain
    from ucf_agents.pretraining.representation import Representation, load_representation

# A comparison reads run folders, which analysis may not import, but users look for it there.
lend("ucf_agents.analysis", "ucf_agents.runs.arms", "compare")
lend("ucf_agents.analysis", "ucf_agents.runs.comparison", "Comparison")

__getattr__, __all__ = on_first_use(__name__)


def __dir__() -> list[str]:
    return __all__
