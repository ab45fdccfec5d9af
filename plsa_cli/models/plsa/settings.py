"""Settings of the two pLSA models."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from plsa_cli.kernels.em import Prior
from plsa_cli.models.baseline import BiasSettings
from plsa_cli.models.settings import Amount, Iterations, SearchSpace

VarianceFloor = Annotated[float, Field(ge=1e-6, le=100)]

# The paper gives no number of states, and a tolerance of 10⁻³ without a unit. docs/reproduction.md has our reasons.
_PAPER = {
    "states": 32,
    "normalisation": "user",
    "q": 5,
    "emission": "gaussian",
    "prediction": "forced",
    "restarts": 1,
    "calibrate": False,
    "variance_floor": 0.01,
    "max_iterations": 500,
    "tolerance": 1e-5,
}
_WITH_MOMENTUM = {"max_iterations": 36, "tolerance": 1e-4}


class MixtureSettings(BiasSettings):
    for_ratings_only = "alpha", "beta", "nu"

    preset: Literal["paper"] | None = None
    states: int = Field(16, ge=1, le=1024)
    normalisation: Literal["baseline", "user"] = "baseline"
    q: Amount = 5
    emission: Literal["gaussian", "multinomial"] = "gaussian"
    prediction: Literal["forced", "free"] = "forced"
    restarts: int = Field(4, ge=1, le=256)
    calibrate: bool = True
    """Make a small fit without some ratings, to learn how far the model's variances can be trusted."""
    variance_floor: VarianceFloor = 0.01
    max_iterations: Iterations = 100
    tolerance: Amount = 1e-5

    @property
    def on_baseline(self) -> bool:
        return self.normalisation == "baseline" and self.emission == "gaussian"

    @property
    def most_momentum(self) -> float:
        return 0

    def prior(self) -> Prior:
        return Prior(0.0, 0.0, 0.0, 0.0, float(self.variance_floor))


class PlsaSettings(MixtureSettings):
    presets = {"paper": {**_PAPER, "early_stopping": True, "patience": 1}}
    space = {"states": (2, 4, 8, 16, 32), "max_iterations": (10, 30, 100, 300), "early_stopping": (False,)}

    states: int = Field(4, ge=1, le=1024)
    early_stopping: bool = True
    patience: Iterations = 30
    max_iterations: Iterations = 300

    def search_space(self) -> SearchSpace:
        """The paper tunes nothing in Hofmann's model."""
        return {} if self.preset else self.space


class PriorPlsaSettings(MixtureSettings):
    presets = {"paper": {**_PAPER, "alpha": 0.5, "beta": 3, "gamma": 1.25, "nu": 0, "momentum": 0}}
    space = {"gamma": (1.02, 1.05, 1.1, 1.25, 1.5, 2), "beta": (1, 2, 4, 8), "nu": (0.5, 2, 8)}

    alpha: Amount = 0.5
    beta: Amount = 2
    gamma: float = Field(1.25, ge=1, le=1e6)
    nu: Amount = 2
    variance_floor: VarianceFloor = 0.2
    """Many raters outweigh β. With a low floor, an item's states then narrow onto single stars instead of tastes."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """Under Gaussian emission. At 0 the iteration is the paper's."""

    @model_validator(mode="before")
    @classmethod
    def _shorter_with_momentum(cls, values: dict[str, Any]) -> dict[str, Any]:
        """Momentum moves neither a table of probabilities nor P(i|z), so those need as long as plain EM."""
        is_plain = values.get("preset") or values.get("momentum") == 0
        if is_plain or values.get("emission") == "multinomial" or values.get("prediction") == "free":
            return values
        return _WITH_MOMENTUM | values

    @property
    def most_momentum(self) -> float:
        return self.momentum

    def for_tuning(self) -> Self:
        """The paper's iteration runs to convergence, and momentum gets as far in a fifth of the time."""
        settings = super().for_tuning()
        if all(getattr(self, key) == self.presets["paper"][key] for key in ("momentum", *_WITH_MOMENTUM)):
            return settings.model_copy(update=_WITH_MOMENTUM | {"momentum": 0.8, "max_iterations": 100})
        return settings

    def prior(self) -> Prior:
        terms = self.gamma - 1, self.nu, 2 * self.alpha + 1, 2 * self.beta, self.variance_floor
        return Prior(*map(float, terms))

    def search_space(self) -> SearchSpace:
        gammas = (1, 1.025, 1.05, 1.1, 1.15, 1.25, 1.5, 2)
        papers = {"gamma": gammas, "beta": (1, 2, 3, 5, 8, 12), "alpha": (0.1, 0.5, 2)}
        idle = ("alpha", "beta") if self.emission == "multinomial" else ()  # They are the variance's prior.
        return {
            key: values for key, values in (papers if self.preset else self.space).items() if key not in idle
        }
