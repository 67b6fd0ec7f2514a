"""The papers' experiments, and ours, as named sets of settings."""

from dataclasses import dataclass, field
from typing import Any

from ucf_agents.agents.config import DDQNConfig, agent_config
from ucf_agents.core.settings import Changes
from ucf_agents.pretraining.methods.ucf_settings import UCFConfig
from ucf_agents.pretraining.presets import method_config
from ucf_agents.suite.presets import CATCHER, GRIDWORLD, MAZE, QUADRUPLE
from ucf_agents.workbench.config import RunConfig


@dataclass(frozen=True)
class Experiment:
    about: str
    seeds: int
    minutes_a_run: tuple[float, float]
    """Roughly, on one core, with the fast and the paper preset."""
    shared: Changes
    arms: dict[str, Changes]
    on_paper: dict[str, Changes] = field(default_factory=dict)
    """Further changes to some arms, with the paper preset alone."""
    equal_budgets: bool = False
    """As in a sweep. Otherwise each method has its paper's schedule and networks."""

    def configs(self, base: RunConfig) -> dict[str, RunConfig]:
        base = _applied(self.shared, base)
        further = self.on_paper if base.preset == "paper" else {}
        return {
            arm: _applied({**changes, **further.get(arm, {})}, base)
            for arm, changes in self.arms.items()
        }

    def costs(self) -> tuple[int, str, str]:
        runs = self.seeds * len(self.arms)
        fast, paper = (runs * each for each in self.minutes_a_run)
        return runs, f"{fast:.0f} min", f"{paper / 60:.0f} h"


def _applied(changes: Changes, base: RunConfig) -> RunConfig:
    """A value may be a function of the config so far, where it depends on the preset."""
    return base.changed({k: v(base) if callable(v) else v for k, v in changes.items()})


def _of_ucf(base: RunConfig) -> UCFConfig:
    return method_config(UCFConfig, "ucf", base.preset, base.env, base.pretrain)


def _of_agent(base: RunConfig) -> DDQNConfig:
    return agent_config(base.preset, base.env, {}, base.agent)


_UNTRAINED = {"pretrain.updates": 0, "pretrain.dynamics_updates": 0}


def _times(factor: float, setting: str) -> Changes:
    return {f"pretrain.{setting}": lambda base: factor * getattr(_of_ucf(base), setting)}


def _at_most(most: int, setting: str) -> dict[str, Any]:
    return {f"pretrain.{setting}": lambda base: min(getattr(_of_ucf(base), setting), most)}


def _end_to_end(rate_factor: float) -> Changes:
    def rate(base: RunConfig) -> float:
        return rate_factor * _of_agent(base).q_lr / (1 if base.preset == "paper" else 4)

    return {"agent.end_to_end": True, "agent.q_lr": rate, **_UNTRAINED}


def _pretraining(env: str) -> dict[str, Any]:
    return {"env": env, "train_agent": False}


