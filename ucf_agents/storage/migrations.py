"""Bringing what earlier releases stored up to today's formats. No other code knows the old ones.

Each function takes plain data and the version that it was stored in. The names and numbers here are
history, so they stay as they are when the rest of the code changes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ucf_agents.core.pixels import as_numpy

Tree = dict[str, Any]

# Up to version 3, a run stored the settings of all built-in methods together. So did a
# representation of version 1.
_OF_THE_LOOP = """updates dynamics_updates restarts batch_size dynamics_batch_size encoder_lr
    dynamics_lr decay_lr decay_dynamics_lr controllable_size"""
_OF_TC = "predictor controllable_widths residual"
_OF_THE_ENCODER = "stem tile_size controllable_head grey_levels grey_inputs"
_OF_ZU = "uncontrollable_head uncontrollable_size"
_OF_DECODING = "vae_network decoder_depth noise_floor"
_OF_SAMPLING = "kl_weight kl_decay kl_floor"
_OF_A_USERS_METHOD = f"{_OF_TC} {_OF_THE_ENCODER} {_OF_ZU}"
_OF_EACH_METHOD = {
    "ucf": f"""{_OF_A_USERS_METHOD} controllable_lr uncontrollable_widths uncontrollable_lr
        control_loss spread contrast contrast_features h2_episodes detach_uncontrollable
        adversarial_weight adversary_lr action_hint_weight""",
    "multistep-inverse": f"{_OF_TC} {_OF_THE_ENCODER} controllable_lr horizon",
    "autoencoder": f"{_OF_TC} {_OF_DECODING}",
    "cci-vae": f"{_OF_TC} {_OF_DECODING} {_OF_SAMPLING}",
    "forward-vae": f"""{_OF_DECODING} {_OF_SAMPLING} controllable_lr forward_from blocks_start
        stillness_weight isotropy_weight exact_rotations action_groups find_action_groups""",
    "things": "slots controllable_widths",
}
_PLAIN_ENCODER = {
    "stem": "convolutions",
    "controllable_head": "dense",
    "uncontrollable_head": "none",
}
_STOOD_FOR_NOT_SET = {"num_envs": 64, "depth": 3, "episodes": 1000, "curve_episodes": 500}
_FIGURES = ("attention", "things", "plan", "latent", "learning_curve", "rules")
# Up to version 2, a method with the "evidence" head trained an action reader of its own.
_READER = "reader.layers."


def migrated(kind: str, tree: Tree, version: int) -> Tree:
    return _MIGRATIONS[kind](tree, version) if kind in _MIGRATIONS else tree


def _with_recipe(tree: Tree, version: int) -> Tree:
    recipe = tree.get("recipe")
    if version >= 5:
        return tree
    if version < 3 and tree["env_id"]:  # only an id, and from version 2 on its options
        recipe = {"id": tree["env_id"], "options": tree.get("env_options", {}), "wrappers": []}
    if version < 4 and recipe:
        options, wrappers = _same_step_limit(recipe["id"], recipe["options"], recipe["wrappers"])
        recipe = recipe | {"options": options, "wrappers": wrappers}
    return tree | {"recipe": recipe and recipe | {"own_frames": bool(tree["env_id"])}}


def _dataset(tree: Tree, version: int) -> Tree:
    return {"episode_seeds": np.zeros(0, np.int64), "metadata": {}} | _with_recipe(tree, version)


def minari_metadata(stored: Tree) -> Tree:
    """What we keep in a Minari dataset had no version before 5, and at first only an id."""
    ours = stored.get("ucf_gym") or {"env_id": stored.get("ucf_env_id")}
    if "version" in ours:
        return ours
    is_bare = not ours.get("recipe")
    return _with_recipe(ours | {"env_options": ours.get("options", {})}, 2 if is_bare else 4)


def _same_step_limit(env_id: str, options: Tree, wrappers: list[str]) -> tuple[Tree, list[str]]:
    """Sokoban stopped a file's levels at 120 steps, and AtariFrames hid its frames from a limit."""
    options, wrappers = dict(options), list(wrappers)
    if env_id.endswith("UCF/Sokoban-v0") and options.get("levels"):
        options.setdefault("max_episode_steps", 120)
    for place in (place for place, each in enumerate(wrappers) if "atariframes" in each.lower()):
        if options.get("max_episode_steps", -1) != -1:
            wrappers.insert(place + 1, f"TimeLimit({options.pop('max_episode_steps')})")
    return options, wrappers


