"""The optimiser that every learner uses."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

_NARROWEST_MATRIX, _MOMENTUM, _WEIGHT_DECAY = 17, 0.9, 0.05
# Each round of this polynomial takes a matrix's singular values nearer to 1 (Jordan et al. 2024).
_POLYNOMIAL, _ROUNDS = (3.4445, -4.775, 2.0315), 4


class Optimiser:
    """Adam over modules that each have their own learning rate.

    With a `matrix_rate`, the wide weight matrices of the first module take Muon's steps instead,
    which are equally long in every direction, so that rare cases are learned too.
    """

    def __init__(
        self, modules: Iterable[tuple[nn.Module | None, float]], matrix_rate: float = 0
    ) -> None:
        groups: list[dict[str, Any]] = [
            {"params": [each for each in module.parameters() if each.requires_grad], "lr": rate}
            for module, rate in modules
            if module is not None
        ]
        self._rates = [group["lr"] for group in groups]
        self._adam = torch.optim.Adam(groups, fused=True)
        self._matrix_rate = matrix_rate
        self._matrices = [
            (each, torch.zeros_like(each))
            for each in (groups[0]["params"] if matrix_rate else ())
            if each.dim() == 2 and min(each.shape) >= _NARROWEST_MATRIX
        ]

    def step(self, loss: Tensor, rate_factor: float) -> None:
        for group, rate in zip(self._adam.param_groups, self._rates, strict=True):
            group["lr"] = rate * rate_factor
        self._adam.zero_grad()
        if loss.requires_grad:  # it does not if all that it depends on is frozen
            loss.backward()
            self._step_matrices(self._matrix_rate * rate_factor)
            self._adam.step()

    def state(self) -> dict[str, Any]:
        state = {str(index): each for index, each in self._adam.state_dict()["state"].items()}
        return state | {f"matrix{index}": each for index, (_, each) in enumerate(self._matrices)}

    def restore(self, state: dict[str, Any]) -> None:
        moments = {int(index): each for index, each in state.items() if index.isdigit()}
        self._adam.load_state_dict(self._adam.state_dict() | {"state": moments})
        for index, (_, momentum) in enumerate(self._matrices):
            momentum.copy_(state[f"matrix{index}"])

    @torch.no_grad()
    def _step_matrices(self, rate: float) -> None:
        for weights, momentum in self._matrices:
            if (gradient := weights.grad) is None:
                continue
            weights.grad = None  # so that Adam skips them
            momentum.lerp_(gradient, 1 - _MOMENTUM)
            direction = _orthogonalised(gradient.lerp(momentum, _MOMENTUM))
            weights.mul_(1 - rate * _WEIGHT_DECAY).sub_(direction, alpha=rate)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """torch.optim.Muon does this in bfloat16, which most CPUs are slow at."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = _POLYNOMIAL
    matrix = matrix / (matrix.norm() + 1e-12)
    for _ in range(_ROUNDS):
        square = matrix @ matrix.T
        matrix = matrix.addmm(
            square.addmm(square, square, beta=cubic, alpha=quintic), matrix, beta=linear
        )
    return matrix
