"""All that decides a run."""

from dataclasses import dataclass

from orthosolver.config import schema
from orthosolver.forecast.blueprint import Blueprint


@dataclass(frozen=True)
class Request:
    blueprint: Blueprint
    recipe: schema.Train
    seed: int
    device: schema.Device = "auto"
    # For a network that has losses of its own:
    objective: schema.Objective | None = None
    dropped: tuple[str, ...] = ()
    guessed: tuple[str, ...] = ()  # the keys that trials and the trained network may still change