def _own_settings(method: str, settings: Tree, version: int) -> Tree:
    name = method.rpartition(":")[2]
    if name not in _OF_EACH_METHOD:
        if not {"vae_network", "horizon"} <= set(settings):
            return settings
        if version < 3:  # a user's method did not heed the settings of our encoder
            settings = settings | _PLAIN_ENCODER
    own = f"{_OF_THE_LOOP} {_OF_EACH_METHOD.get(name, _OF_A_USERS_METHOD)}".split()
    return {"restarts": 0} | {key: value for key, value in settings.items() if key in own}


def _representation(tree: Tree, version: int) -> Tree:
    if version < 4:
        tree = tree | {"config": _own_settings(tree["method"], tree["config"], version)}
    if version < 5:
        method = _true_name(tree["method"], tree["config"], bool(tree.get("own_encoder")))
        tree = tree | {"method": method, "config": _as_it_was_trained(tree["config"])}
        tree = _with_new_weights(tree)
    return _with_recipe(tree, version)


def _with_new_weights(tree: Tree) -> Tree:
    """In every state dict. An encoder of "things" sees as it did if its new parts are blank."""
    tree = {
        name.replace("likeness.", "similarity.").replace("new_shades", "new_colours"): (
            _with_new_weights(each) if isinstance(each, dict) else each
        )
        for name, each in tree.items()
    }
    for prefix in [name.removesuffix("slot_kinds") for name in tree if name.endswith("slot_kinds")]:
        kinds, rows = tree[f"{prefix}kinds"], tree[f"{prefix}background"].shape[1]
        blank = {
            "is_sought": kinds.new_zeros(kinds.shape).bool(),
            "scenery_area": kinds.new_full((1,), np.iinfo(np.int64).max),
            "scrolls": kinds.new_zeros(rows).bool(),
            "new_colours": kinds.new_zeros(3, *kinds.shape),
            "variants": kinds.new_zeros(kinds.shape),
        }
        tree = {prefix + name: each for name, each in blank.items()} | tree
    return tree


def _true_name(method: str, settings: Tree, has_own_encoder: bool = False) -> str:
    """Up to version 4, every variant of "ucf" bore that name."""
    if method != "ucf":
        return method
    is_forward = settings.get("control_loss", "forward") == "forward"
    has_all_terms = is_forward and settings.get("spread") != "reconstruction"
    if has_own_encoder:
        return "ucf" if has_all_terms and settings.get("updates") else "given-encoder"
    is_tracked = not is_forward and settings.get("controllable_head") == "tracked"
    return "ucf" if has_all_terms else "tracked-inverse" if is_tracked else "ucf-ablation"


def _as_it_was_trained(settings: Tree) -> Tree:
    """Up to version 4, no data was held out and there was no colour key."""
    return (
        settings | {"held_out_share": 0.0} | ({"colour_key": "off"} if "stem" in settings else {})
    )


def _agent(tree: Tree, version: int) -> Tree:
    representation = _representation(tree["representation"], version)
    tree = _with_new_weights(tree) if version < 5 else tree
    return {"trust": {}, "algorithm": "ddqn"} | tree | {"representation": representation}


def _run(manifest: Tree, version: int) -> Tree:
    if version >= 5:
        return manifest
    manifest = manifest if version == 4 else _run_of_version_4(manifest, version)
    config = dict(manifest["config"])
    if config["learner"] == "ddqn":
        config["method"] = _true_name(config["method"], config["pretrain"])
        config["pretrain"] = _as_it_was_trained(config["pretrain"])
    elif config["method"] == "ucf":
        config["method"] = "auto"
    usual = {("learner", "ddqn"), ("method", "ucf")}
    asked = manifest["asked"]
    asked = asked | {name: "auto" for name, value in usual if asked.get(name) == value}
    return manifest | {"version": 5, "config": config, "asked": asked}


def _run_of_version_4(manifest: Tree, version: int) -> Tree:
    config = {"wrappers": [], "learner": "ddqn"} | manifest["config"]
    if version < 3:
        config["own_vector_env"] = True
        if config["representation"] and not config["data"]:  # it collected none just to remember
            config["remember_data"] = False
    if config["learner"] == "ddqn":
        config["pretrain"] = _own_settings(config["method"], config["pretrain"], version)
    config["env_options"], config["wrappers"] = _same_step_limit(
        config["env"], config["env_options"], config["wrappers"]
    )
    asked = {
        name: None if _STOOD_FOR_NOT_SET.get(name) == value else value
        for name, value in manifest.get("asked", {}).items()
    }
    added = {"figures": [f"{name}.png" for name in _FIGURES]}
    return {"inputs": {}} | manifest | added | {"version": 4, "config": config, "asked": asked}


