"""Settings of the latent factor models."""

from typing import Literal

from pydantic import Field

from plsa_cli.models.baseline import BiasSettings
from plsa_cli.models.settings import Amount, Iterations, Settings


class FactorSettings(Settings):
    """A penalty is charged once per rating, and a shrinkage once per user or item, as is `implicit_penalty`."""

    space = {
        "learning_rate": (0.01, 0.02, 0.03, 0.05),
        "item_penalty": (0.02, 0.05, 0.1),
        "user_penalty": (0.02, 0.05, 0.1),
    }

    factors: int = Field(96, ge=1, le=4096)
    item_penalty: Amount = 0.05
    user_penalty: Amount = 0.04
    factor_shrinkage: Amount = 2
    start: Literal["random", "svd"] = "random"
    start_deviation: float = Field(0.01, gt=0, le=10)
    method: Literal["sgd", "gd"] = "sgd"
    learning_rate: float = Field(0.032, gt=0, le=1e6)
    max_iterations: Iterations = 30
    tolerance: Amount = 0


class BiasedSettings(FactorSettings, BiasSettings):
    user_bias_penalty: Amount = 0.0
    item_bias_penalty: Amount = 0.0


class ImplicitSettings(BiasedSettings):
    factor_shrinkage: Amount = 3.5
    implicit_penalty: float = Field(30, ge=1e-6, le=1e6)


class TimeSettings(ImplicitSettings):
    factors: int = Field(128, ge=1, le=4096)
    learning_rate: float = Field(0.026, gt=0, le=1e6)
    max_iterations: Iterations = 40
    day_shrinkage: Amount = 20
    bin_shrinkage: Amount = 100
    drift_shrinkage: Amount = 20
    moving_factors: bool = True
    moving_shrinkage: Amount = 150

    @property
    def needs_times(self) -> bool:
        return True
