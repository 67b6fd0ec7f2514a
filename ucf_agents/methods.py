"""The built-in methods, registered as a user's would be, and the names that need to know them."""

from ucf_agents.agents.loading import load_agent
from ucf_agents.pretraining.method import register_method
from ucf_agents.pretraining.methods.ac_state import ACState
from ucf_agents.pretraining.methods.acro import ACRO
from ucf_agents.pretraining.methods.contrastive import Contrastive
from ucf_agents.pretraining.methods.forward_vae import ForwardVAE
from ucf_agents.pretraining.methods.keypoints import Keypoints
from ucf_agents.pretraining.methods.multistep_inverse import MultistepInverse
from ucf_agents.pretraining.methods.ucf import UCF
from ucf_agents.pretraining.methods.ucf_settings import UCF_FAMILY
from ucf_agents.pretraining.methods.vae import CCIVAE, Autoencoder
from ucf_agents.pretraining.pretrain import pretrain
from ucf_agents.pretraining.representation import Representation, load_representation
from ucf_agents.things.method import Things

__all__ = ["Representation", "load_agent", "load_representation", "pretrain", "register_method"]

for _name in UCF_FAMILY:
    register_method(_name, UCF)
register_method("keypoints", Keypoints)
register_method("acro", ACRO)
register_method("ac-state", ACState)
register_method("contrastive", Contrastive)
register_method("multistep-inverse", MultistepInverse)
register_method("autoencoder", Autoencoder)
register_method("cci-vae", CCIVAE)
register_method("forward-vae", ForwardVAE)
register_method("things", Things)