def _checkpoint(tree: Tree, version: int) -> Tree:
    if version < 4 and "explore" in tree:
        if not (state := tree["explore"]):  # it held no steps, so exploring starts again
            return {}
        diary = state["diary"] | {"is_in_clips": True}
        added = {"diary": diary, "total": 10**6, "last_news": diary["steps_taken"]}
        return tree | {"explore": state | added}
    return _without_reader(_with_new_weights(tree) if version < 4 else tree, version)


def _without_reader(tree: Tree, version: int) -> Tree:
    """Adam's state is stored by index, and the reader came after the encoder and the decoder."""
    weights = tree.get("pretrain", {}).get("weights", {})
    if version >= 3 or "encoder.controllable.scores.weight" not in weights:
        return tree
    dropped = sum(key.startswith(_READER) for key in weights)
    first = sum(
        key.startswith(("encoder.", "decoder.")) and "foreground" not in key for key in weights
    )
    moments = tree["pretrain"]["optimisers"]["encoder"]
    tree["pretrain"]["optimisers"]["encoder"] = {
        str(index if index < first else index - dropped): moments[str(index)]
        for index in map(int, filter(str.isdigit, moments))
        if not first <= index < first + dropped
    }
    return tree


def _grid_model(tree: Tree, version: int) -> Tree:
    if version < 2:
        tree = tree | _from_kinds(tree)
    if version < 3:
        rules = [_with_conditions_and_effects(rule) for rule in tree["rules"]]
        tree = tree | {"rules": rules, "camera": {}, "movers": [], "wraps": [False, False]}
    if version < 4:
        tree = tree | _with_rules_for_objects(tree)
    # Its versions are one behind those of the other formats.
    return _with_recipe(tree, version + 1)


def _with_rules_for_objects(tree: Tree) -> Tree:
    """Up to version 3, what moves and what falls by itself had records in place of rules."""
    gauges, usual = tree.get("gauges", []), tree["usual_reward"]
    rules = [
        {"anchor": rule["ahead"]} | {key: rule[key] for key in ("verb", "conditions", "outcomes")}
        for rule in tree["rules"]
    ]
    if gauges:  # a rule for the unseen cell had been copied for every tile, and is now a wildcard
        general = [rule | {"anchor": -1} for rule in rules if rule["anchor"] == 0]
        rules = general + [rule for rule in rules if rule | {"anchor": -1} not in general]
    walks = [rule for rule in rules if rule["verb"] == 0 and rule["anchor"] > 0]
    floors = {
        r["anchor"] for r in walks if list(map(list, r["outcomes"][0]["effects"])) == [[0, 0, 0]]
    }
    floors &= {rule["anchor"] for rule in walks if not rule["outcomes"][0].get("ending")}
    for mover in tree["movers"]:
        rules += _rules_of_mover(mover, usual)
    for gauge in gauges:
        rules += _rules_of_gauge(gauge, usual)
    return {
        "rules": rules,
        "passable": [[mover["symbol"], sorted(floors)] for mover in tree["movers"]],
        "capacities": [[gauge["symbol"], gauge["top"]] for gauge in gauges],
        "mistake": None,
    }


def _rules_of_mover(mover: Tree, usual: float) -> list[Tree]:
    """A tick (−1) in the absolute frame (1), whose moves (5) go to places, and a contact (−2)."""
    places = [[0, 0], [-1, 0], [-2, 0], [-1, -1], [-1, 1], [0, -1], [0, 1], [1, 0], [1, -1], [1, 1]]
    moves = [
        {
            "chance": chance,
            "reward": usual,
            "effects": [[5, places.index([*shift]), 0]] * any(shift),
        }
        for shift, chance in zip(mover["shifts"], mover["chances"], strict=True)
    ]
    rule = {"anchor": mover["symbol"], "conditions": []}
    rules = [rule | {"verb": -1, "frame": 1, "outcomes": moves}]
    moving = sum(each["chance"] for each in moves if each["effects"])
    if harm := min(sum(mover["harms"]) / max(moving, 1e-9), 1):
        lost = {"chance": harm, "reward": mover["reward"], "ending": 2}
        outcomes = [lost] + [{"chance": 1 - harm, "reward": usual}] * (harm < 1)
        rules.append(rule | {"verb": -2, "outcomes": outcomes})
    return rules


