"""Make the pictures in docs/images."""

import runpy
from pathlib import Path

import gymnasium as gym
import imageio.v3 as imageio
from atari import RANDOM_STEPS, STICKY, for_things
from grid_views import room
from make_tables import runs_by_arm
from matplotlib.ticker import EngFormatter
from minigrid.wrappers import RGBImgPartialObsWrapper

from ucf_agents import (
    GridPlanner,
    LatentPlanner,
    ObjectPlanner,
    collect,
    explore_grid,
    explore_objects,
    load_agent,
    load_grid_model,
    pretrain,
)
from ucf_agents.analysis import (
    compare,
    plot_grid_plan,
    plot_imagined_plan,
    plot_rules,
    plot_swaps,
    plot_things,
    record_gif,
)
from ucf_agents.core.figures import new_figure
from ucf_agents.inspection.drawing import colour
from ucf_envs import HELD_OUT_LEVEL

IMAGES = Path(__file__).parent.parent / "docs" / "images"
WORLDS = {
    "random-maze": ("UCF/RandomMaze-v0", {}),
    "quadruple-maze": ("UCF/QuadrupleMaze-v0", {"max_episode_steps": 9}),
    "catcher": ("UCF/Catcher-v0", {}),
    "cyclic-gridworld": ("UCF/CyclicGridworld-v0", {"goal": (1, 8)}),
}

for name, (env_id, options) in WORLDS.items():
    env = gym.make(env_id, render_mode="rgb_array", **options)
    env.action_space.seed(0)
    policy = env.action_space.sample if name == "quadruple-maze" else env.unwrapped.optimal_action
    frames = []
    for seed in range(4):
        env.reset(seed=seed)
        frames.append(env.render())
        while not any(env.step(policy())[2:4]):
            frames.append(env.render())
        frames.append(env.render())
    imageio.imwrite(IMAGES / f"{name}.gif", frames, duration=200, loop=0)

maze = gym.make("UCF/RandomMaze-v0", start_level=HELD_OUT_LEVEL)
record_gif(LatentPlanner(load_agent("random-maze"), 9), maze, IMAGES / "watch.gif", frames=31)

frame, _ = gym.make("UCF/LargeMaze-v0", size=49, style="corridors").reset(seed=0)
plot_grid_plan(GridPlanner(load_grid_model("large-maze")), frame).savefig(IMAGES / "large-maze.png")

sokoban = load_grid_model("sokoban")
plot_rules(sokoban).savefig(IMAGES / "sokoban-rules.png")
env = gym.make("UCF/Sokoban-v0", render_mode="rgb_array", start_level=HELD_OUT_LEVEL)
frames = []
for seed in range(3):
    plan = GridPlanner(sokoban).plan(env.reset(seed=seed)[0])
    frames.append(env.render())
    for action in plan.actions:
        env.step(action)
        frames.append(env.render())
    frames += frames[-1:] * 5
imageio.imwrite(IMAGES / "sokoban.gif", frames, duration=120, loop=0)

rooms = [room(name, RGBImgPartialObsWrapper) for name in ("KeyCorridorS3R1", "KeyCorridorS3R2")]
corridor = room("KeyCorridorS4R3", RGBImgPartialObsWrapper)
record_gif(GridPlanner(explore_grid(rooms)), corridor, IMAGES / "belief.gif", frames=70)

crafter = load_grid_model("crafter")
plot_rules(crafter).savefig(IMAGES / "crafter-rules.png")
game = gym.make("ucf_agents.integrations.crafter:Crafter-v1")
record_gif(GridPlanner(crafter), game, IMAGES / "crafter.gif", frames=70)

agent = load_agent("random-maze")
envs = gym.make_vec("UCF/RandomMaze-v0", 32, random_start=True)
agent.representation.fit_decoder(collect(envs, 20_000))
unseen = gym.make_vec("UCF/RandomMaze-v0", 4, random_start=True, start_level=HELD_OUT_LEVEL)
plot_swaps(agent.representation, unseen.reset(seed=0)[0]).savefig(IMAGES / "swaps.png")
rows = "######## #.#...K# #.#.##.# #A.....# #......# #.##.#.# #..#.### ########"
maze = gym.make("UCF/RandomMaze-v0", layout=rows.replace(" ", "\n"))
start, goal, between = (
    maze.reset(seed=0, options={"state": {"agent": (3, column)}})[0] for column in (1, 5, 3)
)
figure = plot_imagined_plan(LatentPlanner(agent), start, goal=goal, avoid=[between])
figure.savefig(IMAGES / "imagined-plan.png")

pong = for_things("Pong", STICKY)
record_gif(LatentPlanner(load_agent("pong"), 0), pong, IMAGES / "pong.gif", frames=135)
data = collect(for_things("MsPacman"), RANDOM_STEPS)
figure = plot_things(pretrain(data, "things"), data.frames[100:400:50])
figure.savefig(IMAGES / "things.png")

juggler = runpy.run_path(str(IMAGES.parents[1] / "examples" / "juggler.py"))["Juggler"]
names = {"yellow": "paddle", "red": "ball", "white": "cloud"}
planner = ObjectPlanner(explore_objects(juggler(), 4000).renamed(names))
record_gif(planner, juggler(), IMAGES / "juggler.gif", frames=70)

if Path("runs/tutorial").exists():  # which the code of docs/tutorial.md leaves behind
    compare("runs/tutorial").plot().savefig(IMAGES / "tutorial.png")

figure = new_figure(10, 4.2)
for axes, x in zip(figure.subplots(1, 2), ("seconds", "env_steps"), strict=True):
    for index, (arm, runs) in enumerate(runs_by_arm("sb3").items()):
        for run in runs:
            points = [(p[x], p.get("planner_success", p["success"])) for p in run["curve"]]
            label = None if run["seed"] else arm
            axes.plot(*zip(*points, strict=True), ".-", color=colour(index), label=label)
    axes.axhline(0.95, color="grey", linestyle=":")
    axes.set(xlabel=x.replace("_", " "), ylabel="success, a line a seed", xlim=0, ylim=(0.5, 1.01))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
figure.axes[0].legend()
figure.savefig(IMAGES / "against-sb3.png")
