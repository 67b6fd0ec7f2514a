"""The method "things", in small games whose every sprite is known."""

import json
import warnings

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO

from ucf_agents import (
    DDQN,
    AtariFrames,
    LatentPlanner,
    PlanningWarning,
    analysis,
    collect,
    evaluate,
    load_agent,
    load_representation,
    pretrain,
)
from ucf_agents.cli import main
from ucf_agents.integrations.sb3 import FrozenEncoder, LatentObservation, VecEnvAdapter
from ucf_agents.runs import RunConfig, run
from ucf_agents.things.latent import HEIGHT, PRESENT, SPEED_X, SPEED_Y, WIDTH, X, Y, parts_of

SIDE = 80
GROUND = 70
STEPS_OF_AN_EPISODE = 18
BERRIES = np.arange(6, SIDE, 12)


class Orchard(gym.Env):
    """A basket of two shades catches a falling apple, and picks up berries that lie still.

    A cloud drifts by itself, and has the shade of the basket's body.
    """

    action_space = gym.spaces.Discrete(3)

    def __init__(self, look="grey"):
        self.look = look
        shape = (SIDE, SIDE, 3) if look == "colour" else (SIDE, SIDE)
        self.observation_space = gym.spaces.Box(0, 255, shape, np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.basket, self.apple_x, self.cloud = 4 * self.np_random.integers(2, 17, size=3)
        self.apple_y = 12
        self.berries = np.ones(len(BERRIES), bool)
        return self.frame(), {}

    def step(self, action):
        self.basket = np.clip(self.basket + 4 * (action - 1), 0, SIDE - 8)
        self.apple_y += 3
        self.cloud = (self.cloud + 2) % (SIDE - 12)
        self.berries &= abs(BERRIES - self.basket - 4) > 2
        has_landed = self.apple_y >= GROUND - 6
        is_caught = abs(self.apple_x - self.basket - 3) <= 6
        return self.frame(), 10.0 * (has_landed and is_caught), bool(has_landed), False, {}

    def frame(self):
        frame = np.full((SIDE, SIDE), 40, np.uint8)
        frame[GROUND + 4 :] = 90
        frame[GROUND + 6 : GROUND + 8, BERRIES[self.berries]] = 160
        frame[2:6, self.cloud : self.cloud + 12] = 200
        frame[self.apple_y : self.apple_y + 2, self.apple_x : self.apple_x + 2] = 120
        frame[GROUND - 2 : GROUND, self.basket : self.basket + 8] = 250
        frame[GROUND : GROUND + 2, self.basket : self.basket + 8] = 200
        return np.stack([frame, frame // 2, 255 - frame], -1) if self.look == "colour" else frame


class Layers(Orchard):
    """The same game as MinAtar would show it: few cells, and a channel for each kind."""

    observation_space = gym.spaces.Box(0, 1, (20, 20, 4), bool)

    def __init__(self):
        pass

    def frame(self):
        frame = np.zeros((20, 20, 4), bool)
        frame[17, self.basket // 4, 0] = True
        frame[self.apple_y // 4, self.apple_x // 4, 1] = True
        frame[0, self.cloud // 4, 2] = True
        frame[19, BERRIES[self.berries] // 4, 3] = True
        return frame


class Scrolling(Orchard):
    look = "grey"
    wall = np.random.default_rng(0).integers(256, size=(20, 20), dtype=np.uint8)

    def frame(self):
        return np.roll(self.wall.repeat(4, 0).repeat(4, 1), self.basket, axis=1)


class ScrollingInAFrame(Scrolling):
    """The frame's hard edges stay put, and outweigh the faint scenery."""

    def frame(self):
        frame = super().frame() // 32
        frame[:, :4] = frame[:, -4:] = 255
        return frame


class ScrollingByItself(Scrolling):
    def frame(self):
        return np.roll(self.wall.repeat(4, 0).repeat(4, 1), self.apple_y, axis=1)


class Snowing(Orchard):
    def frame(self):
        snow = self.np_random.integers(4, size=(SIDE, SIDE), dtype=np.uint8)
        return super().frame() + snow


class Frozen(Orchard):
    def frame(self):
        return np.full((SIDE, SIDE), 40, np.uint8)


class Hiding(Orchard):
    """The basket shows only in the first few steps of an episode."""

    def frame(self):
        frame = super().frame()
        frame[:6] = 40  # no cloud, which could be taken for it
        if self.apple_y > 27:
            frame[GROUND - 2 : GROUND + 2] = 40
        return frame


gym.register("Orchard-v0", Orchard)


def stacked(env):
    return gym.wrappers.FrameStackObservation(env, 2)


def pretrained(env, steps=1500, updates=100):
    return pretrain(collect(stacked(env), steps), "things", steps=updates)


@pytest.fixture(scope="module")
def representation():
    return pretrained(Orchard(), updates=400)


def seen(representation, frames):
    return parts_of(torch.cat(representation.encode(frames), dim=1).numpy())


def after_moving_right(representation, game):
    env = stacked(game)
    env.reset(seed=3)
    frames, *_ = env.step(2)
    return seen(representation, frames[None])


def in_pixels(thing):
    x, y = (thing[[X, Y]] + 1) * SIDE / 2
    return [x, y, *(thing[[WIDTH, HEIGHT, SPEED_X, SPEED_Y]] * SIDE / 2)]


@pytest.mark.parametrize("look", ["grey", "colour"])
def test_each_sprite_is_one_thing_with_its_place_size_and_speed(representation, look):
    game = Orchard(look)
    representation = representation if look == "grey" else pretrained(Orchard(look))
    [player], [things], _ = after_moving_right(representation, game)
    apple, cloud = sorted(things[things[:, PRESENT] == 1], key=lambda each: each[WIDTH])
    assert in_pixels(player) == pytest.approx([game.basket + 4, GROUND, 8, 4, 4, 0], abs=1e-4)
    assert in_pixels(apple) == pytest.approx([game.apple_x + 1, 16, 2, 2, 0, 3], abs=1e-4)
    assert in_pixels(cloud) == pytest.approx([game.cloud + 6, 4, 12, 4, 2, 0], abs=1e-4)
    assert representation.diagnosis.ok


def test_what_stands_still_leaves_the_map_when_it_vanishes(representation):
    game = Orchard()
    game.reset(seed=0)
    for berries in (6, 3, 0):
        game.berries = np.arange(len(BERRIES)) < berries
        _, _, [still] = seen(representation, np.stack([game.frame()] * 2)[None])
        assert np.count_nonzero(still) == berries


def test_a_twin_that_rests_does_not_hide_the_player_where_random_play_never_went():
    class Fenced(Orchard):
        fence = 20

        def frame(self):
            self.basket = min(self.basket, self.fence)
            frame = super().frame()
            frame[:6] = 40
            frame[GROUND - 2 : GROUND + 2, self.basket : self.basket + 8] = 250
            frame[8:11:2, ::3] = 250  # dashes of the player's shade, in every frame
            return frame

    representation = pretrained(Fenced(), updates=5)
    game = Fenced()
    game.fence = SIDE
    game.reset(seed=0)
    game.basket = 60
    [player], _, _ = seen(representation, np.stack([game.frame()] * 2)[None])
    assert in_pixels(player)[:2] == pytest.approx([64, GROUND], abs=1e-4)


def test_a_digit_that_random_play_never_scored_is_not_taken_for_the_player(representation):
    game = Orchard()
    game.reset(seed=0)
    frame = game.frame()
    frame[8:12, 60:68] = frame[GROUND - 2 : GROUND + 2, game.basket : game.basket + 8]
    [player], _, _ = seen(representation, np.stack([frame] * 2)[None])
    assert in_pixels(player)[:2] == pytest.approx([game.basket + 4, GROUND], abs=1e-4)


class Stormy(Orchard):
    """The sky flashes, and takes a new shade at each step."""

    skies = (40, 40, 40, 200, 220, 230, 240)

    def frame(self):
        frame = super().frame()
        frame[:6] = 40
        frame[GROUND - 2 : GROUND + 2, self.basket : self.basket + 8] = 250
        frame[frame == 40] = self.np_random.choice(self.skies)
        return frame


@pytest.mark.filterwarnings("ignore:.*no steady background")
def test_a_sky_of_another_shade_is_no_thing():
    representation = pretrained(Stormy(), updates=5)
    game = Stormy()
    game.skies = (180,)  # as in a level that random play never reached
    [player], [things], _ = after_moving_right(representation, game)
    [apple] = things[things[:, PRESENT] == 1]
    assert in_pixels(player) == pytest.approx([game.basket + 4, GROUND, 8, 4, 4, 0], abs=1e-4)
    assert in_pixels(apple) == pytest.approx([game.apple_x + 1, 16, 2, 2, 0, 3], abs=1e-4)


@pytest.mark.parametrize(("width", "is_player"), [(8, True), (16, False)])
def test_a_shade_of_a_later_level_is_the_player_if_it_has_its_size(
    representation, width, is_player
):
    game = Orchard()
    game.reset(seed=0)
    frame = game.frame()
    frame[GROUND - 2 : GROUND + 2] = 40
    frame[GROUND - 2 : GROUND + 2, 30 : 30 + width] = 180
    [player], _, _ = seen(representation, np.stack([frame] * 2)[None])
    assert player[PRESENT] == is_player
    assert player[X] == pytest.approx(is_player * (34 * 2 / SIDE - 1))


class Littered(Orchard):
    """A later level, with stones that lie still and a bird that flies, both in new shades."""

    def frame(self):
        frame = super().frame()
        frame[40:42, 3::10] = 60
        frame[30:32, self.apple_y : self.apple_y + 3] = 70
        return frame


def test_what_stands_still_in_a_later_level_goes_to_the_map(representation, tmp_path):
    def things_seen(representation):
        return after_moving_right(representation, Littered()).objects[..., PRESENT].sum()

    agent = DDQN(representation, Orchard.action_space)
    earlier_level = collect(stacked(Orchard()), 50).frames
    remembered = agent.world_model.encode(earlier_level)
    agent.learn(stacked(Littered()), 150)
    assert things_seen(agent.representation) == 3  # the apple, the cloud and the bird
    assert things_seen(representation) == 2 + 8 + 1
    assert torch.equal(agent.world_model.encode(earlier_level), remembered)

    agent.save(tmp_path)
    assert things_seen(load_agent(tmp_path).representation) == 3
    resumed = DDQN(representation, Orchard.action_space)
    resumed.learner.restore(agent.learner.state())
    assert things_seen(resumed.representation) == 3

    judged = DDQN(representation, Orchard.action_space)
    evaluate(judged, stacked(Littered()), 10)
    assert things_seen(judged.representation) == things_seen(representation)


def test_a_sprite_that_rests_now_here_and_now_there_is_a_thing():
    class WithChest(Orchard):
        def frame(self):
            frame = super().frame()
            frame[50:54, self.apple_x + 4 : self.apple_x + 8] = 60
            return frame

    game = WithChest()
    _, [things], [still] = after_moving_right(pretrained(WithChest(), updates=5), game)
    chest = pytest.approx([game.apple_x + 6, 52, 4, 4, 0, 0], abs=1e-4)
    assert chest in [in_pixels(each) for each in things]
    assert np.count_nonzero(still) == game.berries.sum()


def test_a_hole_through_which_the_background_shows_is_no_sprite():
    class Dug(Orchard):
        def frame(self):
            frame = super().frame()
            frame[44:58] = 90
            frame[50:54, self.apple_x + 4 : self.apple_x + 8] = 40
            return frame

    game = Dug()
    _, [things], [still] = after_moving_right(pretrained(Dug(), updates=5), game)
    assert things[:, PRESENT].sum() == 2  # the apple and the cloud
    assert np.count_nonzero(still) > game.berries.sum()


def test_an_outline_that_all_sprites_have_does_not_join_the_player_to_them():
    class Outlined(Orchard):
        def frame(self):
            frame = super().frame()
            frame[self.apple_y + 2, self.apple_x : self.apple_x + 2] = 200
            return frame

    game = Outlined()
    game.reset(seed=0)
    game.apple_x, game.apple_y = game.basket + 2, GROUND - 6  # they touch
    [player], _, _ = seen(pretrained(Outlined(), updates=5), np.stack([game.frame()] * 2)[None])
    assert in_pixels(player)[:4] == pytest.approx([game.basket + 4, GROUND - 1, 8, 2], abs=1e-4)


class Sparking(Orchard):
    """The basket often slips. A spark never does, but shows only early in an episode."""

    def reset(self, **options):
        self.spark = SIDE // 2
        return super().reset(**options)

    def step(self, action):
        self.spark += 4 * (action - 1)
        slips = self.np_random.random() < 0.41
        return super().step(self.np_random.integers(3) if slips else action)

    def frame(self):
        frame = super().frame()
        if self.apple_y < 33:
            frame[45:48, self.spark : self.spark + 3] = 60
        return frame


def test_a_spark_that_tells_a_little_more_than_the_body_is_not_the_player():
    game = Sparking()
    [player], _, _ = after_moving_right(pretrained(Sparking(), updates=5), game)
    assert in_pixels(player)[:2] == pytest.approx([game.basket + 4, GROUND], abs=1.01)


def test_a_large_sprite_is_not_taken_for_scenery():
    class Giant(Orchard):
        def frame(self):
            frame = np.full((SIDE, SIDE), 40, np.uint8)
            frame[20:56, self.basket * 3 // 4 :][:, :16] = 250
            return frame

    game = Giant()
    [player], _, _ = after_moving_right(pretrained(Giant(), updates=5), game)
    assert player[PRESENT]


def test_frames_with_a_channel_for_each_kind():
    representation = pretrained(Layers())
    game = Layers()
    [player], [things], [still] = after_moving_right(representation, game)
    columns = (things[things[:, PRESENT] == 1, X] + 1) * 10 - 0.5
    assert (player[X] + 1) * 10 - 0.5 == pytest.approx(game.basket // 4)
    assert player[SPEED_X] == pytest.approx(0.1)
    assert sorted(columns) == pytest.approx(sorted([game.apple_x // 4, game.cloud // 4]))
    assert np.count_nonzero(still) == game.berries.sum()
    assert representation.diagnosis.ok


@pytest.mark.parametrize(
    ("game", "problem"),
    [
        (ScrollingByItself, "The view scrolls"),
        (Snowing, "no steady background"),
        (Frozen, "No objects were found"),
        (Hiding, "The player is seen in only"),
    ],
)
def test_the_diagnosis_names_the_assumption_that_fails(game, problem):
    assert problem in pretrained(game(), steps=600, updates=5).diagnosis.problems[0]


@pytest.mark.parametrize("game", [Scrolling, ScrollingInAFrame])
def test_a_view_that_scrolls_with_no_player_in_it_does_not_pass(game):
    assert not pretrained(game(), steps=600, updates=5).diagnosis.ok


def test_tc_and_tu_predict_the_player_and_the_things(representation):
    game = Orchard()
    env = stacked(game)
    env.reset(seed=3)
    now = representation.encode(env.step(1)[0][None])
    predicted = parts_of(torch.cat(representation.predict(now, [2]), dim=1).numpy())
    true = seen(representation, env.step(2)[0][None])
    pixel = 2 / SIDE
    assert predicted.player[:, :2] == pytest.approx(true.player[:, :2], abs=pixel)
    assert predicted.objects[..., :2] == pytest.approx(true.objects[..., :2], abs=pixel)


def test_ddqn_learns_on_it_and_is_stored_whole(representation, tmp_path):
    envs = gym.vector.SyncVectorEnv([lambda: stacked(Orchard())] * 8)
    config = {"steps": 5000, "steps_per_update": 16, "batch_size": 64, "warmup_steps": 300}
    agent = DDQN(representation, envs.single_action_space, config=config)
    agent.learn(envs)
    assert evaluate("random", envs, 80).success < 0.3
    assert evaluate(agent, envs, 80).success > 0.8
    assert agent.learner.replay.at(np.arange(2000)).rewards.max() == 1  # signs

    agent.save(tmp_path)
    frames, _ = envs.reset(seed=0)
    loaded = load_agent(tmp_path)
    assert torch.equal(loaded.q_values(frames), agent.q_values(frames))
    with warnings.catch_warnings(action="ignore", category=PlanningWarning):
        assert evaluate(LatentPlanner(loaded, 1), envs, 80).success > 0.5


@pytest.mark.parametrize(("ends_when_unseen", "ends"), [(False, 5), (True, 10)])
def test_a_return_ends_where_the_player_vanishes(representation, ends_when_unseen, ends):
    data = collect(stacked(Hiding()), 5 * STEPS_OF_AN_EPISODE)
    config = {"ends_when_unseen": ends_when_unseen}
    agent = DDQN(representation, Orchard.action_space, config=config)
    agent.remember(data)
    assert agent.learner.replay.state()["terminated"].sum() == ends


def test_stable_baselines3_takes_it(representation):
    envs = VecEnvAdapter(gym.vector.SyncVectorEnv([lambda: stacked(Orchard())] * 2))
    frozen = FrozenEncoder.policy_kwargs(representation)
    ppo = PPO("CnnPolicy", envs, policy_kwargs=frozen, n_steps=8, batch_size=16).learn(16)
    frames = envs.reset()
    features = ppo.policy.extract_features(torch.from_numpy(frames))
    wrapped = LatentObservation(stacked(Orchard()), representation)
    assert features[0].numpy() == pytest.approx(wrapped.observation(frames[0]))


def test_a_stored_sight_of_the_wrong_shape_is_refused(representation):
    state = representation.encoder.state_dict()
    with pytest.raises(ValueError, match="background has the shape"):
        representation.encoder.load_state_dict(state | {"background": state["background"][:, 1:]})


def test_the_things_network_refuses_another_latent(maze_representation):
    with pytest.raises(ValueError, match="no network 'things'"):
        DDQN(maze_representation, gym.spaces.Discrete(4), config={"network": "things"})


def test_there_is_nothing_to_train_end_to_end(representation):
    with pytest.raises(ValueError, match="no weights to train"):
        DDQN(representation, Orchard.action_space, config={"end_to_end": True})


def test_the_picture_has_a_box_around_each_thing(representation, maze_representation, maze_data):
    game = Orchard()
    env = stacked(game)
    env.reset(seed=3)
    [axes] = analysis.plot_things(representation, env.step(2)[0]).axes
    *others, player = axes.patches
    assert len(others) == 2
    assert (player.get_center()[0] + 1) * SIDE / 2 == pytest.approx(game.basket + 4, abs=1e-4)
    with pytest.raises(ValueError, match="plot_attention"):
        analysis.plot_things(maze_representation, maze_data.frames[0])


def test_one_command_stacks_the_frames_and_takes_the_methods_defaults(tmp_path):
    run = str(tmp_path / "run")
    command = ["train", "--env", "Orchard-v0", "--method", "things", "--out", run]
    command += ["--transitions", "500", "--agent.steps", "300", "--pretrain.dynamics-updates", "5"]
    assert main([*command, "--depth", "3"]) == 0
    config = json.loads((tmp_path / "run/run.json").read_text())["config"]
    assert config["wrappers"] == ["FrameStackObservation(2)"]
    assert (config["episodes"], config["num_envs"], config["depth"]) == (10, 8, 3)
    assert (tmp_path / "run/figures/things.png").exists()
    assert main([*command, "--depth", "3", "--resume"]) == 0
    assert main(["evaluate", run]) == 0
    assert main(["watch", run, "--gif", str(tmp_path / "play.gif"), "--frames", "2"]) == 0
    assert load_representation(run).method == "things"


def test_a_sweep_gives_each_method_its_own_defaults(tmp_path):
    command = ["sweep", "--env", "Orchard-v0", "--vary", "method=things", "--seeds", "1"]
    command += ["--transitions", "300", "--train-agent", "false", "--workers", "1"]
    assert main([*command, "--pretrain.dynamics-updates", "5", "--out", str(tmp_path)]) == 0
    [stored] = tmp_path.glob("*/*/run.json")
    config = json.loads(stored.read_text())["config"]
    assert (config["episodes"], config["wrappers"]) == (10, ["FrameStackObservation(2)"])


def console(**options):
    return gym.make("ale_py:ALE/Pong-v5", repeat_action_probability=0, **options)


def test_atari_frames_are_those_of_gymnasiums_preprocessing_at_full_size():
    ours = AtariFrames(console(frameskip=1))
    theirs = gym.wrappers.AtariPreprocessing(console(frameskip=1), screen_size=(160, 210))
    ours.reset(seed=0)
    theirs.reset(seed=0)
    theirs.unwrapped.restore_state(ours.unwrapped.clone_state())
    rewards = 0
    for action in np.random.default_rng(0).integers(6, size=150):
        frame, reward, *_ = ours.step(action)
        their_frame, their_reward, *_ = theirs.step(action)
        assert np.array_equal(frame, their_frame)
        assert reward == their_reward
        rewards += abs(reward)
    assert rewards


def test_atari_frames_refuse_an_env_that_skips_frames_or_is_no_atari():
    with pytest.raises(ValueError, match="frameskip=1"):
        AtariFrames(console())
    with pytest.raises(ValueError, match="needs an Atari game"):
        AtariFrames(Orchard())


class Yard(gym.Env):
    """A player and a drifting ball, each a plain square, in a view that never moves."""

    action_space = gym.spaces.Discrete(4)

    def __init__(self, colour=(60, 200, 255), side=16):
        self.colour, self.side = colour, side
        self.observation_space = gym.spaces.Box(0, 255, (4 * side, 4 * side, 3), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.player, self.ball = self.np_random.integers(self.side, size=(2, 2))
        return self.frame(), {}

    def step(self, action):
        move = ((0, 1), (0, -1), (1, 0), (-1, 0))[action]
        self.player = np.clip(self.player + move, 0, self.side - 1)
        self.ball = np.add(self.ball, (0, 1)) % self.side
        return self.frame(), 0.0, False, self.np_random.random() < 0.03, {}

    def frame(self):
        cells = np.zeros((self.side, self.side, 3), np.uint8)
        cells[*self.ball], cells[*self.player] = (255, 0, 0), self.colour
        return cells.repeat(4, 0).repeat(4, 1)


@pytest.mark.parametrize(
    "game",
    [Yard(side=10), Yard(colour=(0, 130, 0)), gym.wrappers.ResizeObservation(Yard(), (84, 84))],
    ids=["small", "of one brightness", "resized"],
)
def test_plain_sprites_are_told_apart_and_no_scrolling(game, tmp_path):
    pretrained(game, steps=800, updates=5).save(tmp_path)
    representation = load_representation(tmp_path)
    assert "scrolls" not in str(representation.diagnosis)
    env, side = stacked(game), game.unwrapped.side
    for seed in range(20):
        player, _, _ = seen(representation, env.reset(seed=seed)[0][None])
        place = (game.unwrapped.player[::-1] + 0.5) * 2 / side - 1
        assert player[0, [X, Y]] == pytest.approx(place, abs=0.5 / side)


class Crowd(Yard):
    """All has the player's colour: a twin that walks in its own lane, and pellets all over."""

    def reset(self, **arguments):
        self.pellets = np.ones((self.side, self.side), bool)
        self.waiting = 0
        return super().reset(**arguments)

    def step(self, action):
        action, self.waiting = self.waiting, action  # it shows a step late
        return super().step(action)

    def frame(self):
        self.player[0] = max(self.player[0], 3)
        self.pellets[*self.player] = False
        frame = np.zeros((4 * self.side, 4 * self.side, 3), np.uint8)
        frame[14::8, 2::8][self.pellets[3::2, ::2]] = self.colour
        for row, column in 4 * np.array([self.player, (0, self.ball[1])]):
            frame[row + 1 : row + 4, column + 1 : column + 4] = self.colour
        return frame


def test_the_player_is_told_from_a_twin_and_from_pellets_of_its_colour():
    representation = pretrained(Crowd(), updates=5)
    assert representation.diagnosis.found_agent
    env = stacked(Crowd())
    for seed in range(20):
        [player], [things], _ = seen(representation, env.reset(seed=seed)[0][None])
        place = (env.unwrapped.player[::-1] + 2.5 / 4) / 8 - 1
        assert player[[X, Y]] == pytest.approx(place, abs=1e-4)
        assert things[:, PRESENT].sum() == 1


def test_a_player_that_changes_its_colour_is_found_in_each():
    colours = [(60, 200, 255), (0, 130, 0), (200, 200, 0)]

    class Chameleon(Yard):
        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.colour = colours[self.np_random.integers(3)]
            return self.frame(), {}

    representation = pretrained(Chameleon(), updates=100)
    assert representation.diagnosis.ok
    env = stacked(Chameleon())
    for seed in range(20):
        [player], _, _ = seen(representation, env.reset(seed=seed)[0][None])
        place = (env.unwrapped.player[::-1] + 0.5) / 8 - 1
        assert player[[X, Y]] == pytest.approx(place, abs=1e-4)


def test_nothing_is_taken_for_the_player_where_the_actions_do_nothing():
    class Deaf(Yard):
        def step(self, _):
            return super().step(self.np_random.integers(4))

    assert not pretrained(Deaf(), updates=5).diagnosis.found_agent


@pytest.mark.parametrize(
    "lamps",
    [
        [np.s_[20:26, 2:8], np.s_[20:26, 36:42], np.s_[20:26, 72:78]],
        [np.s_[22:23, 1:2], np.s_[20:26, 3:9], np.s_[22:23, 14:15]],
    ],
    ids=["far apart", "of unlike sizes"],
)
def test_lamps_that_the_actions_light_are_not_one_thing_that_moves(lamps):
    class Lamps(Orchard):
        lit = lamps[1]

        def step(self, action):
            self.lit = lamps[action]
            return super().step(action if self.np_random.random() < 0.4 else 1)

        def frame(self):
            frame = super().frame()
            frame[self.lit] = 70
            return frame

    env = stacked(Lamps())
    [player], _, _ = seen(pretrained(Lamps(), updates=5), env.reset(seed=0)[0][None])
    assert in_pixels(player)[:2] == pytest.approx([env.unwrapped.basket + 4, GROUND], abs=1e-4)


def test_a_wall_of_the_players_shade_does_not_swallow_it():
    class Walled(Orchard):
        def frame(self):
            frame = super().frame()
            frame[GROUND - 2 : GROUND + 2, self.basket : self.basket + 8] = 250
            frame[GROUND - 4 : GROUND + 1, -2:] = 250
            return frame

    game = Walled()
    game.reset(seed=0)
    game.basket = SIDE - 10
    [player], _, _ = seen(pretrained(Walled(), updates=5), np.stack([game.frame()] * 2)[None])
    assert in_pixels(player)[:4] == pytest.approx([SIDE - 6, GROUND, 8, 4], abs=1e-4)


def test_minatar_needs_only_its_id(tmp_path):
    command = ["pretrain", "--env", "MinAtar/Freeway-v1", "--method", "things"]
    command += ["--transitions", "1500", "--pretrain.dynamics-updates", "5"]
    assert main([*command, "--out", str(tmp_path)]) == 0
    representation = load_representation(tmp_path)
    frames = collect(representation.env_config.make(), 100).frames
    rows = frames[:, -1, :, :, 0].any(axis=2).argmax(axis=1)
    assert seen(representation, frames).player[:, Y] == pytest.approx(
        (rows + 0.5) / 5 - 1, abs=1e-4
    )


def test_a_run_that_ends_no_better_than_chance_says_so(tmp_path):
    gym.register("Yard-v0", Yard)
    config = RunConfig(env="Yard-v0", method="things", transitions=300, episodes=2, num_envs=2)
    with pytest.warns(UserWarning, match="hardly better than random play's 0"):
        run(config.changed({"pretrain": {"updates": 2}, "agent": {"steps": 10}}), tmp_path)


class WithIdleButton(Orchard):
    """Actions 3 to 5 are the three moves again."""

    action_space = gym.spaces.Discrete(6)

    def step(self, action):
        return super().step(action % 3)


class Unplugged(WithIdleButton):
    def step(self, action):
        return super().step(self.np_random.integers(3))


def after_an_update(game):
    data = collect(stacked(game), 1500)
    representation = pretrain(data, "things", steps=5)
    agent = DDQN(representation, game.action_space)
    agent.remember(data)
    agent.update()
    return agent


def test_actions_that_do_the_same_share_their_advantages(tmp_path):
    agent = after_an_update(WithIdleButton())
    mixing = agent.world_model.q.similarity.mixing.clone()
    assert mixing.argsort(descending=True)[:, 1].tolist() == [3, 4, 5, 0, 1, 2]
    assert torch.linalg.matrix_rank(mixing) == 6

    agent.save(tmp_path)
    loaded = load_agent(tmp_path)
    loaded.remember(collect(stacked(Unplugged()), 1000))
    assert loaded.update()
    assert torch.equal(loaded.world_model.q.similarity.mixing, mixing)


def test_actions_with_no_effect_to_see_share_nothing():
    assert torch.equal(after_an_update(Unplugged()).world_model.q.similarity.mixing, torch.eye(6))


class Lanes(gym.Env):
    """A friend and a foe share an outline. Marks drift past, and a flash has a ship's grey."""

    action_space = gym.spaces.Discrete(3)
    observation_space = gym.spaces.Box(0, 255, (SIDE, SIDE), np.uint8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.player, self.time = 36, int(self.np_random.integers(1000))
        return self.frame(), {}

    def step(self, action):
        self.player, self.time = np.clip(self.player + 4 * (action - 1), 0, 72), self.time + 1
        return self.frame(), 0.0, False, self.time % 100 == 0, {}

    def frame(self, ship=None):
        frame = np.full((SIDE, SIDE), 77 * (self.time % 199 == 5 and not ship), np.uint8)
        for row, column in np.ndindex(4, 5):
            frame[40 + 6 * row, (16 * column + 3 * self.time) % 78 :][:2] = 230
        for top, speed, inside in ((4, 2, 140), (16, 3, 180)):
            frame[top : top + 6, (left := speed * self.time % 74) : left + 6] = 100
            frame[top + 1 : top + 5, left : left + 6] = inside
        if ship:
            frame[28:32, ship : ship + 6] = 77
        frame[72:76, self.player : self.player + 8] = 250
        return frame


def test_friend_foe_and_a_later_ship_get_slots_and_drifting_marks_get_none():
    env = Lanes()
    representation = pretrain(collect(env, 800), "things", config={"dynamics_updates": 0})
    slots = []
    for env.player, env.time in ((0, 1), (72, 25)):  # now the one is nearer, and now the other
        zu = representation.encode(env.frame(ship=30)).uncontrollable[:108].reshape(12, 9)
        rows = ((zu[:, Y] + 1) * SIDE / 2).round().int()
        slots.append({int(rows[slot]): int(slot) for slot in zu[:, PRESENT].nonzero()})
    assert sorted(slots[0]) == [7, 19, 30]
    assert slots[0] == slots[1]
    kinds = representation.encoder.appearance.slot_kinds
    assert kinds[slots[0][7]] != kinds[slots[0][19]]
