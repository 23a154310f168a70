"""Stable names for values. They are stored, so what goes into them can never change."""

import dataclasses
import hashlib
import json
import unicodedata
from collections.abc import Mapping, Set
from datetime import UTC, datetime
from decimal import Decimal
from enum import Enum
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def digest(*values: Any) -> str:
    """The same for values that mean the same: `10.0` and `10.00`, or one instant in two time zones."""
    return exact_digest(*map(_canonical, values))


def exact_digest(*values: Any) -> str:
    """For ids, where two spellings are two things."""
    return hashlib.sha256(_encode(values).encode()).hexdigest()[:32]


def _canonical(value: Any) -> Any:
    if isinstance(value, Enum):
        return _canonical(value.value)
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value)
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, int | float | Decimal):
        return {"number": _number(Decimal(str(value)))}
    if isinstance(value, Mapping):
        return {"fields": sorted(([_canonical(key), _canonical(item)] for key, item in value.items()), key=_encode)}
    if isinstance(value, list | tuple):
        return [_canonical(item) for item in value]
    if isinstance(value, Set):
        return sorted(map(_canonical, value), key=_encode)
    if isinstance(value, BaseModel):
        return _canonical(dict(value))
    if dataclasses.is_dataclass(value):
        return _canonical({field.name: getattr(value, field.name) for field in dataclasses.fields(value)})
    if isinstance(value, datetime) and value.tzinfo is not None:
        try:
            return value.astimezone(UTC).isoformat()
        except OverflowError:  # "For ever" is often the last second of 9999, which west of Greenwich is past UTC's.
            return str(value - datetime.min.replace(tzinfo=UTC))
    if hasattr(value, "get_secret_value"):  # Its JSON form is the same stars for every secret.
        return _canonical(value.get_secret_value())
    return to_jsonable_python(value, bytes_mode="hex")


def _number(value: Decimal) -> str:
    """Unlike `normalize`, this never rounds."""
    sign, digits, exponent = value.as_tuple()
    kept = "".join(map(str, digits)).rstrip("0")
    return f"{'-' * sign}{kept}e{int(exponent) + len(digits) - len(kept)}" if kept else "0"
