"""What each measure means, and which way is good, for tables and reports."""

import math
import re

UNTRAINED = "untrained_"

_HIGH = "Higher is better."
_LOW = "Lower is better."
_MEANINGS = {
    "latent_ok": "1 if the latent passed the checks that need no labels, and 0 if not.",
    "found_agent": "1 if zc follows the agent at all, however cleanly, and 0 if not.",
    "model_ok": "1 if the rules passed their checks on held-out steps, and 0 if not.",
    "planner_ok": "1 if the world model is good enough to look ahead with, and 0 if not.",
    "lookahead_error": f"The error of a step of lookahead, over that of the Q-values. {_LOW}",
    "zu_error": f"The error in value from the imagined zu, over a step's whole change. {_LOW}",
    "cell": "The side of a cell in pixels.",
    "poses": "The number of the agent's poses that move differently.",
    "unexpected_steps": f"The held-out steps that did not go as the model expects. {_LOW}",
    "unexpected_events": f"The held-out rewards, costs and ends that it got wrong. {_LOW}",
    "unexpected_wins": f"The held-out wins that it did not foresee. {_LOW}",
    "unread_frames": f"The frames of play in which the grid model knew few tiles. {_LOW}",
    "changing_maps": f"The episodes in which the map changed in a way that no rule holds. {_LOW}",
    "agent_seen": f"The held-out frames in which the agent was found. {_HIGH}",
    "move_accuracy": f"The held-out moves of all objects that the rules allow. {_HIGH}",
    "agent_move_accuracy": f"The agent's held-out moves that the rules allow. {_HIGH}",
    "rewards_foreseen": f"The held-out rewards that the rules expect three steps ahead. {_HIGH}",
    "reward_a_step": f"The planner's mean reward in the held-out steps. {_HIGH}",
    "random_reward_a_step": "The same for the random steps at the start.",
    "total_reward": f"The sum of all rewards while it learned. {_HIGH}",
    "restarts": f"How often pretraining started afresh. {_LOW}",
    "position_r2": f"R² of a linear map from zc to the agent's true place. {_HIGH}",
    "controllable_share": f"The share of zc's variance that the agent explains. {_HIGH}",
    "controllable_leak": f"The share of zc's variance that the scene explains. {_LOW}",
    "uncontrollable_share": f"The share of zu's variance that the scene explains. {_HIGH}",
    "uncontrollable_leak": f"The share of zu's variance that the scene leaves open. {_LOW}",
    "wall_accuracy": f"The cells that a linear map from zu gets right. {_HIGH}",
    "step_accuracy": f"The predicted moves that end in the right place. {_HIGH}",
    "blocked_step_accuracy": f"The same, among the moves that are blocked. {_HIGH}",
    "mig": f"How far each factor lies in one dimension alone. {_HIGH}",
    "dci_disentanglement": f"How far each dimension holds only one factor. {_HIGH}",
    "dci_completeness": f"How far each factor needs only one dimension. {_HIGH}",
    "dci_informativeness": f"A forest's accuracy at reading the factors. {_HIGH}",
    "equivariance_error": f"The predicted latent's error, over the latent's variance. {_LOW}",
    "orbit_dispersion": f"The variance outside one circle for each axis. {_LOW}",
    "rotation_error": f"The squared error of the action matrices against rotations. {_LOW}",
    "determinant_drift": f"How far a determinant gets from 1 in 10,000 steps. {_LOW}",
    "rollout_accuracy": f"The latents that are still right after 1,000 imagined steps. {_HIGH}",
    "forest": f"A forest's accuracy at telling the action from two latents. {_HIGH}",
    "action_from_pixels": "How well the change of the pixels tells the action, from 0 to 1.",
    "action_from_zc": f"How well the change of zc tells the action, from 0 to 1. {_HIGH}",
    "action_from_later_zc": f"How well the next three changes of zc tell the action. {_HIGH}",
    "action_from_zu": f"How well the change of zu tells the action, from 0 to 1. {_LOW}",
    "track_information": "How much the changes along the tracked path tell of the action, in nats.",
    "zc_on_track": f"R² of a linear map from zc to that path. {_HIGH}",
    "zc_keeps_apart": f"The same for a curved map, which a fold still confuses. {_HIGH}",
    "scene_in_zu": f"The share of the still scene, such as walls, that zu gives. {_HIGH}",
    "zc_scene_share": f"The share of zc's variance that seems to come from the scene. {_LOW}",
    "zc_exogenous_share": f"The share of zc's variance that moves whatever the actions are. {_LOW}",
    "zc_action_display": f"The share of zc's variance that the last action alone gives. {_LOW}",
    "zc_correlation": f"The highest correlation between two dimensions of zc. {_LOW}",
    "prediction_gain": f"The share of zc's change that Tc predicts. {_HIGH}",
    "encoder_weights": "The number of the encoder's weights.",
    "env_steps": "The env steps taken, with those collected for pretraining.",
    "seconds": "The time spent collecting and training, with any restarts.",
}
_LABELS = {
    "position_r2": "position from zc",
    "controllable_share": "agent's share of zc",
    "controllable_leak": "scene's share of zc",
    "uncontrollable_share": "scene's share of zu",
    "uncontrollable_leak": "leak into zu",
    "planner_success": "success with planning",
    "planner_return": "return with planning",
    "mig": "MIG",
}
_OF_PLAY = {
    "success": "The episodes that succeed, under {}. " + _HIGH,
    "return": "The mean sum of an episode's rewards, under {}. " + _HIGH,
    "milliseconds": "The time for one decision, under {}. " + _LOW,
}
_PLAYERS = {
    "": "greedy play",
    "planner": "planning",
    "random": "random play",
    "optimal": "the best play",
}


def meaning(measure: str) -> str:
    player, _, last = measure.rpartition("_")
    if player.endswith("epsilon"):
        greedy = meaning(measure.replace("epsilon_", ""))
        return greedy.replace(". ", ", with some random actions. ", 1)
    if last in _OF_PLAY:
        return _OF_PLAY[last].format(
            _PLAYERS.get(player, f"planning at {player.replace('_', ' ')}")
        )
    if found := re.fullmatch(r"(\w+)_(from_z[cu]|floor)", measure):
        source = found[2].removeprefix("from_").replace("floor", "the other true factors")
        return _MEANINGS.get(measure, f"R² of the factor {found[1]}, read from {source}.")
    return _MEANINGS.get(re.sub(r"_\d+_depth_\d+", "", measure), "")


def label(measure: str) -> str:
    """For a figure."""
    words = _LABELS.get(measure, measure).replace("_", " ").replace("dci", "DCI")
    words = (
        re.sub(r"(.+) from (z[cu])$", r"\2 gives \1 (R²)", words)
        if "action" not in words
        else words
    )
    return words if words.startswith(("zc", "zu")) else words[:1].upper() + words[1:]


def limits(measure: str) -> tuple[float, float]:
    """The values that a measure can take."""
    if re.search(r"(success|share|leak|accuracy|_ok|mig|floor|from_z[cu])$|dci_|forest_", measure):
        return 0, 1
    return -math.inf, 1 if measure.endswith(("_r2", "_gain", "zc_on_track")) else math.inf
