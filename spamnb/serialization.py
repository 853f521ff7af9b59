"""Explicit tables from stored keys to Python names, so that a rename cannot change a format."""

from collections.abc import Mapping
from typing import Any, TypeAlias

# Maps each key of a stored format to the name of the attribute that holds its value.
FieldTable: TypeAlias = Mapping[str, str]


def serialize_fields(value: object, table: FieldTable) -> dict[str, Any]:
    """Return the attributes of `value` under their stored keys, in the order of `table`."""
    return {key: getattr(value, attribute) for key, attribute in table.items()}


def deserialize_fields(stored: Mapping[str, Any], table: FieldTable) -> dict[str, Any]:
    """Return the values of `stored` under their attribute names, for use as keyword arguments.

    A key that an older format lacks is omitted, so that the constructor's default applies.
    """
    return {attribute: stored[key] for key, attribute in table.items() if key in stored}
