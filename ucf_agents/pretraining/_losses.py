"""Losses as pure functions."""

import torch
from torch import Tensor


def contrastive(latents: Tensor, negatives: Tensor, contrast: float) -> Tensor:
    """Mean `exp(−contrast · distance)` between matching rows."""
    squared_distances = (latents - negatives).square().sum(dim=1)
    # Equal states are common in a batch, and the root's slope at zero is infinite.
    return torch.exp(-contrast * (squared_distances + 1e-12).sqrt()).mean()


def unexplained_by_action(changes: Tensor, one_hot_actions: Tensor) -> Tensor:
    """The share of the changes' energy that is left once each action's mean change is removed.

    It does not depend on scale, so it points at what the agent moves while that is still faint.
    """
    means = one_hot_actions.T @ changes / one_hot_actions.sum(dim=0).clamp(min=1)[:, None]
    left = (changes - one_hot_actions @ means).square().sum()
    return (left + 1e-10) / (changes.square().sum() + 1e-10)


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
