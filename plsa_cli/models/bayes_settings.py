"""Settings of `bayes-factors`. They trade time for accuracy: every penalty is sampled."""

from typing import Literal

from pydantic import Field

from plsa_cli.models.settings import Amount, Iterations, Settings


class BayesSettings(Settings):
    space = {"factors": (15, 31, 47)}

    factors: int = Field(31, ge=1, le=255)
    """With its bias, a row fills whole vectors when this is one less than a multiple of 16."""
    max_iterations: Iterations = 120
    tolerance: Amount = 0
    """A chain ends once a window of sweeps moves the mean biases by less, in standard deviations."""
    burn_in: float = Field(0.15, ge=0, lt=1)
    chains: int = Field(1, ge=1, le=64)
    likelihood: Literal["auto", "gaussian", "ordinal"] = "auto"
    time: Literal["full", "day", "none"] = "full"
    rank: int = Field(128, ge=1, le=1024)
    """Of the saved mean of the factors' products."""
