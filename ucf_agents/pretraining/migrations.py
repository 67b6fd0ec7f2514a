"""Bringing the weights and checkpoints of earlier releases up to today's networks."""

from typing import Any

from torch import nn

from ucf_agents.pretraining.method import Method

# Up to format version 2, a method with the "evidence" head trained an action reader of its own.
_READER = "reader.layers."


def rename_released_keys(_: nn.Module, weights: dict[str, Any], prefix: str, *__: Any) -> None:
    """Users' own state dicts from the first release hold the networks under `_model`."""
    for key in [key for key in weights if key.startswith(f"{prefix}_model.")]:
        weights[prefix + key.removeprefix(f"{prefix}_")] = weights.pop(key)


def drop_reader(_: nn.Module, weights: dict[str, Any], prefix: str, *__: Any) -> None:
    for key in [key for key in weights if key.startswith(prefix + _READER)]:
        del weights[key]


def optimiser_without_reader(checkpoint: dict[str, Any], model: Method) -> dict[str, Any]:
    """Adam's state is stored by index, and the reader came after the encoder and the decoder."""
    moments: dict[str, Any] = checkpoint["optimisers"]["encoder"]
    dropped = sum(key.startswith(_READER) for key in checkpoint["weights"])
    if not dropped or hasattr(model, "reader"):
        return moments
    first = len(list(nn.ModuleList(filter(None, [model.encoder, model.decoder])).parameters()))
    before = {key: each for key, each in moments.items() if int(key) < first}
    after = {
        str(int(key) - dropped): each
        for key, each in moments.items()
        if int(key) >= first + dropped
    }
    return before | after