def _rules_of_gauge(gauge: Tree, usual: float) -> list[Tree]:
    """A rate of falling becomes the chance of a count's effect (4)."""
    symbol = gauge["symbol"]
    lost = [{"chance": 1.0, "reward": usual, "ending": 2}]
    pairs = [([[1, symbol, 0, 0]], lost)] * gauge["is_vital"]
    for conditions, rate in gauge["drains"]:
        amount = int(rate) + 1
        chance = max(rate / amount, 1e-9)
        falls = {"chance": chance, "reward": usual - amount * gauge["worth"]}
        falls["effects"] = [[4, symbol, -amount]]
        pairs.append((conditions, [{"chance": 1 - chance, "reward": usual}, falls]))
    return [{"verb": -1, "anchor": symbol, "conditions": c, "outcomes": o} for c, o in pairs]


def _with_conditions_and_effects(rule: Tree) -> Tree:
    """Up to version 2, a rule had five kinds of fact, and an outcome a field for each effect."""

    def condition(about: int, value: int) -> list[int]:
        carried = [1, value, 1, 2**30] if value else [1, 0, 0, 0]
        beyond, aim = [0, 2, value, value], [4, 0, value, value]
        return [beyond, carried, aim, [2, value, 0, 0], [2, value, 1, 1]][about]

    def outcome(old: Tree) -> Tree:
        effects = [[0, 0, 0]] * old.get("moves", False)
        for place, name in ((1, "ahead"), (2, "beyond")):
            effects += [[2, place, old[name]]] if old.get(name, -1) != -1 else []
        amounts = {old.get("takes", 0): 1, old.get("gives_up", 0): -1}
        effects += [[4, symbol, n] for symbol, n in amounts.items() if symbol and len(amounts) > 1]
        kept = {name: old[name] for name in ("chance", "reward", "ending") if name in old}
        return kept | {"effects": effects}

    return {
        "verb": rule["verb"],
        "ahead": rule["ahead"],
        "conditions": [condition(*fact) for fact in rule["facts"]],
        "outcomes": [outcome(each) for each in rule["outcomes"]],
    }


def _from_kinds(tree: Tree) -> Tree:
    """Version 1 has the tile network, and of the rewards only how many steps a cost is worth."""
    old = tree["rules"]
    prize = {"reward": 1.0, "ending": int(old["reward_ends"])} if old["has_reward"] else {}
    # Its symbols are: outside, free, blocks, rewards, ends the episode, and costs.
    of_symbols = {1: {}, 4: {"ending": 2}, 5: {"reward": -1.0 - old["extra_steps"]}, 3: prize}
    walk = {"chance": 1.0, "reward": -1.0, "moves": True}
    black, white = tree["spaces"]["black"], tree["spaces"]["white"]
    looks = (as_numpy(tree["looks"]).astype(np.float32) - black) * (255 / (white - black))
    return {
        "tiles": {"network": tree["network"], "agent_tiles": looks},
        "look_grounds": np.ones(len(looks), int),
        "margins": [0, 0, 0, 0],
        "moves": {
            "aims": old["moves"],
            "aim_chances": old["move_chances"],
            "pose_chances": old["pose_chances"],
            "verbs": np.zeros(old["move_chances"].shape[1], int),
        },
        "usual_reward": -1.0,
        "rules": [
            {"verb": 0, "ahead": symbol, "facts": [], "outcomes": [walk | changes]}
            for symbol, changes in of_symbols.items()
        ],
    }


_MIGRATIONS: dict[str, Callable[[Tree, int], Tree]] = {
    "dataset": _dataset,
    "representation": _representation,
    "agent": _agent,
    "run": _run,
    "checkpoint": _checkpoint,
    "grid-model": _grid_model,
}


# These two are hooks on torch's loading, since users keep state dicts of their own too.
def rename_first_weights(_: Any, weights: Tree, prefix: str, *__: Any) -> None:
    for key in [key for key in weights if key.startswith(f"{prefix}_model.")]:
        weights[prefix + key.removeprefix(f"{prefix}_")] = weights.pop(key)


def drop_reader(_: Any, weights: Tree, prefix: str, *__: Any) -> None:
    for key in [key for key in weights if key.startswith(prefix + _READER)]:
        del weights[key]
