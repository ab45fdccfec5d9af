"""What all models' settings share."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from plsa_cli.schema import Schema

SearchSpace = Mapping[str, Sequence[Any]]
"""The values that `tune` tries for each setting. The first setting gets a line search before the grid."""

Iterations = Annotated[int, Field(ge=1, le=100_000)]
Amount = Annotated[float, Field(ge=0, le=1e6)]
"""A penalty, pseudo-count or threshold."""


class Settings(Schema):
    space: ClassVar[SearchSpace] = {}
    for_ratings_only: ClassVar[Sequence[str]] = ()
    """The settings that do nothing on events."""
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_preset(cls, values: dict[str, Any]) -> dict[str, Any]:
        if flags := [key for key, value in values.items() if isinstance(value, bool)]:
            fields = cls.model_fields
            if numbers := [key for key in flags if key in fields and fields[key].annotation is not bool]:
                raise ValueError(f"{numbers[0]} does not take true or false")
        return {**cls.presets.get(str(values.get("preset")), {}), **values}

    @property
    def needs_times(self) -> bool:
        return False

    @property
    def uses_times(self) -> bool:
        return self.needs_times

    @property
    def sizes(self) -> dict[str, int]:
        """The lengths of the axes that these settings fix."""
        return {key: value for key, value in self if type(value) is int}

    def for_means_only(self) -> Self:
        """Settings that give the same predictions and lists, with no work on the variances."""
        return self.model_copy(update={"calibrate": False} if "calibrate" in type(self).model_fields else {})

    def for_tuning(self) -> Self:
        """Settings that score as these do, as nearly as a search can tell, and are quicker."""
        return self.for_means_only()

    def search_space(self) -> SearchSpace:
        return self.space
