"""Give `datetime` the caller's local time. WebAssembly has only UTC, so "today" could be wrong."""

import gc
import sys
import time
from datetime import UTC, date, datetime, tzinfo

_now = datetime.fromtimestamp(0, UTC)
_astimezone = datetime.astimezone
_timestamp = datetime.timestamp
_fromtimestamp = datetime.fromtimestamp


def set_now(iso_timestamp: str) -> None:
    global _now
    _now = datetime.fromisoformat(iso_timestamp)


def patch_clock() -> None:
    _patch_builtin_type(
        datetime,
        now=classmethod(lambda cls, tz=None: _convert_to_zone(_now, tz)),
        today=classmethod(lambda cls: _convert_to_zone(_now, None)),
        fromtimestamp=classmethod(
            lambda cls, seconds, tz=None: _convert_to_zone(_fromtimestamp(seconds, UTC), tz)
        ),
        astimezone=lambda self, tz=None: _astimezone(_to_aware(self), tz or _now.tzinfo),
        timestamp=lambda self: _timestamp(_to_aware(self)),
    )
    _patch_builtin_type(date, today=classmethod(lambda cls: _now.date()))
    time.sleep = lambda seconds: None  # Sleeping cannot affect the result.


def _to_aware(value: datetime) -> datetime:
    return value if value.tzinfo else value.replace(tzinfo=_now.tzinfo)


def _convert_to_zone(value: datetime, zone: tzinfo | None) -> datetime:
    """Convert `value` to `zone`, or to naive local time if `zone` is None."""
    converted = _astimezone(value, zone or _now.tzinfo)
    return converted if zone else converted.replace(tzinfo=None)


def _patch_builtin_type(builtin_type: type, **members: object) -> None:
    # Subclasses would change repr() and isinstance(), so edit the built-in type's own dict.
    gc.get_referents(vars(builtin_type))[0].update(members)
    sys._clear_internal_caches()
