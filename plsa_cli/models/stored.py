"""The arrays that make up a fitted model, declared so that they can be saved and checked."""

from collections.abc import Callable, Container
from typing import Any

import numpy as np

from plsa_cli.arrays import Array


class Stored:
    """Declares an array attribute of a model.

    Each axis is named after `users`, `items`, a whole-number setting, or anything else that several arrays
    must agree on. Kernels do not check bounds, so these declarations must cover all that they rely on.
    """

    def __init__(
        self,
        *axes: str,
        dtype: type = np.float32,
        indexes: str | None = None,
        sums_to: str | None = None,
        positive: bool = False,
        lengths: Container[int] | None = None,
        when: Callable[[Any], object] = lambda model: True,
    ) -> None:
        self.axes, self.indexes, self.sums_to, self.positive, self.when = (
            axes,
            indexes,
            sums_to,
            positive,
            when,
        )
        self.lengths = lengths
        self.dtype = np.dtype(np.int32 if indexes or sums_to else dtype)

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, model: Any, owner: type) -> Array:
        if self.name not in vars(model):
            raise AttributeError(f"{self.name} is there only after a fit that learns it")
        return vars(model)[self.name]

    def __set__(self, model: Any, array: Array) -> None:
        vars(model)[self.name] = np.require(array, self.dtype, ["C", "W"])

    def fault_of_shape(self, array: Array, sizes: dict[str, int]) -> str | None:
        """What is wrong with the array's form. Axes not yet in `sizes` are entered there."""
        if array.dtype != self.dtype or array.ndim != len(self.axes):
            return "has the wrong type"
        if self.lengths and len(array) not in self.lengths:
            return f"cannot have the length {len(array)}"
        for axis, size in zip(self.axes, array.shape, strict=True):
            if sizes.setdefault(axis, size) != size:
                return f"has {size} {axis} where {sizes[axis]} are expected"
        return None

    def fault_of_values(self, array: Array, sizes: dict[str, int]) -> str | None:
        if self.sums_to and (array.sum(dtype=np.int64) != sizes[self.sums_to] or (array < 0).any()):
            return f"does not add up to the number of {self.sums_to}"
        if not array.size:
            return None
        low, high = array.min(), array.max()
        if self.indexes and not 0 <= low <= high < sizes[self.indexes]:
            return f"points outside the {self.indexes}"
        if not -1e30 < low <= high < 1e30 or (self.positive and low <= 0):
            return "holds impossible numbers"
        return None


def declared(kind: type) -> list[Stored]:
    members = {name: member for base in reversed(kind.__mro__) for name, member in vars(base).items()}
    return [member for member in members.values() if isinstance(member, Stored)]
