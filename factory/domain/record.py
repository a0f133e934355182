"""The base of every value that is stored or sent."""

import msgspec


class Record(msgspec.Struct, frozen=True, omit_defaults=True):
    """An immutable value that travels as JSON. Defaults are left out, so a stored record's defaults never change."""
