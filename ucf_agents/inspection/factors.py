"""Probing: the held-out R² of each true factor, read from zc and from zu."""

import dataclasses
from typing import Any, NamedTuple

import numpy as np
from tabulate import tabulate

from ucf_agents.inspection.measures import as_array, readability
from ucf_agents.inspection.probes import Probe, env_config_of, given_or_made, played_probe
from ucf_agents.pretraining.representation import Representation

_AGENT = "controllable"


class Readings(NamedTuple):
    """The R² with which one factor is read, from 0 to 1."""

    zc: float
    """From zc."""
    zu: float
    """From zu, or NaN if there is none."""
    untrained_zc: float
    """From the zc of the same encoder before training."""
    untrained_zu: float
    """From its zu."""
    floor: float
    """From the true factors of the other side, so the least that a perfect split would show."""


@dataclasses.dataclass(frozen=True)
class FactorTable:
    """A row for each factor, from `factor_table`. Printing it gives Markdown."""

    rows: dict[str, Readings]
    """The readings of each factor that varies, by its name."""

    def __getitem__(self, factor: str) -> Readings:
        return self.rows[factor]

    def __str__(self) -> str:
        headings = ["R² of", *(name.replace("_", " ") for name in Readings._fields)]
        lines = [
            [
                " ".join(name.split()).replace("|", r"\|"),
                *("–" if np.isnan(v) else f"{v:.2f}" for v in row),
            ]
            for name, row in self.rows.items()
        ]
        return tabulate(lines, headings, "pipe", disable_numparse=True)

    def _repr_markdown_(self) -> str:
        return str(self)

    def scores(self) -> dict[str, float]:
        # As a run stores them, such as "background_from_zc".
        named: dict[str, float] = {}
        for factor, row in self.rows.items():
            named |= {f"{factor}_from_zc": row.zc, f"untrained_{factor}_from_zc": row.untrained_zc}
            named |= {f"{factor}_from_zu": row.zu, f"untrained_{factor}_from_zu": row.untrained_zu}
            named[f"{factor}_floor"] = row.floor
        return {name: value for name, value in named.items() if not np.isnan(value)}


def factor_table(
    representation: Representation, probe: Probe | None = None, **options: Any
) -> FactorTable:
    """Read each named factor of a probe from zc and from zu, beside two controls.

    A reading is the R² of a ridge regression or a forest, whichever is higher, cross-validated over
    episodes and averaged over the factor's coordinates. The floor of "controllable" is its reading
    from all other true factors, and that of any other factor is its reading from "controllable".
    Without a probe, the representation's own env is played at random, on its held-out levels and
    clips, with any `options` changed.
    """
    if probe is None:
        probe = played_probe(env_config_of(representation, options), representation, seed=1)
    else:
        probe = given_or_made(representation, probe, options)
    count = len(probe.frames)
    flat = {
        name: values.reshape(count, -1) for name, values in probe.factors.items() if values.size
    }
    factors = {name: values for name, values in flat.items() if np.ptp(values, axis=0).any()}
    if not factors or probe.data is None:
        raise ValueError("This probe has no factor that varies. Give analysis.probe some factors.")
    encoders = (representation, representation.untrained_twin(seed=0))
    parts = [as_array(part) for each in encoders for part in each.encode(probe.frames)]
    rows = {}
    for name, values in factors.items():
        others = [v for other, v in factors.items() if (other == _AGENT) != (name == _AGENT)]
        floor = readability(np.hstack(others), values, probe.episodes) if others else 0.0
        found = (
            readability(part, values, probe.episodes) if part.size else np.nan for part in parts
        )
        rows[name] = Readings._make([*found, floor])
    return FactorTable(rows)
