"""The names of `ucf_agents.runs`."""

from ucf_agents.runs.config import RunConfig
from ucf_agents.runs.running import run
from ucf_agents.sweeps.report import write_report
from ucf_agents.sweeps.sweeping import grid, sweep
from ucf_agents.sweeps.table import Outcome, Statistics, summarise
