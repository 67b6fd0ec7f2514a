"""Networks from a latent to some numbers for each action: Q, Tc, reward and discount."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from ucf_agents.core.latent import Sizes
from ucf_agents.networks.layers import mlp
from ucf_agents.networks.scaler import Scaler

_WAVES = 32
_GLIMPSE = 7


class Glimpse(nn.Module):
    """The cells of zu's map around zc, so that what is learned in one place holds in all."""

    last: Tensor
    neighbours: Tensor

    def __init__(self, shape: tuple[int, ...], margin: float) -> None:
        super().__init__()
        self.margin = margin
        cells = math.prod(shape)
        # Beyond the map's edge stands the index of one extra value, zero.
        indices = pad(torch.arange(cells).view(shape), [_GLIMPSE // 2] * 4, value=cells)
        neighbours = indices.unfold(0, _GLIMPSE, 1).unfold(1, _GLIMPSE, 1).flatten(2)
        self.register_buffer("last", torch.tensor(shape[::-1]) - 1.0, persistent=False)
        self.register_buffer("neighbours", neighbours.contiguous(), persistent=False)

    def forward(self, keypoint: Tensor, zu: Tensor) -> Tensor:
        middle = self.last / 2
        place = torch.addcmul(middle, keypoint.detach(), middle + self.margin).nan_to_num()
        column, row = place.round().clamp(min=0).minimum(self.last).long().unbind(dim=1)
        return pad(zu, [0, 1]).gather(1, self.neighbours[row, column])


class GatedPredictor(nn.Module):
    """ReLU layers, the first of which is scaled and shifted by sinusoids of zc.

    Whether a move is blocked is a product of where the agent is and where the walls are. A plain
    MLP has to piece that product together from sums, and learns it many times more slowly.
    """

    def __init__(self, scaler: Scaler, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.scaler = scaler
        self.sizes = scaler.sizes
        sizes = self.sizes
        inputs = self.sizes.latent
        self.glimpse = None
        if sizes.map_margin is not None:
            self.glimpse = Glimpse(sizes.uncontrollable_shape, sizes.map_margin)
            inputs += _GLIMPSE**2
        self.waves = nn.Linear(sizes.controllable, _WAVES)
        nn.init.normal_(self.waves.weight, std=2 / sizes.controllable**0.5)
        nn.init.uniform_(self.waves.bias, -torch.pi, torch.pi)
        self.gates = nn.Linear(_WAVES, 2 * widths[0])
        self.first = nn.Linear(inputs, widths[0])
        self.rest = mlp([*widths, sizes.actions * outputs])

    def forward(self, latents: Tensor, actions: Tensor | None = None) -> Tensor:
        """(batch, actions, outputs), or (batch, outputs) for the given actions."""
        inputs = self.scaler(latents)
        zc, zu = inputs.split([self.sizes.controllable, self.sizes.uncontrollable], dim=1)
        if self.glimpse:
            inputs = torch.cat([inputs, self.glimpse(latents[:, :2], zu)], dim=1)
        scale, shift = self.gates(self.waves(zc).sin()).chunk(2, dim=1)
        hidden = torch.addcmul(shift, 1 + scale, self.first(inputs)).relu()
        outputs = self.rest(hidden).unflatten(1, (self.sizes.actions, -1))
        return outputs if actions is None else of_actions(outputs, actions)


class TanhPredictor(nn.Module):
    """The paper's MLP. Its Q has an output for each action; the others take the action one-hot."""

    def __init__(self, sizes: Sizes, widths: Sequence[int], outputs: int, is_q: bool) -> None:
        super().__init__()
        self.actions = sizes.actions
        self.is_q = is_q
        ends = (sizes.latent + sizes.actions, outputs)
        if is_q:
            ends = (sizes.latent, sizes.actions * outputs)
        self.layers = mlp([ends[0], *widths, ends[1]], nn.Tanh)

    def forward(self, latents: Tensor, actions: Tensor | None = None) -> Tensor:
        if self.is_q:
            return self.layers(latents).unflatten(1, (self.actions, -1))
        one_hot = torch.eye(self.actions, device=latents.device)
        if actions is not None:
            return self.layers(torch.cat([latents, one_hot[actions]], dim=1))
        each_action = latents[:, None].expand(-1, self.actions, -1)
        return self.layers(torch.cat([each_action, one_hot.expand(len(latents), -1, -1)], dim=2))


class ContinuousPredictor(nn.Module):
    """ReLU layers on the standardised latent and a Box action."""

    def __init__(self, scaler: Scaler, widths: Sequence[int], outputs: int) -> None:
        super().__init__()
        self.scaler = scaler
        self.layers = mlp([scaler.sizes.latent + scaler.sizes.actions, *widths, outputs])

    def forward(self, latents: Tensor, actions: Tensor) -> Tensor:
        return self.layers(torch.cat([self.scaler(latents), actions], dim=1))


def predictor(
    kind: str, scaler: Scaler, widths: Sequence[int], outputs: int, is_q: bool = False
) -> nn.Module:
    if scaler.sizes.is_continuous:
        return ContinuousPredictor(scaler, widths, outputs)
    if kind == "gated":
        return GatedPredictor(scaler, widths, outputs)
    return TanhPredictor(scaler.sizes, widths, outputs, is_q)


def of_actions(values: Tensor, actions: Tensor) -> Tensor:
    """Row `i`'s entry for `actions[i]`, from (batch, actions, outputs)."""
    return values.take_along_dim(actions[:, None, None], dim=1)[:, 0]
