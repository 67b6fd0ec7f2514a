"""Losses as pure functions."""

import torch
from torch import Tensor


def contrastive(latents: Tensor, negatives: Tensor, contrast: float) -> Tensor:
    """Mean `exp(−contrast · distance)` between matching rows."""
    squared_distances = (latents - negatives).square().sum(dim=1)
    # Equal states are common in a batch, and the root's slope at zero is infinite.
    return torch.exp(-contrast * (squared_distances + 1e-12).sqrt()).mean()


def kl_from_standard_normal(mean: Tensor, log_variance: Tensor) -> Tensor:
    """A mean over elements, like the reconstruction loss that it is weighed against."""
    return 0.5 * (mean.square() + log_variance.exp() - log_variance - 1).mean()


def anisotropy(latents: Tensor) -> Tensor:
    """Mean squared difference between the batch's second moments and the identity."""
    moments = latents.T @ latents / len(latents)
    return (moments - torch.eye(len(moments), device=latents.device)).square().mean()


def reverse_gradient(values: Tensor) -> Tensor:
    """The same values, through which the gradient flows negated."""
    return 2 * values.detach() - values
