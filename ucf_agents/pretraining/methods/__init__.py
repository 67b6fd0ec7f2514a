"""The built-in methods. Importing this package registers them."""

from ucf_agents.pretraining.method import register_method
from ucf_agents.pretraining.methods.forward_vae import ForwardVAE
from ucf_agents.pretraining.methods.multistep_inverse import MultistepInverse
from ucf_agents.pretraining.methods.things import Things
from ucf_agents.pretraining.methods.ucf import UCF
from ucf_agents.pretraining.methods.vae import CCIVAE, Autoencoder

register_method("ucf", UCF)
register_method("multistep-inverse", MultistepInverse)
register_method("autoencoder", Autoencoder)
register_method("cci-vae", CCIVAE)
register_method("forward-vae", ForwardVAE)
register_method("things", Things)
