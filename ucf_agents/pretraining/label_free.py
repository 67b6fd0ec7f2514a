"""Scores of a latent that need no true factors, only pixels, actions and the agent's track."""

import math
import zlib

import numpy as np
import torch
from scipy.spatial import KDTree
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from ucf_agents.data.transitions import Transitions
from ucf_agents.finding.track import Track
from ucf_agents.pretraining.method import Method

_STRETCHES = 80
_STRETCH_STEPS = 50
# Trees read the action from a trace that would disturb nothing. Noise, in deviations, hides that.
_ZU_NOISE = 0.3
_ZC_NOISE = 0.3  # in typical steps. It confuses the sheets of a fold, which lie closer than a step.
_NEIGHBOURS = 15
_MOST_EPISODES = 400
_FRAMES_A_HALF = 12
_COMPARED_PIXELS = 2500
_STILL_ABOVE = 0.4
_MOSTLY = 0.7
_FEWEST_FOR_A_LINE = 200
_MOVES = 4
_PUSHES = 8
_SHUFFLES = 4
_FEWEST_ROLLOUTS = 50
_CHOSEN_ABOVE = 0.02  # the share of a direction's error that the true actions must remove


class Sample:
    """The latents before and after up to 4,000 of some steps, in stretches."""

    def __init__(self, model: Method, data: Transitions, steps: np.ndarray) -> None:
        stretch_of_step = np.arange(len(steps)) // _STRETCH_STEPS
        one_in = math.ceil((stretch_of_step[-1] + 1) / _STRETCHES)
        steps = steps[stretch_of_step % one_in == 0]
        latents = model.encode(data.frames[data.frame_index[steps]])
        is_seen = model.sees_agent(latents).cpu().numpy()
        if is_seen.mean() > _MOSTLY:  # a player that is off the screen has no place to get wrong
            steps = steps[is_seen]
            latents = latents[is_seen]
        self.latents = latents
        self.frames = frames = data.frame_index[steps]
        self.stretches = (np.diff(frames, prepend=-2) > 1).cumsum() - 1
        self.actions = data.spaces.to_inputs(data.actions[steps])
        self.predicted_zc = _predicted(model, latents, self.actions)
        self.zc, self.zu = _parts(model, latents)
        self.next_zc, self.next_zu = _parts(model, model.encode(data.frames[frames + 1]))


class TrackedSample(Sample):
    """With the agent's place in each frame."""

    def __init__(self, model: Method, data: Transitions, track: Track, first_step: int) -> None:
        super().__init__(model, data, track.steps[track.steps >= first_step])
        rows = np.searchsorted(track.frames, self.frames)
        centres, sureness = track.centres()
        self.places = centres[rows]
        self.sureness = sureness[rows]
        self.checksums = np.array([zlib.crc32(data.frames[each].tobytes()) for each in self.frames])


def motion_scores(model: Method, sample: Sample) -> dict[str, float]:
    """Those that need no track."""
    errors = sample.predicted_zc - sample.next_zc
    scores = {"prediction_gain": _gain(errors, sample.next_zc - sample.zc)}
    if model.follows_scroll():  # zc is then a velocity, which the last action may well give
        return scores
    gain, scores["zc_exogenous_share"] = _effect_of_actions(model, sample)
    scores["zc_action_display"] = _action_display(sample)
    return scores | ({"action_from_zc": gain} if model.spaces.is_continuous else {})


@torch.no_grad()
def _predicted(model: Method, latents: torch.Tensor, actions: np.ndarray) -> np.ndarray:
    inputs = torch.as_tensor(actions, device=latents.device)
    return model.dynamics.next_controllable(latents, inputs).cpu().numpy()


def _rolled_out(model: Method, latents: torch.Tensor, actions: np.ndarray) -> np.ndarray:
    """The zc after some steps with zu held still. `actions` has the steps as its first axis."""
    size = model.sizes.controllable
    latents = latents.clone()
    for each in actions:
        latents[:, :size] = latents.new_tensor(_predicted(model, latents, each))
    return latents[:, :size].cpu().double().numpy()


