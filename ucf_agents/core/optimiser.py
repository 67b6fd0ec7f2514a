"""The optimiser of every learner: AdamW, with Muon for chosen matrices."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

from ucf_agents.core.memory import reuse_freed_blocks

_NARROWEST_MATRIX = 17
_MOMENTUM = 0.9
_WEIGHT_DECAY = 0.05
# Each round of this polynomial takes a matrix's singular values nearer to 1 (Jordan et al. 2024).
_POLYNOMIAL = (3.4445, -4.775, 2.0315)
_ROUNDS = 4

# Intel processors are many times slower on subnormal floats, those below 1e-38, and the momentum
# of a dead unit decays to one. Values that are far too small to move a weight are set to zero
# before they, or their products, can get there. Switching the processor to flush them instead
# would reach only this thread, and would leak into any thread that starts meanwhile.
_SMALLEST_GRADIENT = 1e-15
_SMALLEST_MOMENTUM = 1e-20
_SMALLEST_SQUARE = 1e-35
_SMALLEST_SHARE_OF_MATRIX = 1e-8
_CLEAR_EVERY = 100


class Optimiser:
    """AdamW over modules that each have their own learning rate.

    With a `matrix_rate`, the wide weight matrices among `for_muon` take Muon's steps instead,
    which are equally long in every direction, so that rare cases are learned too.
    """

    def __init__(
        self,
        modules: Iterable[tuple[nn.Module | None, float]],
        matrix_rate: float = 0,
        weight_decay: float = 0,
        for_muon: Iterable[Tensor] = (),
    ) -> None:
        reuse_freed_blocks()
        groups: list[dict[str, Any]] = [
            {"params": [each for each in module.parameters() if each.requires_grad], "lr": rate}
            for module, rate in modules
            if module is not None
        ]
        self._parameters = [each for group in groups for each in group["params"]]
        self._rates = [group["lr"] for group in groups]
        # Torch's quick Adam would copy a matrix that is stored by columns, at every step. It gets
        # the transpose instead, which is the same memory, stored by rows.
        self._transposes = {
            each: each.detach().T
            for each in self._parameters
            if each.dim() == 2 and not each.is_contiguous()
        }
        for group in groups:
            group["params"] = [self._transposes.get(each, each) for each in group["params"]]
        self._adam = torch.optim.AdamW(groups, weight_decay=weight_decay, fused=True)
        self._matrix_rate = matrix_rate
        self._matrices = [
            (each, torch.zeros_like(each))
            for each in (for_muon if matrix_rate else ())
            if each.dim() == 2 and min(each.shape) >= _NARROWEST_MATRIX
        ]
        self._steps = 0

    def step(self, loss: Tensor, rate_factor: float = 1) -> None:
        if not loss.requires_grad:  # all that it depends on is frozen
            return
        for group, rate in zip(self._adam.param_groups, self._rates, strict=True):
            group["lr"] = rate * rate_factor
        for weights in self._parameters:
            weights.grad = None
        loss.backward()
        self._clear_tiny_values()
        self._step_matrices(self._matrix_rate * rate_factor)
        for weights, transpose in self._transposes.items():
            transpose.data = weights.data.T  # they would part when a model is copied or moved
            transpose.grad = None if weights.grad is None else weights.grad.T
        self._adam.step()
        self._steps += 1

    def state(self) -> dict[str, Any]:
        moments = self._adam.state_dict()["state"]
        state = {str(index): self._turned(index, each) for index, each in moments.items()}
        momenta = {f"matrix{index}": each for index, (_, each) in enumerate(self._matrices)}
        return state | momenta | {"steps": self._steps}

    def restore(self, state: dict[str, Any]) -> None:
        saved = {int(index): each for index, each in state.items() if index.isdigit()}
        moments = {index: self._turned(index, each) for index, each in saved.items()}
        self._adam.load_state_dict(self._adam.state_dict() | {"state": moments})
        for index, (_, momentum) in enumerate(self._matrices):
            momentum.copy_(state[f"matrix{index}"])
        self._steps = state.get("steps", 0)

    def _turned(self, index: int, moments: dict[str, Tensor]) -> dict[str, Tensor]:
        """From the shape of a parameter to the shape in which Adam has it, or back."""
        if self._parameters[index] not in self._transposes:
            return moments
        return {name: each.t().contiguous() for name, each in moments.items()}

    def _clear_tiny_values(self) -> None:
        for weights in self._parameters:
            if weights.grad is not None:
                _zero_below(_SMALLEST_GRADIENT, weights.grad)
        if self._steps % _CLEAR_EVERY:
            return
        for moments in self._adam.state.values():
            _zero_below(_SMALLEST_MOMENTUM, moments["exp_avg"])
            _zero_below(_SMALLEST_SQUARE, moments["exp_avg_sq"])
        for _, momentum in self._matrices:
            _zero_below(_SMALLEST_MOMENTUM, momentum)

    @torch.no_grad()
    def _step_matrices(self, rate: float) -> None:
        for weights, momentum in self._matrices:
            gradient = weights.grad
            if gradient is None:
                continue
            weights.grad = None  # so that Adam skips them
            momentum.lerp_(gradient, 1 - _MOMENTUM)
            direction = _orthogonalised(gradient.lerp(momentum, _MOMENTUM))
            weights.mul_(1 - rate * _WEIGHT_DECAY)
            weights.sub_(direction, alpha=rate)


def minimise(loss: Callable[[int], Tensor], module: nn.Module, rate: float, updates: int) -> None:
    """Fit a small network. `loss` gets the number of the update, and draws its own batch."""
    optimiser = Optimiser([(module, rate)])
    for update in range(updates):
        optimiser.step(loss(update), falling_rate(update / updates))


def falling_rate(progress: float) -> float:
    """The factor on a learning rate: 1 for the first half of training, and then down to 0."""
    return min(1, 2 - 2 * progress)


def _zero_below(smallest: float, values: Tensor) -> None:
    torch.hardshrink(values, smallest, out=values)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """torch.optim.Muon does this in bfloat16, which most CPUs are slow at."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    linear, cubic, quintic = _POLYNOMIAL
    matrix = matrix / (matrix.norm() + 1e-12)
    _zero_below(_SMALLEST_SHARE_OF_MATRIX, matrix)
    for _ in range(_ROUNDS):
        square = matrix @ matrix.T
        higher_powers = square.addmm(square, square, beta=cubic, alpha=quintic)
        matrix = matrix.addmm(higher_powers, matrix, beta=linear)
    return matrix
