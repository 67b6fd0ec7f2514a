"""Lookahead for a DDQN on a latent of `things`, with learned object rules in place of Tc and Tu.

The sprites of the latent are tracked, and rules are fitted to some steps of the agent's play. An
action then has the value Q(z, a) + P(z, a) + Γ(z, a)·max Q(z′, ·), where the rules give z′.
"""

import numpy as np
import torch

from ucf_agents.objects.config import ObjectConfig
from ucf_agents.objects.learning import RuleLearner, usual_sizes
from ucf_agents.objects.planner import Controller
from ucf_agents.objects.program import program_of
from ucf_agents.objects.replay import ReplayBuffer, with_agent_first
from ucf_agents.objects.simulation import imagined
from ucf_agents.objects.state import IDENTITY, MOST_KINDS, MOVE, PLACE, agent_first
from ucf_agents.things.latent import FIELDS, MAP_CELLS, PRESENT, SPEED_X, SPEED_Y, X, Y, pixel_boxes

PLAYER = 0


class RuleLookahead:
    def __init__(self, agent, data):
        self.model, self.actions = agent.world_model, agent.spaces.actions
        self.frame = agent.spaces.image[:2]
        _, slots = np.unique(
            agent.representation.encoder.appearance.slot_kinds, return_inverse=True
        )
        self.kinds = np.append(PLAYER, 1 + slots).clip(max=MOST_KINDS - 1)
        self.tracker = Controller(self.frame, ObjectConfig())
        buffer, latents = ReplayBuffer(), self.model.encode(data.frames).numpy()
        starts = np.diff(data.frame_index, prepend=-2) != 1
        for step, at in enumerate(data.frame_index):
            if starts[step]:
                self.tracker.observe(self.boxes(latents[at])[0], is_start=True)
            before = self.tracker.objects
            did = self.tracker.observe(self.boxes(latents[at + 1])[0], is_start=False)
            buffer.add(before, did, (data.actions[step], 0.0, False, False, 0))
        rows = with_agent_first(buffer.rows(), PLAYER)
        rules = RuleLearner(rows, PLAYER, self.actions, self.frame).rules()
        self.program = program_of(rules, usual_sizes(rows), PLAYER, self.frame)

    def boxes(self, latent):
        """Those of the slots that are filled, and the numbers of those slots."""
        sprites = latent[:-MAP_CELLS].reshape(-1, FIELDS)
        slots = np.flatnonzero(sprites[:, PRESENT])
        boxes = np.column_stack([self.kinds[slots], pixel_boxes(sprites[slots], self.frame)])
        return boxes.astype(np.int32), slots

    @torch.no_grad()
    def act(self, observations, episode_start):
        latent = self.model.encode(observations).reshape(1, -1)
        boxes, slots = self.boxes(latent[0].numpy())
        self.tracker.observe(boxes, is_start=bool(np.any(episode_start)))
        values = self.model.q_values(latent)[0]
        if len(slots) and slots[0] == PLAYER:
            rewards, discounts = self.model.outcomes(latent)[0].unbind(dim=1)
            after = torch.from_numpy(self.successors(latent.numpy(), boxes, slots))
            later = self.model.q_values(after).amax(dim=1)
            values += rewards + discounts.clamp(0, self.model.config.discount) * later
        return values.argmax().numpy()[None]

    def successors(self, latent, boxes, slots):
        objects = self.tracker.objects[agent_first(self.tracker.objects, PLAYER)]
        is_its_box = (objects[:, None, PLACE : PLACE + 4] == boxes[:, 1:]).all(axis=2)
        own_slots = slots[is_its_box.argmax(axis=1)]
        after = latent.repeat(self.actions, axis=0)
        for action, row in enumerate(after):
            sprites = row[:-MAP_CELLS].reshape(-1, FIELDS)
            moved = imagined(self.program, objects, np.array([action]))[:, 1:]
            old, new = np.nonzero(objects[:, None, IDENTITY] == moved[:, IDENTITY])
            shifts = moved[new, PLACE : PLACE + 2] - objects[old, PLACE : PLACE + 2]
            sprites[own_slots[old, None], [Y, X]] += 2 * shifts / self.frame
            sprites[own_slots[old, None], [SPEED_Y, SPEED_X]] = (
                2 * moved[new, MOVE : MOVE + 2] / self.frame
            )
            sprites[np.delete(own_slots, old)] = 0
        return after