def _effect_of_actions(model: Method, sample: Sample) -> tuple[float, float]:
    """How much nearer to the truth Tc ends after some steps with their actions than with others'.

    Also the share of zc's variance in the directions along which it ends no nearer. One push may
    move a body by less than a pixel, so a single step would not tell.
    """
    count = _PUSHES if model.spaces.is_continuous else _MOVES
    firsts = np.flatnonzero(sample.stretches[count:] == sample.stretches[:-count])
    if len(firsts) < _FEWEST_ROLLOUTS:
        return 0.0, 0.0

    def places(zc: np.ndarray) -> np.ndarray:
        return zc[:, :2] if model.finds_agent else model.places(zc)

    def errors(with_actions_of: np.ndarray) -> np.ndarray:
        actions = sample.actions[with_actions_of + np.arange(count)[:, None]]
        ends = _rolled_out(model, sample.latents[firsts], actions)
        return np.nan_to_num(places(ends - sample.zc[firsts + count]))

    rng = np.random.default_rng(0)
    true = errors(firsts)
    blind = np.array([errors(rng.permutation(firsts)) for _ in range(_SHUFFLES)])
    _, directions = np.linalg.eigh(np.einsum("sni,snj->ij", blind - true, blind - true))
    # Roots keep a few jumps, as when a body leaves the view, from outweighing all else.
    along, blindly = (np.sqrt(np.abs(each @ directions)).mean(axis=-2) for each in (true, blind))
    gains = (1 - np.square(along / (blindly.mean(axis=0) + 1e-12))).clip(0)
    variances = (places(sample.zc) @ directions).var(axis=0)
    shares = variances / (variances.sum() + 1e-30)
    return float(gains @ shares), float(shares[gains < _CHOSEN_ABOVE].sum())


def _action_display(sample: Sample) -> float:
    """The R² of zc from the action that led to it, and from nothing else."""
    actions = sample.actions.reshape(len(sample.actions), -1)
    half = len(actions) // 2
    tree = DecisionTreeRegressor(min_samples_leaf=_NEIGHBOURS, random_state=0)
    guesses = tree.fit(actions[:half], sample.next_zc[:half]).predict(actions[half:])
    return max(r2_score(sample.next_zc[half:], guesses, multioutput="variance_weighted"), 0.0)


def track_scores(sample: TrackedSample, place_size: int | None) -> dict[str, float]:
    """With a `place_size`, only so many values of zc are the place, and the rest may be spare."""
    zc = sample.zc
    places = sample.places
    moves = sample.next_zc - zc
    rng = np.random.default_rng(0)
    step_lengths = np.linalg.norm(moves, axis=1)
    typical_step = np.sqrt(np.square(step_lengths).mean())
    blurred_zc = rng.normal(zc, _ZC_NOISE * typical_step)
    linear_map = LinearRegression().fit(zc, places, sample.sureness)
    curved_r2 = _r2_of_places(sample, _from_neighbours(blurred_zc, places))
    scores = {
        "action_from_zc": _action_from_change(zc, moves, sample.actions),
        "zc_on_track": _r2_of_places(sample, linear_map.predict(zc)),
        "zc_keeps_apart": min(curved_r2 / _best_possible_r2(sample), 1),
        "zc_scene_share": _scene_share(sample, zc[:, :place_size]),
        "zc_correlation": _highest_correlation(zc[:, :place_size]),
    }
    if sample.zu.size:
        noise = _ZU_NOISE * np.sqrt(sample.zu.var(axis=0).mean())
        change = rng.normal(sample.next_zu - sample.zu, noise)
        scores["action_from_zu"] = _action_from_change(zc[:, :0], change, sample.actions)
    return scores


def action_from_later_zc(model: Method, data: Transitions) -> float:
    """How well zc's moves in this step and the next two tell the action, as the R² of a line.

    An action that pushes, as in CartPole, shows only in how one move differs from the next.
    """
    steps = data.stretches(_STRETCHES, _STRETCH_STEPS)
    steps = steps[np.isin(data.frame_index[steps] + 1, data.frame_index)]
    steps = steps[np.isin(data.frame_index[steps] + 2, data.frame_index)]
    if len(steps) < _FEWEST_FOR_A_LINE:
        return 0.0
    zcs = [
        _parts(model, model.encode(data.frames[data.frame_index[steps] + n]))[0] for n in range(4)
    ]
    moves = np.hstack(list(np.diff(zcs, axis=0)))
    actions = np.eye(data.spaces.actions)[data.spaces.action_indices(data.actions[steps])]
    half = len(steps) // 2
    guesses = LinearRegression().fit(moves[:half], actions[:half]).predict(moves[half:])
    return max(r2_score(actions[half:], guesses, multioutput="variance_weighted"), 0.0)


