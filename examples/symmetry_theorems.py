"""The two theorems of the symmetry paper at work, with the bundled Forward-VAE."""

import gymnasium as gym
import numpy as np

from ucf_agents import load_representation
from ucf_agents.analysis import measure

GRIDWORLD, SIZE = "ucf_envs:UCF/CyclicGridworld-v0", 10
model = load_representation("cyclic-gridworld")


def still_images(**options):
    world = gym.make(GRIDWORLD, **options).unwrapped
    return world.draw(world.all_states())


print("1. Still images do not determine the physics.")
plain, permuted = ({f.tobytes() for f in still_images(permutation_seed=s)} for s in (None, 0))
print(f"   The plain and a permuted world show the same {len(plain)} images: {plain == permuted}")
for name, seed in (("plain", None), ("permuted", 0)):
    error = measure(model, permutation_seed=seed)["equivariance_error"]
    print(f"   Equivariance error of the plain world's model in the {name} world: {error:.4f}")

print("2. Two dimensions are too few for a linear disentangled latent.")
# With one dimension an axis, a step multiplies it by some a, and a full turn needs a^SIZE = 1.
roots = np.exp(2j * np.pi * np.arange(SIZE) / SIZE)
factors = roots[np.abs(roots.imag) < 1e-9].real.round()
cells = list(np.ndindex(SIZE, SIZE))
most = max(len({(a**row, b**column) for row, column in cells}) for a in factors for b in factors)
print(f"   The real factors are {factors.tolist()}, so 2-D tells apart {most} positions.")

# Reach every position from the first one by the learned matrices alone.
latents = model.encode(still_images()).controllable.cpu().numpy()
_, down, _, right = model.action_matrices().cpu().numpy()
power = np.linalg.matrix_power
reached = np.array([power(down, row) @ power(right, column) @ latents[0] for row, column in cells])
nearest = np.linalg.norm(reached[:, None] - latents, axis=2).argmin(axis=1)
told_apart = (nearest == np.arange(len(cells))).sum()
print(f"   The 4-D Forward-VAE tells apart {told_apart} of {len(cells)}.")
