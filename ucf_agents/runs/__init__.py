"""Runs that can be resumed, sweeps over them, and their report: all that the command line does."""

from typing import TYPE_CHECKING

from ucf_agents.core.exports import on_first_use

if TYPE_CHECKING:
    from ucf_agents.runs.config import RunConfig
    from ucf_agents.runs.job import run
    from ucf_agents.runs.report import write_report
    from ucf_agents.runs.summary import Outcome, Statistics, summarise
    from ucf_agents.runs.sweeping import grid, sweep

__getattr__, __all__ = on_first_use(__name__)
