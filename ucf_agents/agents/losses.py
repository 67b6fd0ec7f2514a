"""Double Q-learning as pure functions."""

from torch import Tensor
from torch.nn.functional import mse_loss


def double_q_loss(
    values: Tensor, rewards: Tensor, discounts: Tensor, next_online: Tensor, next_target: Tensor
) -> Tensor:
    """Mean squared error of Q-values against `reward + discount · Q_target(next, best action)`.

    The online network chooses the best action, and the target network values it. `values`,
    `rewards` and `discounts` are (batch, tried actions), and the next values have one more axis
    for the next action. The targets get no gradient.
    """
    best = next_online.argmax(dim=-1, keepdim=True)
    targets = rewards + discounts * next_target.gather(-1, best)[..., 0]
    return (values - targets.detach()).square().mean()


def with_observed(imagined: Tensor, actions: Tensor, observed: Tensor) -> Tensor:
    """Imagined outcomes, (batch, actions, ...), with the true one in place for the action taken."""
    taken = actions.view(-1, *[1] * (imagined.dim() - 1)).expand_as(observed[:, None])
    return imagined.scatter(1, taken, observed[:, None])


def outcome_losses(predicted: Tensor, rewards: Tensor, discounts: Tensor) -> dict[str, Tensor]:
    """Errors of predictions, (batch, 2), of the reward and the discount."""
    return {
        "reward": mse_loss(predicted[:, 0], rewards),
        "discount": mse_loss(predicted[:, 1], discounts),
    }
