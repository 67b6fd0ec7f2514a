from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest
import torch

from ucf_agents import LatentPlanner, evaluate, load_agent
from ucf_agents.planning.search import search
from ucf_envs.worlds.maze_generation import distances

MAZE, DISCOUNT = "UCF/RandomMaze-v0", 0.9


def equation_8(model, latent, action, depth, breadth):
    if depth == 0:
        return model.q_values(latent)[0, action].item()
    after, rewards, discounts = (each[:, action] for each in model.imagine(latent))
    best = model.q_values(after)[0].topk(breadth).indices
    future = max(equation_8(model, after, each, depth - 1, breadth) for each in best)
    return rewards.item() + discounts.item() * future


def perfect_model(walls):
    """The true maze, with (row, column) for a latent."""
    steps = torch.tensor(distances(walls[None], np.array([1, 6]))[0]).float()
    moves, free = torch.tensor([[-1, 0], [1, 0], [0, -1], [0, 1]]), torch.tensor(walls == 0)

    def imagine(cells):
        targets = cells.long()[:, None] + moves
        after = torch.where(free[targets[..., 0], targets[..., 1], None], targets, cells[:, None])
        found = (after == torch.tensor([1, 6])).all(dim=2)
        return after, torch.where(found, 1, -0.1), DISCOUNT * ~found

    def q_values(cells):
        after, rewards, discounts = imagine(cells)
        fading = DISCOUNT ** (steps[after[..., 0].long(), after[..., 1].long()] - 1)
        return rewards + discounts * (fading - 0.1 * (1 - fading) / (1 - DISCOUNT))

    return SimpleNamespace(q_values=q_values, imagine=imagine, resolution=torch.full((2,), 0.1))


@torch.no_grad()
@pytest.mark.parametrize(("depth", "breadth"), [(0, 3), (1, 3), (3, 3), (3, 4), (4, 2), (6, 1)])
def test_it_equals_a_recursive_reading_of_the_equations(young_agent, depth, breadth):
    obs, _ = gym.make_vec(MAZE, 3, random_start=True).reset(seed=0)
    model = young_agent.world_model
    expected = [
        [sum(equation_8(model, z[None], a, d, breadth) for d in range(depth + 1)) for a in range(4)]
        for z in model.encode(obs)
    ]
    values = LatentPlanner(young_agent, depth, breadth).q_values(obs)
    assert np.allclose(values.cpu(), expected, atol=1e-4)


@pytest.mark.parametrize("depth", [1, 3, 9])
def test_with_a_perfect_model_and_exact_values_it_acts_optimally(depth):
    env = gym.make(MAZE)
    for level in range(15):
        _, info = env.reset(options={"level": level})
        model, best, total, ended = (
            perfect_model(info["uncontrollable"]),
            env.unwrapped.optimal_return(),
            0,
            False,
        )
        while not ended:
            root = torch.tensor(info["controllable"][None]).float()
            _, reward, *flags, info = env.step(search(model, root, depth, 3).values.argmax().item())
            total, ended = total + reward, any(flags)
        assert total == pytest.approx(best)


def test_merging_equal_nodes_saves_work_and_changes_no_value():
    model, sizes = perfect_model(gym.make(MAZE).reset(seed=0)[1]["uncontrollable"]), []
    counting = SimpleNamespace(**vars(model))
    counting.imagine = lambda cells: sizes.append(len(cells)) or model.imagine(cells)
    roots = torch.tensor([[5.0, 1], [1, 6]])
    merged, whole = (
        search(counting, roots, 8, 3),
        search(SimpleNamespace(**vars(model) | {"resolution": None}), roots, 8, 3),
    )
    assert torch.allclose(merged.values, whole.values)
    assert len(sizes) == 8  # one call a level, for both roots
    assert max(sizes) <= 2 * 36


def test_the_imagined_path_is_what_then_happens():
    env, agent = gym.make(MAZE), load_agent("random-maze")
    obs, _ = env.reset(options={"level": 0, "state": {"agent": (5, 1)}})
    plan = LatentPlanner(agent, depth=11, breadth=2).plan(obs)
    assert plan.actions[0] == LatentPlanner(agent, depth=11, breadth=2).act(obs)
    assert (plan.latents.uncontrollable == plan.latents.uncontrollable[0]).all()
    for action, imagined in zip(
        plan.actions[: plan.length], plan.latents.controllable[1:], strict=False
    ):
        obs, _, terminated, _, _ = env.step(action)
        assert torch.allclose(agent.representation.encode(obs).controllable, imagined, atol=0.1)
    assert terminated


def test_in_catcher_zu_is_rolled_forward():
    env, agent = gym.make("UCF/Catcher-v0"), load_agent("catcher")
    obs, _ = env.reset(seed=0)
    plan = LatentPlanner(agent, depth=3).plan(obs)
    for action in plan.actions:
        obs, *_ = env.step(action)
    true, path = agent.representation.encode(obs).uncontrollable, plan.latents.uncontrollable
    assert (path[-1] - true).norm() < 0.5 * (path[0] - true).norm()


def test_a_tree_too_large_for_memory_is_refused_up_front(young_agent):
    assert LatentPlanner(young_agent, depth=9).plan(gym.make(MAZE).reset()[0]).actions.shape == (9,)
    with pytest.raises(ValueError, match="Lower depth or breadth"):
        LatentPlanner(load_agent("catcher"), depth=30)


def test_a_deep_search_in_a_still_maze_is_optimal_and_expands_each_place_once(monkeypatch):
    agent = load_agent("random-maze")
    imagine, rows = agent.world_model.imagine, []
    monkeypatch.setattr(agent.world_model, "imagine", lambda z: rows.append(len(z)) or imagine(z))
    planner = LatentPlanner(agent)
    best = evaluate("optimal", "UCF/RandomMaze-v0", 200)
    assert evaluate(planner, "UCF/RandomMaze-v0", 200) == pytest.approx(best)
    assert (planner.depth, sum(rows) / 200 / 9.3 < 100) == (32, True)
