"""Runs that can be resumed, sweeps over them, and their report: all that the command line does."""

from ucf_agents.sweeps.report import write_report
from ucf_agents.sweeps.sweeping import grid, sweep
from ucf_agents.sweeps.table import Outcome, Statistics, summarise
from ucf_agents.workbench.config import RunConfig
from ucf_agents.workbench.running import run

__all__ = [
    "Outcome",
    "RunConfig",
    "Statistics",
    "grid",
    "run",
    "summarise",
    "sweep",
    "write_report",
]
