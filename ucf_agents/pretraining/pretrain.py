"""Learning a representation from a dataset."""

from collections.abc import Callable
from typing import Any

from torch import nn

from ucf_agents.core.compute import Device, Record
from ucf_agents.core.progress import records_of
from ucf_agents.core.settings import Changes
from ucf_agents.data.transitions import Transitions
from ucf_agents.pretraining.loop import Pretrainer
from ucf_agents.pretraining.representation import Representation, config_for, untrained
from ucf_agents.pretraining.settings import LoopConfig, MethodConfig
from ucf_envs.checks import integer


def pretrain(
    data: Transitions,
    method: str = "auto",
    seed: int = 0,
    *,
    steps: int | None = None,
    preset: str = "fast",
    config: MethodConfig | Changes | None = None,
    encoder: nn.Module | None = None,
    device: Device = "auto",
    progress: bool = False,
    callback: Callable[[Representation, Record], Any] | None = None,
) -> Representation:
    """Learn a representation from pixels and actions.

    At the end the latent is checked as `analysis.diagnose` does. If the agent was not found,
    training starts afresh up to `restarts` times. A problem that remains raises a `LatentWarning`.

    Args:
        data: The transitions to learn from.
        method: "ucf", "tracked-inverse", "keypoints" or "things"; a baseline: "acro", "ac-state",
            "contrastive", "autoencoder" or "multistep-inverse"; "cci-vae" or "forward-vae"; or a
            name given to `register_method`. "auto" is "ucf" in our worlds, "keypoints" with Box
            actions, and "tracked-inverse" elsewhere.
        seed: The same seed, device and number of threads give the same weights.
        steps: The number of updates of the encoder. The predictors' further updates scale with it,
            so 0 gives an untrained representation. With "things", whose encoder has no weights, it
            is the number of updates of the predictors.
        preset: "fast" takes minutes or less, "paper" has the published networks and numbers, and
            "short" has those networks on a shorter schedule. It is chosen for `data.env_id`.
        config: A dict of changes to the preset, or a whole config that replaces it.
        encoder: A module of your own, from images of shape (batch, channels, height, width) in
            0..1 to a pair (zc, zu), each (batch, n). A copy of it is trained, in which parameters
            that are frozen stay frozen. "auto" is then "given-encoder", which shapes zc by inverse
            prediction and the action hint.
        device: "auto" takes CUDA if there is any, and otherwise the CPU.
        progress: Show a progress bar.
        callback: A function that gets the representation and the losses every 100 updates.
    """
    method, settings = config_for(data, method, preset, config, has_own_encoder=encoder is not None)
    if steps is not None:
        steps = integer("steps", steps, 0, 2**40)
        settings = settings.changed(_with_steps(settings, steps))
    representation = untrained(data, method, settings, seed, device, encoder)
    trainer = Pretrainer(representation, data, seed)
    for record in records_of(trainer, "pretraining", progress):
        if callback:
            callback(representation, record)
    return trainer.finish()


def _with_steps(settings: LoopConfig, steps: int) -> Changes:
    if not settings.updates:  # only the predictors have anything to learn
        return {"dynamics_updates": steps}
    further = settings.dynamics_updates * steps // settings.updates
    return {"updates": steps, "dynamics_updates": further}
