"""Train the symmetry paper's models, and one with exact rotations, and draw its figures."""

from pathlib import Path

import gymnasium as gym
import torch
import tyro

from ucf_agents import analysis, collect, pretrain

MODELS = {
    "autoencoder": ("autoencoder", {}),
    "CCI-VAE, 2-D": ("cci-vae", {}),
    "CCI-VAE, 4-D": ("cci-vae", {"controllable_size": 4}),
    "Forward-VAE": ("forward-vae", {}),
    "exact rotations": ("forward-vae", {"exact_rotations": True}),
}


def main(out: Path = Path("runs/symmetry"), updates: int | None = None, seed: int = 0):
    """About four minutes, unless you ask for fewer updates than the presets'."""
    out.mkdir(parents=True, exist_ok=True)
    torch.set_num_threads(1)
    data = collect(gym.make_vec("ucf_envs:UCF/CyclicGridworld-v0", 32), 15_000, seed)
    models = {}
    for name, (method, config) in MODELS.items():
        models[name] = pretrain(data, method, seed, steps=updates, config=config, progress=True)
        scores = analysis.measure(models[name])
        print(f"{name}: orbit dispersion {scores['orbit_dispersion']:.4f}")

    forward, exact = models["Forward-VAE"], models.pop("exact rotations")
    figures = {
        "circles": analysis.plot_circles(forward),
        "traversals": analysis.plot_traversals(forward),
        "rollout": analysis.plot_rollout(forward),
        "determinants": analysis.plot_determinants(
            {"free blocks": forward, "exact rotations": exact}
        ),
        "forests": analysis.plot_action_accuracy(models),
    }
    for name, figure in figures.items():
        figure.savefig(out / f"{name}.png")
    print(f"The figures are in {out}")


if __name__ == "__main__":
    tyro.cli(main)
