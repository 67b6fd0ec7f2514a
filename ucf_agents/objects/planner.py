"""The policy of an object model: track the objects, and plan anew at each step."""

from typing import Any

import numpy as np

from ucf_agents.core.compute import generator
from ucf_agents.core.spaces import AnyEnv
from ucf_agents.objects.config import ObjectConfig
from ucf_agents.objects.model import ObjectModel
from ucf_agents.objects.shooting import Objective, best_plan
from ucf_agents.objects.simulation import imagined
from ucf_agents.objects.state import COLUMNS, IDENTITY, KIND, PLACE, SIZE, agent_first
from ucf_agents.objects.tracking import tracked

_NO_BONUSES = np.zeros((1, 1))


class Controller:
    """The objects and the plan of one env."""

    def __init__(self, frame: tuple[int, int], config: ObjectConfig) -> None:
        self._frame, self._config = frame, config
        self._identities = 0
        self.objects = np.zeros((0, COLUMNS), np.int32)
        self.plan = np.zeros(config.horizon_in(frame), np.int64)

    def observe(self, boxes: np.ndarray, is_start: bool) -> np.ndarray:
        """Follow the objects to these boxes, and return what each did."""
        earlier = self.objects[:0] if is_start else self.objects
        self.objects, did = tracked(earlier, boxes, self._frame, self._identities)
        self._identities = (self._identities + len(boxes)) % 2**28
        return np.asarray(did)

    def agent_first(self, model: ObjectModel) -> np.ndarray | None:
        """The objects as the rules take them, or None if the agent is not in sight."""
        if model.agent_kind not in self.objects[:, KIND]:
            return None
        return np.asarray(self.objects[agent_first(self.objects, model.agent_kind)])

    def action(self, model: ObjectModel, bonuses: np.ndarray, rng: np.random.Generator) -> int:
        actions, config = model.spaces.actions, self._config
        if (objects := self.agent_first(model)) is None:
            return int(rng.integers(actions))
        objective = Objective(config.discount, model.value, model.reward_scale, bonuses)
        self.plan = best_plan(
            model.program, objective, objects, self.plan, actions, config.candidates, rng
        )
        return int(self.plan[0])


class ObjectPlanner:
    """Model predictive control with an `ObjectModel`. It can go wherever an agent can.

    Args:
        model: From `explore_objects` or `load_object_model`.
        seed: The seed of its candidate plans.
        config: Changes to the model's `horizon`, `candidates` or `discount`.
    """

    def __init__(
        self, model: ObjectModel, seed: int = 0, *, config: dict[str, Any] | None = None
    ) -> None:
        if not isinstance(model, ObjectModel):
            raise ValueError(f"Give it a model from explore_objects, not {model!r:.80}.")
        self.model = model
        self.config = model.config.changed(config or {})
        self._rng = generator(seed, "object planner")
        self._controllers: list[Controller] = []

    def require_fit(self, env: AnyEnv) -> None:
        self.model.spaces.require_same(env)

    def act(self, observations: Any, *, episode_start: Any = False, active: Any = None) -> Any:
        """Choose an action, as an int for one observation or as an array for a batch.

        It measures speeds from one call to the next. So call it once a step, with row i of a batch
        always from env i, and say where an episode starts. Rows that are not `active` are skipped.
        """
        model = self.model
        frames, single = model.spaces.as_batch(observations)
        if len(frames) != len(self._controllers):
            self._controllers = [Controller(model.frame, self.config) for _ in frames]
        starts = np.broadcast_to(False if episode_start is None else episode_start, len(frames))
        actions = np.zeros(len(frames), np.int64)
        for row in np.flatnonzero(np.broadcast_to(True if active is None else active, len(frames))):
            controller = self._controllers[row]
            controller.observe(model.detector.boxes(frames[row]), starts[row])
            actions[row] = controller.action(model, _NO_BONUSES, self._rng)
        actions += model.spaces.first_action
        return int(actions[0]) if single else actions

    def imagined_paths(self, row: int = 0) -> list[tuple[str, np.ndarray]]:
        """Return the likeliest course of each object under the plan of the last `act`.

        Each is the name of its kind, and its box now and after each step, as rows of (top, left,
        height, width). The agent comes first.
        """
        controller = self._controllers[row] if self._controllers else None
        if controller is None or (objects := controller.agent_first(self.model)) is None:
            return []
        course = np.vstack([objects, imagined(self.model.program, objects, controller.plan)[:, 1:]])
        paths = [course[course[:, IDENTITY] == each] for each in objects[:, IDENTITY]]
        return [(self.model.names.symbols[own[0, KIND]], own[:, PLACE : SIZE + 2]) for own in paths]