_AUTHORS_EPSILON = 0.1
_INVERSE = {"pretrain.control_loss": "inverse"}
_NO_RESTARTS = {"pretrain.restarts": 0}
_BRIEF_DYNAMICS = _at_most(2000, "dynamics_updates")  # they leave the encoder as it is
_AUTHORS_STEP = {"env_options.paddle_step": 2}
_AUTHORS_SPRITES = {
    "env_options.ball_size": 5,
    "env_options.paddle_width": 7,
    "env_options.paddle_height": 2,
}
_AUTHORS_CATCHER = _AUTHORS_STEP | _AUTHORS_SPRITES
_KEYPOINT = {"pretrain.controllable_head": "keypoint"}
_TEN_POINTS = {"curve_every": lambda base: _of_agent(base).steps // 10}
_FIGURE_4 = {
    "env": MAZE,
    "agent.imagined_targets": False,
    "curve_episodes": 200,
    "test_epsilon": _AUTHORS_EPSILON,
    **_TEN_POINTS,
}
# The authors pretrained once, and gave that encoder to every seed.
_ONE_ENCODER = {"representation": "paper-maze"}
# Of their arms, only the one that plans has a model to plan with.
_NO_PLANNER = {"agent.outcome_lr": 0, "depth": 0}
_FORWARD_VAE = {**_pretraining(GRIDWORLD), "method": "forward-vae"}
_IN_VIDEO = {
    "env": MAZE,
    "wrappers": ["VideoBackground"],
    "curve_every": 10**6,
    "curve_episodes": 20,
}
_LATENT_ONLY = {"train_agent": False, "pretrain.updates": 2000}
_VIDEO_ARMS: dict[str, Changes] = {
    method: _LATENT_ONLY | {"method": method}
    for method in ("ucf", "tracked-inverse", "acro", "ac-state", "contrastive", "autoencoder")
}
_VIDEO_ARMS["autoencoder"] = {**_VIDEO_ARMS["autoencoder"], "pretrain.vae_network": "split"}
_VIDEO_ARMS["no-colour-key"] = {**_VIDEO_ARMS["tracked-inverse"], "pretrain.colour_key": "off"}
_VIDEO_ARMS["default-with-ddqn"] = {}
_DISTRACTORS = _pretraining(MAZE) | {"env_options.distractors": 2}

EXPERIMENTS = {
    "random-maze": Experiment(
        "The main job, and planning depth against success and time",
        3,
        (2, 90),
        {
            "env": MAZE,
            # Deep plans with the published networks would take longer than the training.
            "extra_measures": lambda base: ["depths"] if base.preset == "fast" else [],
            **_TEN_POINTS,
            "test_epsilon": _AUTHORS_EPSILON,
        },
        {"default": {}},
    ),
    "maze-encoders": Experiment(
        "UCF figure 3a: pretraining in the random maze, of which figure 4 takes one encoder",
        3,
        (0.3, 45),
        _pretraining(MAZE),
        {"default": {}},
    ),
    "maze-seeds": Experiment(
        "Finding the agent in the random maze, on many seeds",
        100,
        (0.2, 40),
        _pretraining(MAZE),
        {"random-maze": {}},
    ),
    "world-seeds": Experiment(
        "Finding the agent in the other worlds, on many seeds",
        20,
        (0.5, 80),
        {},
        {
            "quadruple-maze": _pretraining(QUADRUPLE),
            "catcher": {"env": CATCHER, "curve_every": 500_000},
            "distractors": _DISTRACTORS,
        },
    ),
    "four-arms": Experiment(
        "UCF figure 4: frozen latent, with planning, end to end, inverse prediction",
        3,
        (1.5, 90),
        _FIGURE_4,
        {
            "frozen": {"remember_data": True},
            "planning": {"remember_data": True, "act_by_planning": True},
            "end-to-end": _end_to_end(1),
            "inverse": _INVERSE,
        },
        on_paper={
            "frozen": _ONE_ENCODER | _NO_PLANNER,
            "planning": _ONE_ENCODER,
            # Its replay holds gigabytes of frames, which are slow to save.
            "end-to-end": _NO_PLANNER | {"checkpoint_seconds": 900},
            "inverse": _NO_PLANNER | _BRIEF_DYNAMICS,
        },
    ),
    "end-to-end-rates": Experiment(
        "The end-to-end arm of four-arms at multiples of its learning rate",
        1,
        (2, 200),
        _FIGURE_4,
        {f"times-{factor}": _end_to_end(factor) for factor in (0.25, 4)},
    ),
    "ablations": Experiment(
        "UCF appendix A: Cd, learning rates, detaching, residual, H1 and H2, a flat latent",
        3,
        (0.2, 40),
        _pretraining(MAZE) | _NO_RESTARTS | _BRIEF_DYNAMICS,
        {
            "reference": {},
            "low-cd": _times(0.2, "contrast"),
            "high-cd": _times(5, "contrast"),
            "low-encoder-lr": _times(0.1, "encoder_lr"),
            "high-encoder-lr": _times(10, "encoder_lr"),
            "low-tc-lr": _times(0.1, "controllable_lr"),
            "high-tc-lr": _times(10, "controllable_lr"),
            "zu-not-detached": {"pretrain.detach_uncontrollable": False},
            "not-residual": {"pretrain.residual": False},
            "h1-only": {"pretrain.spread": "h1"},
            "h2-only": {"pretrain.spread": "h2"},
            "inverse": _INVERSE,
            "flat-16-16": {
                "pretrain.controllable_head": "linear",
                "pretrain.uncontrollable_head": "linear",
                "pretrain.controllable_size": 16,
                "pretrain.uncontrollable_size": 16,
            },
        },
    ),
    "quadruple-maze": Experiment(
        "UCF figures 1 and 11: four layouts, with the contrastive loss or reconstruction",
        5,
        (0.3, 25),
        _pretraining(QUADRUPLE) | _NO_RESTARTS,
        {"contrastive": {}, "reconstruction": {"pretrain.spread": "reconstruction"}},
    ),
    "catcher": Experiment(
        "UCF figures 14 and 15: the adversarial loss; then control with a moving zu",
        5,
        (1, 60),
        _pretraining(CATCHER),
        {
            "adversarial": {"train_agent": True},
            "no-adversary": {"pretrain.adversarial_weight": 0},
            "one-dimension": {"pretrain.adversarial_weight": 0, "pretrain.controllable_size": 1},
        },
        on_paper={
            "adversarial": _AUTHORS_CATCHER | {"train_agent": False},
            "no-adversary": _AUTHORS_CATCHER,
            "one-dimension": _AUTHORS_CATCHER,
        },
    ),
    "catcher-differences": Experiment(
        "What Catcher's adversary depends on: the authors' setup, less one thing at a time",
        1,
        (0.3, 10),
        _pretraining(CATCHER) | _at_most(40_000, "updates"),
        {
            "authors": _AUTHORS_CATCHER,
            "our-sprites": _AUTHORS_STEP,
            "our-step": _AUTHORS_SPRITES,
            "fixed-target": _AUTHORS_CATCHER | {"pretrain.adversary_moves_zu": False},
        },
    ),
    "distractors": Experiment(
        "Finding the agent among two distractors: UCF and multi-step inverse prediction",
        5,
        (0.2, 80),
        _DISTRACTORS | _NO_RESTARTS,
        {"ucf": {}, "ucf-no-hint": _KEYPOINT, "multistep-inverse": {"method": "multistep-inverse"}},
    ),
    "video": Experiment(
        "The random maze in front of unseen clips: UCF, our variant and four baselines",
        3,
        (1.5, 200),
        _IN_VIDEO,
        _VIDEO_ARMS,
        equal_budgets=True,
    ),
    "rotations": Experiment(
        "SBDRL appendix D: Forward-VAE's matrices, their drift, and our options",
        5,
        (0.8, 25),
        _FORWARD_VAE,
        {
            "forward-vae": {},
            "size-7": {"env_options.size": 7},
            "permuted": {"env_options.permutation_seed": 0},
            "exact-rotations": {"pretrain.exact_rotations": True},
            "found-groups": {"pretrain.find_action_groups": True},
            "untrained": _UNTRAINED,
        },
    ),
    "forests": Experiment(
        "SBDRL's downstream test: a random forest tells the action from two latents",
        3,
        (0.8, 12),
        _pretraining(GRIDWORLD) | {"extra_measures": ["forests"]},
        {
            "autoencoder": {"method": "autoencoder"},
            "cci-vae-2": {"method": "cci-vae"},
            "cci-vae-4": {"method": "cci-vae", "pretrain.controllable_size": 4},
            "forward-vae": {"method": "forward-vae"},
            "untrained": {"method": "forward-vae", **_UNTRAINED},
        },
    ),
    "gridworld-goal": Experiment(
        "DDQN on the frozen Forward-VAE latent",
        3,
        (1, 150),
        _FORWARD_VAE | {"train_agent": True, "env_options.goal": [2, 7], "episodes": 2000},
        {"default": {}},
    ),
}
