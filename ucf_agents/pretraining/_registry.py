"""The pretraining methods by name."""

from ucf_agents.pretraining._forward_vae import ForwardVAE
from ucf_agents.pretraining._method import Method
from ucf_agents.pretraining._multistep_inverse import MultistepInverse
from ucf_agents.pretraining._ucf import UCF
from ucf_agents.pretraining._vae import CCIVAE, Autoencoder
from ucf_envs._checks import unknown

METHODS: dict[str, type[Method]] = {
    "ucf": UCF,
    "multistep-inverse": MultistepInverse,
    "autoencoder": Autoencoder,
    "cci-vae": CCIVAE,
    "forward-vae": ForwardVAE,
}


def method_class(name: str) -> type[Method]:
    if name not in METHODS:
        raise ValueError(unknown("method", name, METHODS))
    return METHODS[name]
