"""Draw figure 3 of the (un)controllable features paper: three latents of one unseen maze."""

from pathlib import Path

import gymnasium as gym
import tyro

from ucf_agents import analysis, load_agent
from ucf_envs import HELD_OUT_LEVEL

ARMS = {"forward": "frozen", "inverse": "inverse", "end to end": "end-to-end"}


def main(sweep: tyro.conf.Positional[Path], seed: int = 0, out: Path = Path("runs/figures")):
    """Compare the encoders that `ucf reproduce four-arms` trained.

    Args:
        sweep: The folder that `ucf reproduce four-arms` wrote.
        seed: Which of its seeds to draw.
        out: The folder for three_latents.png.
    """
    agents = {name: load_agent(sweep / arm / f"seed-{seed}") for name, arm in ARMS.items()}
    env = gym.make("UCF/RandomMaze-v0", start_level=HELD_OUT_LEVEL)
    env.reset(seed=0)
    figure = analysis.plot_latent({name: each.representation for name, each in agents.items()}, env)
    out.mkdir(parents=True, exist_ok=True)
    figure.savefig(out / "three_latents.png")
    print(f"The figure is in {out}")


if __name__ == "__main__":
    tyro.cli(main)
