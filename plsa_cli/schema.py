"""The base of every typed group of settings, and its mistakes put in plain words."""

import reprlib
from typing import Annotated, Any, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from plsa_cli.errors import PlsaError, suggest

Seed = Annotated[int, Field(ge=0, le=2**31)]


class Schema(BaseModel):
    """Frozen, with unknown keys refused."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True, coerce_numbers_to_str=True
    )

    @classmethod
    def parse(cls, values: Any, where: str) -> Self:
        """Check `values`; a mistake is reported as `where: key: cause`."""
        if not isinstance(values, dict):
            raise PlsaError(f"{where}: expected keys with values, not {reprlib.repr(values)}.")
        try:
            return cls.model_validate(values)
        except ValidationError as invalid:
            raise PlsaError("\n".join(cls._explain(error, where) for error in invalid.errors())) from None

    @classmethod
    def _explain(cls, error: Any, where: str) -> str:
        path = [str(part) for part in error["loc"]]
        if error["type"] == "extra_forbidden":
            owner = cls
            for part in path[:-1]:
                nested = owner.model_fields[part].annotation if part in owner.model_fields else None
                nested = (get_args(nested) or [nested])[0]  # X of `X | None`
                if isinstance(nested, type) and issubclass(nested, Schema):
                    owner = nested
            return f"{where}: unknown key '{'.'.join(path)}'. {suggest(path[-1], owner.model_fields)}"
        cause = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
        if error["type"] not in ("value_error", "missing", "too_short", "too_long"):
            cause += f", not {reprlib.repr(error['input'])}"
        return ": ".join(filter(None, [where, ".".join(path), cause])) + "."
