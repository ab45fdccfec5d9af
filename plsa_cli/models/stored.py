"""Frozen sets of arrays, declared so that they can be saved, loaded and checked."""

from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Annotated, Any, Self, dataclass_transform, get_args, get_origin, get_type_hints

import numpy as np

from plsa_cli.arrays import Array

Sizes = dict[str, int]
When = Callable[[Any, Any], object]
"""Whether a model with these settings and this index has the field. If not, the field is None."""


def _always(*_: object) -> bool:
    return True


class Stored:
    """Declares an array, under its key in the model file.

    An axis is a length, or is named after `users`, `items`, a whole-number setting, or anything else that several
    arrays must agree on. Kernels check no bounds, so these declarations must cover all that they rely on:
    `indexes` names the axis that the values point into, `sums_to` the one whose length they add up to, and `lengths`
    are those that the first axis may have.
    """

    def __init__(
        self,
        key: str,
        *axes: str | int,
        dtype: type = np.float32,
        indexes: str | None = None,
        sums_to: str | None = None,
        positive: bool = False,
        lengths: Container[int] | None = None,
        when: When = _always,
    ) -> None:
        self.key, self.axes, self.lengths, self.when = key, axes, lengths, when
        self.indexes, self.sums_to, self.positive = indexes, sums_to, positive
        self.dtype = np.dtype(np.int32 if indexes or sums_to else dtype)

    def fault_of_shape(self, array: Array, sizes: Sizes) -> str | None:
        """Axes that are not yet in `sizes` are entered there."""
        if array.ndim != len(self.axes) or (self.lengths and len(array) not in self.lengths):
            return f"cannot have the shape {array.shape}"
        for axis, size in zip(self.axes, array.shape, strict=True):
            if size != (expected := axis if isinstance(axis, int) else sizes.setdefault(axis, size)):
                return f"has the length {size} where {expected} is expected"
        return None

    def fault_of_values(self, array: Array, sizes: Sizes) -> str | None:
        if self.sums_to and (array.sum(dtype=np.int64) != sizes[self.sums_to] or (array < 0).any()):
            return f"does not add up to the number of {self.sums_to}"
        if not array.size:
            return None
        low, high = float(array.min()), float(array.max())
        if self.indexes and not 0 <= low <= high < sizes[self.indexes]:
            return f"points outside the {self.indexes}"
        if not -1e30 < low <= high < 1e30 or (self.positive and low <= 0):
            return "holds impossible numbers"
        return None


@dataclass(frozen=True)
class Part:
    """Declares a field that is a set of arrays itself. Their keys get the prefix."""

    prefix: str = ""
    axes: Mapping[str, str] = field(default_factory=dict)
    """Our names for the part's axes, where it has others."""
    when: When = _always


@dataclass_transform(frozen_default=True, kw_only_default=True, eq_default=False)
class Arrays:
    """Subclasses are frozen dataclasses, with fields such as `means: Annotated[Array, Stored("means", "items")]`."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True, eq=False, repr=False)(cls)

    def __post_init__(self) -> None:
        for name, declaration, array in self._present():
            if isinstance(declaration, Stored) and not (
                getattr(array, "dtype", None) is declaration.dtype and array.flags.carray
            ):
                object.__setattr__(self, name, np.require(array, declaration.dtype, ["C", "W"]))

    def _present(self) -> Iterator[tuple[str, Stored | Part, Any]]:
        for name, declaration, _ in _declarations(type(self)):
            if (value := getattr(self, name)) is not None:
                yield name, declaration, value

    def by_key(self, prefix: str = "") -> dict[str, Array]:
        arrays: dict[str, Array] = {}
        for _, declaration, value in self._present():
            if isinstance(declaration, Part):
                arrays |= value.by_key(prefix + declaration.prefix)
            else:
                arrays[prefix + declaration.key] = value
        return arrays

    def grown(self, added: Sizes) -> Self:
        """With that many more rows on some axes. They start as the last, which stands for unknown ids."""
        changes = {}
        for name, declaration, value in self._present():
            if isinstance(declaration, Part):
                changes[name] = value.grown(
                    added | {theirs: added[ours] for theirs, ours in declaration.axes.items()}
                )
            elif any(widths := [added.get(str(axis), 0) for axis in declaration.axes]):
                changes[name] = np.pad(value, [(0, width) for width in widths], "edge")
        return replace(self, **changes)  # type: ignore[type-var]

    @classmethod
    def from_keys(cls, arrays: Mapping[str, Array], prefix: str, context: tuple, **others: Any) -> Self:
        """`context` is the settings and the index. A missing array raises KeyError."""
        for name, declaration, kind in _declarations(cls):
            if not declaration.when(*context):
                others[name] = None
            elif isinstance(declaration, Part):
                others[name] = kind.from_keys(arrays, prefix + declaration.prefix, context)
            elif (array := arrays[prefix + declaration.key]).dtype == declaration.dtype:
                others[name] = array
            else:
                raise ValueError(f"{prefix}{declaration.key} has the wrong type")
        return cls(**others)

    @classmethod
    def declared(cls, context: tuple) -> Iterator[Stored]:
        for _, declaration, kind in _declarations(cls):
            if declaration.when(*context):
                yield from kind.declared(context) if isinstance(declaration, Part) else [declaration]

    def fault(self, sizes: Sizes) -> str | None:
        """What makes the arrays unfit for scoring, if anything. An axis that only a part names is that part's."""
        sizes = dict(sizes)
        for check in (Stored.fault_of_shape, Stored.fault_of_values):
            for _, declaration, array in self._present():
                if isinstance(declaration, Stored) and (fault := check(declaration, array, sizes)):
                    return f"{declaration.key} {fault}"
        for _, declaration, part in self._present():
            if isinstance(declaration, Part):
                renamed = {theirs: sizes[ours] for theirs, ours in declaration.axes.items()}
                if fault := part.fault(sizes | renamed):
                    return declaration.prefix + fault
        return None


def _read_declarations(kind: Any) -> list[tuple[str, Stored | Part, Any]]:
    """Each declared field's name, declaration and class."""
    declared = []
    for name, hint in get_type_hints(kind, include_extras=True).items():
        if get_origin(hint) is Annotated:
            field_type, declaration = get_args(hint)
            declared.append((name, declaration, (get_args(field_type) or [field_type])[0]))  # X of `X | None`
    return declared


_declarations: Callable[[Any], list[tuple[str, Stored | Part, Any]]] = cache(_read_declarations)
