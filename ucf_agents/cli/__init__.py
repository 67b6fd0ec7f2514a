"""The `ucf` command: it parses, calls the library and prints."""

import contextlib
import io
import re
import signal
import sys
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import tyro

from ucf_agents.cli._flags import flag_names
from ucf_agents.cli._training_commands import Collect, Pretrain, Reproduce, Sweep, Train
from ucf_agents.cli._viewing_commands import Evaluate, Play, Report, Watch
from ucf_agents.runs._interrupts import Interrupted
from ucf_envs._checks import unknown

__all__ = ["main"]

_COMMANDS: dict[str, Any] = {
    command.__name__.lower(): command
    for command in (Play, Collect, Pretrain, Train, Evaluate, Watch, Report, Sweep, Reproduce)
}
_USER_ERRORS = (ValueError, OSError, ImportError, ArithmeticError, MemoryError, gym.error.Error)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    name, *flags = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    try:
        if name in ("-h", "--help"):
            print(
                "usage: ucf COMMAND [OPTIONS]    (ucf COMMAND --help lists a command's options)\n"
            )
            for each, command in _COMMANDS.items():
                print(f"  {each:<11}{command.__doc__}")
        else:
            _parse(name, flags).run()
    except BrokenPipeError:
        return 1
    except _USER_ERRORS as error:
        print("error:", " ".join(str(error).split()) or type(error).__name__, file=sys.stderr)
        return 1
    except Interrupted as stop:
        how = "with --resume" if name in ("pretrain", "train") else "by running it again"
        print(f"Saved. Continue {how}.", file=sys.stderr)
        return 128 + int(stop.args[0])
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


def _parse(name: str, flags: list[str]) -> Any:
    if name not in _COMMANDS:
        raise ValueError(unknown("command", name, _COMMANDS))
    command, complaint = _COMMANDS[name], io.StringIO()
    known = flag_names(command)
    for flag in (each.partition("=")[0] for each in flags if each.startswith("--")):
        if flag.replace("_", "-") not in known:
            raise ValueError(unknown("flag", flag, known))
    try:
        with contextlib.redirect_stderr(complaint):
            return tyro.cli(
                command, args=flags, prog=f"ucf {name}", config=(tyro.conf.FlagCreatePairsOff,)
            )
    except SystemExit as stop:
        if not stop.code:
            raise
    # tyro draws a box round its complaint; its first section says what is wrong.
    lines = re.sub(r"\x1b\[[\d;]*m", "", complaint.getvalue()).splitlines()[1:]
    words = re.split("─", " ".join(lines))[0].replace("│", " ").replace("╰", "")
    raise ValueError(f"{words.strip()} (see ucf {name} --help)")
