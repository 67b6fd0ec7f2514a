"""Reading a stored agent of either kind."""

from typing import Any

from torch import nn

from ucf_agents.agents.ddqn import DDQN
from ucf_agents.agents.sac import SAC
from ucf_agents.core.compute import Device, pick_device
from ucf_agents.pretraining.representation import Representation
from ucf_agents.storage import trees
from ucf_agents.storage.files import PathLike

AGENTS: dict[str, type[DDQN] | type[SAC]] = {"ddqn": DDQN, "sac": SAC}


def load_agent(
    source: PathLike,
    device: Device = "auto",
    *,
    encoder: nn.Module | None = None,
    trust_code: bool = False,
) -> Any:
    """Read a saved `DDQN` or `SAC`, or a bundled one by name: "random-maze", "catcher" or "pong".

    If it was made with an encoder of your own, pass a new module of the same class as `encoder`.
    Code that came with the folder runs only with `trust_code`.
    """
    folder = trees.locate(source, trust_code)
    device = pick_device(device)
    tree = trees.load(folder, "agent")
    with trees.reading(folder, "agent"):
        representation = Representation.from_tree(tree["representation"], encoder).to(device)
        return AGENTS[tree["algorithm"]].from_tree(tree, representation)
