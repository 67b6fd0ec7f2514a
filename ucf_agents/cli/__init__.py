"""The `ucf` command: it parses, calls the library and prints."""

import functools
import io
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import tyro

from ucf_agents.cli.rule_commands import Check, Export
from ucf_agents.cli.training_commands import Collect, Pretrain, Reproduce, Sweep, Train
from ucf_agents.cli.viewing_commands import Compare, Evaluate, Play, Report, Solve, Watch
from ucf_agents.workbench.interrupts import Interrupted

__all__ = ["main"]

COMMANDS = (
    Play,
    Collect,
    Pretrain,
    Train,
    Evaluate,
    Watch,
    Solve,
    Check,
    Export,
    Report,
    Sweep,
    Compare,
    Reproduce,
)

_USER_ERRORS = (ValueError, OSError, ImportError, ArithmeticError, MemoryError, gym.error.Error)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a `ucf` command, by default the one on the command line, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):  # a console may lack γ, or a letter in a file's name
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        try:
            command = parse((sys.argv[1:] if arguments is None else arguments) or ["--help"])
        except SystemExit as stop:  # tyro has shown the help, or what is wrong
            return int(bool(stop.code))
        with warnings.catch_warnings():
            warnings.showwarning = functools.partial(_show_once, set())
            command.run()
    except SystemExit as stop:  # a check that failed
        return int(bool(stop.code))
    except BrokenPipeError:
        return 1
    except _USER_ERRORS as error:
        print("error:", " ".join(str(error).split()) or type(error).__name__, file=sys.stderr)
        return 1
    except Interrupted as stop:
        how = "with --resume" if isinstance(command, Pretrain | Train) else "by running it again"
        print(f"Saved. Continue {how}.", file=sys.stderr)
        return 128 + int(stop.args[0])
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def _show_once(shown: set[str], message: Warning | str, *_: Any, **__: Any) -> None:
    """A run makes its env many times, and each may give the same warning."""
    if str(message) not in shown:
        shown.add(str(message))
        print(f"warning: {message}", file=sys.stderr)


def parse(arguments: Sequence[str]) -> Any:
    flags = [each.partition("=")[0].replace("_", "-") for each in arguments if each[:2] == "--"]
    for flag in (each for each in flags if flags.count(each) > 1):  # tyro would keep the last
        raise ValueError(f"{flag} is given twice. Give it once, with all its values after it.")
    return tyro.extras.subcommand_cli_from_dict(
        {command.__name__.lower(): command for command in COMMANDS},
        args=arguments,
        prog="ucf",
        description="Learn what an agent controls from pixels, then act and plan with it.",
        config=(tyro.conf.FlagCreatePairsOff,),
    )
