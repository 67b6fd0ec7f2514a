"""Keeping a belief up to date from frame to frame."""

from typing import NamedTuple

import numpy as np

from ucf_agents.grid.rules.rulebook import Belief, Rulebook
from ucf_agents.grid.seeing.reader import Board


class Update(NamedTuple):
    belief: Belief
    is_surprise: bool = False
    """Whether the frame goes against the rules."""
    is_start: bool = False


def at_start(board: Board) -> Update:
    return Update(Belief(board.symbols, board.cell, board.pose), is_start=True)


def updated(
    rulebook: Rulebook, last: Belief, action: int, expected: Belief, board: Board, goes_on: bool
) -> Update:
    """The belief after an action. `goes_on` is true if the episode is known to be the same one."""
    if shows(board, expected):
        return Update(expected)
    successors = rulebook.next(last, action)
    for successor in successors:
        if shows(board, successor.belief):
            return Update(successor.belief)
    if board.symbols.shape != last.symbols.shape or all(each.terminated for each in successors):
        return at_start(board)

    if shows(board, last):
        return Update(last, is_surprise=True)
    for other in range(len(rulebook.moves.verbs)):
        for successor in rulebook.next(last, other):
            if not successor.terminated and shows(board, successor.belief):
                return Update(successor.belief, is_surprise=True)
    if not goes_on and not _is_within_reach(rulebook, last, action, board):
        return at_start(board)
    # After a reward or a cost, the agent or the next reward may be put anywhere.
    was_usual = all(each.reward == rulebook.usual_reward for each in successors)
    return Update(Belief(board.symbols, board.cell, board.pose, last.carried), was_usual)


def shows(board: Board, belief: Belief) -> bool:
    """Whether a frame could be that of a belief. One without an agent could, wherever that is."""
    if board.agents and (board.cell, board.pose) != (belief.cell, belief.pose):
        return False
    if board.symbols.shape != belief.symbols.shape:
        return False
    symbols = board.symbols.copy()
    symbols[belief.cell] = belief.symbols[belief.cell]
    return belief.has_map(symbols)


def _is_within_reach(rulebook: Rulebook, last: Belief, action: int, board: Board) -> bool:
    """Whether the frame differs from the belief only in cells that the action aimed at."""
    cells = {last.cell}
    for each in rulebook.tries[last.pose][action]:
        cells.update(rulebook.aimed_cells(last.cell, each.aim))
    differing = np.argwhere(board.symbols != last.symbols)[: len(cells) + 1]
    return board.cell in cells and set(map(tuple, differing.tolist())) <= cells
