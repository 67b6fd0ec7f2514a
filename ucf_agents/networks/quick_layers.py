"""Two of torch's layers written out, because on the CPU its own are several times slower."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805


class Selu(nn.Module):
    """SELU from `exp`, where torch uses `expm1`."""

    def forward(self, values: Tensor) -> Tensor:
        return _Selu.apply(values)


class _Selu(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        below = values.clamp(max=0).exp_().sub_(1).mul_(_SELU_ALPHA)
        outputs = below.add_(values.relu()).mul_(_SELU_SCALE)
        context.save_for_backward(outputs)
        return outputs

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        [outputs] = context.saved_tensors
        return torch.ops.aten.elu_backward(gradient, _SELU_ALPHA, _SELU_SCALE, 1, True, outputs)


class DoublingToPixels(nn.ConvTranspose2d):
    """A 4×4 transposed convolution of stride 2, for few output channels."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 4, stride=2, padding=1)

    def forward(self, input: Tensor, output_size: Any = None) -> Tensor:
        count, _, rows, columns = input.shape
        taps = self.weight.flatten(1).T.expand(count, -1, -1) @ input.flatten(2)
        taps = taps.view(count, self.out_channels, 4, 4, rows, columns)
        for axis, shift in ((-2, (0, 0, 1, -1)), (-1, (1, -1, 0, 0))):
            first, second, third, fourth = taps.unbind(2)
            even = second + pad(fourth, shift)
            odd = third + pad(first, [-s for s in shift])
            taps = torch.stack([even, odd], dim=axis).flatten(axis - 1, axis)
        return taps + self.get_parameter("bias")[:, None, None]
