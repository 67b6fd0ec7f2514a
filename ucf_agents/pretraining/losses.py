"""Losses as pure functions."""

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, max_pool2d, mse_loss

_SURE_PLACE = 10  # a track is spread over several cells of the player


def contrastive(latents: Tensor, negatives: Tensor, contrast: float) -> Tensor:
    """Mean `exp(−contrast · distance)` between matching rows."""
    squared_distances = (latents - negatives).square().sum(dim=1)
    # Equal states are common in a batch, and the root's slope at zero is infinite.
    return torch.exp(-contrast * (squared_distances + 1e-12).sqrt()).mean()


def action_error(guesses: Tensor, actions: Tensor) -> Tensor:
    """The cross-entropy of Discrete actions, or the MSE of those of a Box."""
    return (
        mse_loss(guesses, actions)
        if actions.is_floating_point()
        else cross_entropy(guesses, actions)
    )


def unexplained_by_action(changes: Tensor, one_hot_actions: Tensor) -> Tensor:
    """The share of the changes' energy that is left once each action's mean change is removed.

    It does not depend on scale, so it points at what the agent moves while that is still faint.
    """
    means = one_hot_actions.T @ changes / one_hot_actions.sum(dim=0).clamp(min=1)[:, None]
    left = (changes - one_hot_actions @ means).square().sum()
    return (left + 1e-10) / (changes.square().sum() + 1e-10)


def off_the_track(log_chances: Tensor, places: Tensor, narrowness: float) -> Tensor:
    """How far heat maps, (frames, cells), are from the player's tracked places.

    With a `narrowness` of 0 this is the cross-entropy. With 1 the heat may choose among the likely
    cells, so it need not smear towards where the player has just been or is about to go.
    """
    wide = (log_chances * places.flatten(1)).sum(dim=1)
    narrow = ((log_chances.exp() * places.flatten(1)).sum(dim=1) + 1e-4).log()
    return -wide.lerp(narrow, narrowness).mean()


def off_the_scene(values: Tensor, presence: Tensor, places: Tensor) -> Tensor:
    """The MSE of maps, (frames, rows, columns), against what would be there without the player.

    `presence` and `places` are of those frames, and then of another from each one's episode. That
    shows what the player hides, since a hole in the scene would give its place away.
    """
    player = max_pool2d((_SURE_PLACE * places).clamp(max=1), 3, stride=1, padding=1)
    hidden, hidden_elsewhere = player.chunk(2)
    seen, seen_elsewhere = presence.chunk(2)
    errors = (values - seen).square()
    errors_under_player = (values - seen_elsewhere).square() * (1 - hidden_elsewhere)
    return errors.lerp(errors_under_player, hidden).mean()


def kl_from_standard_normal(mean: Tensor, log_variance: Tensor) -> Tensor:
    """A mean over elements, like the reconstruction loss that it is weighed against."""
    return 0.5 * (mean.square() + log_variance.exp() - log_variance - 1).mean()


def anisotropy(latents: Tensor) -> Tensor:
    """Mean squared difference between the batch's covariance and the identity."""
    centred = latents - latents.mean(dim=0)
    covariance = centred.T @ centred / len(latents)
    return (covariance - torch.eye(len(covariance), device=latents.device)).square().mean()


def reverse_gradient(values: Tensor) -> Tensor:
    """The same values, through which the gradient flows negated."""
    return 2 * values.detach() - values
