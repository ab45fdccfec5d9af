"""What a user can say about how a table is to be read."""

import codecs
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self, TypedDict

from pydantic import field_validator

from plsa_cli.data.io.numbers import is_number, to_float
from plsa_cli.data.io.table import Expected
from plsa_cli.data.reading.times import ORDERS, UNITS
from plsa_cli.errors import PlsaError, suggest
from plsa_cli.schema import Schema

Scale = tuple[float, float]

ROLES = ["user", "item", "rating", "count", "time"]
_CHOICES = {"dates": ORDERS, "unit": UNITS}


@dataclass(frozen=True)
class Columns:
    """The `--columns` flag."""

    text: str = ""
    positions: dict[str, int] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)
    absent: frozenset[str] = frozenset()
    """The roles that were given as `none`."""
    dates: str | None = None
    """The order of day, month and year."""
    unit: str | None = None
    """What plain numbers in the time column count."""

    @classmethod
    def parse(cls, text: str | None) -> Self:
        positions: dict[str, int] = {}
        names: dict[str, str] = {}
        parts = [part.strip() for part in text.split(",")] if text else []
        for position, part in enumerate(sorted(parts, key=lambda part: "=" in part)):
            role, by_name, name = (piece.strip() for piece in part.partition("="))
            if part == "-":
                continue
            if role not in (choices := [*ROLES, *_CHOICES] if by_name else ROLES):
                raise PlsaError(f"--columns: '{role}' is not a role. {suggest(role, choices)}")
            if role in positions or role in names:
                raise PlsaError(f"--columns names {role} twice. Name it once.")
            if role in _CHOICES and name not in _CHOICES[role]:
                raise PlsaError(f"--columns: {role}={name} is unknown. {suggest(name, _CHOICES[role])}")
            if by_name:
                names[role] = name
            else:
                positions[role] = position
        dates, unit = names.pop("dates", None), names.pop("unit", None)
        absent = frozenset(
            role for role in ("rating", "count", "time") if names.get(role, "").lower() == "none"
        )
        names = {role: name for role, name in names.items() if role not in absent}
        if "count" in positions | names:
            absent |= {"rating"} - {*positions, *names}
        return cls(",".join(parts), positions, names, absent, dates, unit)

    @property
    def timeless(self) -> bool:
        return "time" in self.absent

    def gives(self, role: str) -> bool:
        return role in self.positions or role in self.names

    def flag_with(self, addition: str) -> str:
        """The whole flag to type, with what was already given."""
        role = addition.partition("=")[0]
        parts = [part for part in self.text.split(",") if part and not part.startswith(f"{role}=")]
        parts = ["-" if part == role else part for part in parts]
        return f"--columns {shlex.quote(','.join([*parts, addition]))}"


class ReadingOptions(TypedDict, total=False):
    """`Reading` as keywords."""

    columns: str | dict[str, str] | None
    scale: Scale | str | None
    missing: Any
    layout: str | None
    encoding: str | None


class Reading(Schema):
    columns: str | None = None
    scale: Scale | None = None
    """The lowest and the highest possible rating."""
    missing: tuple[str, ...] = ()
    """Numbers or words that mean "not rated"."""
    layout: Literal["rows", "matrix"] | None = None
    encoding: str | None = None

    @classmethod
    def of(cls, options: ReadingOptions) -> Self:
        return cls.parse({key: value for key, value in options.items() if value is not None}, "options")

    @field_validator("columns", mode="before")
    @classmethod
    def _as_flag(cls, columns: Any) -> Any:
        return (
            ",".join(f"{role}={name}" for role, name in columns.items())
            if isinstance(columns, dict)
            else columns
        )

    @field_validator("scale", mode="before")
    @classmethod
    def _two_ends(cls, scale: Any) -> Any:
        return scale.split(",") if isinstance(scale, str) else scale

    @field_validator("scale")
    @classmethod
    def _rising(cls, scale: Scale | None) -> Scale | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("give the lowest rating and then the highest, such as 1,5")
        return scale

    @field_validator("missing", mode="before")
    @classmethod
    def _listed(cls, missing: Any) -> Any:
        values = missing if isinstance(missing, list | tuple | set) else [missing]
        return [part.strip() for value in values if value is not None for part in str(value).split(",")]

    @field_validator("encoding")
    @classmethod
    def _known(cls, encoding: str | None) -> str | None:
        try:
            return encoding and "".encode(encoding).decode(encoding) + codecs.lookup(encoding).name
        except (LookupError, ValueError):
            raise ValueError(f"'{encoding}' is not an encoding, as cp1251 and gb18030 are") from None

    @cached_property
    def roles(self) -> Columns:
        return Columns.parse(self.columns)

    @property
    def missing_numbers(self) -> list[float]:
        return [to_float(text) for text in self.missing if is_number(text)]

    def recalling(self, column_names: Mapping[str, str], header: list[str]) -> "Reading":
        """With the names of an earlier file, where this header has them and `columns` leaves their roles open."""
        roles, folded = self.roles, [name.casefold() for name in header]
        # A column `user` stays the user, even if the earlier file's was read as the item.
        free = set(folded) - {name.casefold() for name in roles.names.values()} - {"", *ROLES}
        recalled = [
            # The flag cannot hold a comma, so such a name goes by its number.
            f"{role}={folded.index(name.casefold()) + 1 if ',' in name else name}"
            for role, name in column_names.items()
            if name.casefold() in free and not roles.gives(role) and role not in roles.absent
        ]
        if roles.positions or not recalled:
            return self
        return Reading(**dict(self.model_dump(), columns=",".join(filter(None, [roles.text, *recalled]))))

    def expected(self, width: int, other_names: Iterable[str] = ()) -> Expected:
        names = *self.roles.names.values(), *other_names
        return Expected(width=width, names=names, encoding=self.encoding, matrix=self.layout == "matrix")