def scene_in_zu(model: Method, data: Transitions) -> float | None:
    """The share of the still scene, such as walls, that zu gives. None if that cannot be told.

    The still scene is what the two halves of an episode have in common, and other episodes do not.
    """
    episodes = [each["observations"] for each in data.episodes()]
    episodes = episodes[:: len(episodes) // _MOST_EPISODES + 1]
    spare_episodes = len(episodes) - model.sizes.uncontrollable - 1
    if spare_episodes < 20:
        return None
    pixels = np.random.default_rng(0).permutation(data.frames[0].size)[:_COMPARED_PIXELS]
    samples = [_spread_over(each).reshape(2, _FRAMES_A_HALF, -1)[..., pixels] for each in episodes]
    early, late = np.median(samples, axis=2).swapaxes(0, 1)  # which leaves out what moves
    still = ((early - early.mean(axis=0)) * (late - late.mean(axis=0))).sum() / len(episodes)
    if still <= _STILL_ABOVE * np.var([each[1, 0] for each in samples], axis=0).sum():
        return None

    _, zu = _parts(model, model.encode(np.stack([each[0] for each in episodes])))
    # A map gives the scene by a linear function, and a code for one of a few scenes by similarity.
    early_left = early - LinearRegression().fit(zu, early).predict(zu)
    late_left = late - LinearRegression().fit(zu, late).predict(zu)
    lost_linearly = (early_left * late_left).sum() / spare_episodes
    pairs = KDTree(zu).query(zu, k=2)[1]
    nearest = np.where(pairs[:, 0] == np.arange(len(zu)), pairs[:, 1], pairs[:, 0])
    lost_by_similarity = ((early - early[nearest]) * (late - late[nearest])).sum() / (2 * len(zu))
    return float(1 - min(lost_linearly, lost_by_similarity) / still)


def _spread_over(frames: np.ndarray) -> np.ndarray:
    return frames[np.linspace(0, len(frames) - 1, 2 * _FRAMES_A_HALF).astype(int)]


def _parts(model: Method, latents: torch.Tensor) -> list[np.ndarray]:
    return np.split(latents.cpu().double().numpy(), [model.sizes.controllable], axis=1)


def _r2_of_places(sample: TrackedSample, guesses: np.ndarray) -> float:
    weights = sample.sureness
    return r2_score(sample.places, guesses, sample_weight=weights, multioutput="variance_weighted")


def _best_possible_r2(sample: TrackedSample) -> float:
    """The track may wander over a large agent, and so differ between frames that are the same."""
    _, groups = np.unique(sample.checksums, return_inverse=True)
    weights = np.bincount(groups, sample.sureness)
    means = [np.bincount(groups, sample.sureness * each) / weights for each in sample.places.T]
    return max(_r2_of_places(sample, np.transpose(means)[groups]), 0.1)


def _from_neighbours(inputs: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Each target as the mean of its nearest neighbours in the other half of the stretches."""
    is_odd = np.arange(len(inputs)) // _STRETCH_STEPS % 2 == 1
    guesses = np.empty_like(targets)
    for half in (is_odd, ~is_odd):
        neighbours = KNeighborsRegressor(_NEIGHBOURS).fit(inputs[~half], targets[~half])
        guesses[half] = neighbours.predict(inputs[half])
    return guesses


def _scene_share(sample: TrackedSample, zc: np.ndarray) -> float:
    """The share of zc's variance that its place leaves open, and that lasts for a whole stretch."""
    left = zc - _from_neighbours(sample.places, zc)
    lengths = np.bincount(sample.stretches)
    lasting = sum((np.bincount(sample.stretches, each) ** 2 / lengths).sum() for each in left.T)
    return float(min(lasting / len(zc) / (zc.var(axis=0).sum() + 1e-30), 1))


def _action_from_change(known: np.ndarray, change: np.ndarray, actions: np.ndarray) -> float:
    """How much better trees guess the action with the change than without, from 0 to 1."""
    split = 2 * len(actions) // 3

    def accuracy(inputs: np.ndarray) -> float:
        trees = ExtraTreesClassifier(20, min_samples_leaf=4, max_features=0.7, random_state=0)
        scaled = inputs / (inputs.std(axis=0) + 1e-12)
        return trees.fit(scaled[:split], actions[:split]).score(scaled[split:], actions[split:])

    chance = np.bincount(actions[split:]).max() / len(actions[split:])
    if known.size:  # a policy that is not random gives its action away by where it is
        chance = max(chance, accuracy(known))
    gain = accuracy(np.hstack([known, change])) - chance
    return float(max(gain, 0) / max(1 - chance, 1e-9))


def _highest_correlation(zc: np.ndarray) -> float:
    """Among the dimensions that move enough to matter."""
    active = zc[:, zc.std(axis=0) > 0.2 * zc.std(axis=0).max()]
    return float(np.abs(np.triu(np.corrcoef(active.T), 1)).max()) if active.shape[1] > 1 else 0.0


def _gain(errors: np.ndarray, errors_of_standing_still: np.ndarray) -> float:
    still = np.square(errors_of_standing_still).sum()
    return float(max(1 - np.square(errors).sum() / still, -1)) if still else 0.0
