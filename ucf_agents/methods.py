"""The built-in methods, registered as a user's would be, and the names that need to know them."""

from ucf_agents.agents.ddqn import load_agent
from ucf_agents.pretraining.method import register_method
from ucf_agents.pretraining.methods.forward_vae import ForwardVAE
from ucf_agents.pretraining.methods.multistep_inverse import MultistepInverse
from ucf_agents.pretraining.methods.ucf import UCF
from ucf_agents.pretraining.methods.vae import CCIVAE, Autoencoder
from ucf_agents.pretraining.pretrain import pretrain
from ucf_agents.pretraining.representation import Representation, load_representation
from ucf_agents.things.method import Things

__all__ = ["Representation", "load_agent", "load_representation", "pretrain", "register_method"]

register_method("ucf", UCF)
register_method("multistep-inverse", MultistepInverse)
register_method("autoencoder", Autoencoder)
register_method("cci-vae", CCIVAE)
register_method("forward-vae", ForwardVAE)
register_method("things", Things)
