"""How a latent moves: the networks Tc and Tu, or a matrix for each action."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ucf_agents.core.latent import Sizes
from ucf_agents.networks.layers import mlp
from ucf_agents.networks.predictors import of_actions, predictor
from ucf_agents.networks.scaler import Scaler


class Dynamics(nn.Module):
    """Predictions in the encoder's own units, from latents that are zc and zu side by side."""

    uncontrollable: nn.Module | None

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.sizes = sizes
        self.scaler = Scaler(sizes)
        self.uncontrollable = None

    def next_controllable(self, latents: Tensor, actions: Tensor | None = None) -> Tensor:
        """The next zc for the given actions, or (batch, actions, zc) for all."""
        raise NotImplementedError

    def next_uncontrollable(self, latents: Tensor) -> Tensor:
        return latents[:, self.sizes.controllable :]

    def losses(
        self, now: Tensor, actions: Tensor, after: Tensor, moving: bool
    ) -> dict[str, Tensor]:
        """Errors on frozen latents, in standard units. Tu's counts only if zu is `moving`."""
        size = self.sizes.controllable
        scale = self.scaler.scale
        errors = {"transition": (self.next_controllable(now, actions) - after[:, :size]) / scale[0]}
        if moving and self.uncontrollable:
            errors["drift"] = (self.next_uncontrollable(now) - after[:, size:]) / scale[-1]
        if self.sizes.is_continuous:  # a push is small beside the jumps of what leaves the view
            return {name: (error.square() + 1e-4).sqrt().mean() for name, error in errors.items()}
        return {name: error.square().mean() for name, error in errors.items()}


class NetworkDynamics(Dynamics):
    def __init__(
        self,
        sizes: Sizes,
        kind: str,
        widths: Sequence[int],
        residual: bool,
        uncontrollable_widths: Sequence[int] = (128,),
        detach_uncontrollable: bool = True,
    ) -> None:
        super().__init__(sizes)
        self.residual = residual
        self.detach_uncontrollable = detach_uncontrollable
        # The paper's networks go on from pretraining in the units they learned in.
        self.standardises = kind == "gated"
        self.controllable = predictor(kind, self.scaler, widths, sizes.controllable)
        if sizes.uncontrollable:
            widths = (sizes.uncontrollable, *uncontrollable_widths, sizes.uncontrollable)
            self.uncontrollable = mlp(widths, nn.ReLU if self.standardises else nn.Tanh)

    def next_controllable(self, latents: Tensor, actions: Tensor | None = None) -> Tensor:
        part = slice(self.sizes.controllable)
        inputs = latents.detach()
        if not self.detach_uncontrollable:
            inputs = torch.cat([inputs[:, part], latents[:, part.stop :]], dim=1)
        outputs = self.controllable(inputs, actions)
        return self._added(latents if actions is not None else latents[:, None], outputs, part)

    def next_uncontrollable(self, latents: Tensor) -> Tensor:
        part = slice(self.sizes.controllable, None)
        if self.uncontrollable is None:
            return latents[:, part]
        inputs = self.scaler(latents) if self.standardises else latents
        return self._added(latents, self.uncontrollable(inputs[:, part]), part)

    def _added(self, latents: Tensor, outputs: Tensor, part: slice) -> Tensor:
        if self.standardises:
            outputs = outputs * self.scaler.scale[part]
        return latents[..., part] + outputs if self.residual else outputs


class MatrixDynamics(Dynamics):
    """Each action has a 2×2 block on its group's plane, and is the identity on the others."""

    on_plane: Tensor

    def __init__(
        self, sizes: Sizes, groups: Sequence[int], exact_rotations: bool, start: str
    ) -> None:
        super().__init__(sizes)
        self.exact_rotations = exact_rotations
        block = torch.ones(2, 2) if start == "ones" else torch.eye(2)
        count = len(groups)
        self.moves = nn.Parameter(
            torch.zeros(count) if exact_rotations else block.repeat(count, 1, 1)
        )
        planes = torch.eye(sizes.controllable // 2)[list(groups)].diag_embed()
        self.register_buffer("on_plane", planes, persistent=False)

    def next_controllable(self, latents: Tensor, actions: Tensor | None = None) -> Tensor:
        blocks = (
            _rotations(self.moves.cos(), self.moves.sin()) if self.exact_rotations else self.moves
        )
        each = torch.einsum("aij,nj->nai", self._placed(blocks), latents)
        return each if actions is None else of_actions(each, actions)

    @torch.no_grad()
    def matrices(self) -> Tensor:
        if not self.exact_rotations:
            return self._placed(self.moves)
        # Rounding to float32 alone leaves a determinant up to 1e-7 from one, which long products
        # amplify. Of the angles within 2e-6, take the one that rounds best.
        angles = self.moves.cpu().double()[:, None] + torch.linspace(-2e-6, 2e-6, 201).double()
        pairs = torch.stack([angles.cos(), angles.sin()]).float()
        best = (pairs.double().square().sum(dim=0) - 1).abs().argmin(dim=1)
        cosines, sines = pairs[:, torch.arange(len(best)), best].to(self.moves.device)
        return self._placed(_rotations(cosines, sines))

    def _placed(self, blocks: Tensor) -> Tensor:
        size = self.sizes.controllable
        on = self.on_plane[:, :, None, :, None]
        identity = torch.eye(size, device=blocks.device).view(size // 2, 2, size // 2, 2)
        return (on * blocks[:, None, :, None, :] + (1 - on) * identity).reshape(-1, size, size)


def _rotations(cosines: Tensor, sines: Tensor) -> Tensor:
    return torch.stack([cosines, -sines, sines, cosines], dim=1).view(-1, 2, 2)
