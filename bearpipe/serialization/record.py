"""The base classes of serializable structs and records, and the end-of-rows record."""

from typing import Any, ClassVar, NoReturn

import msgspec
from msgspec import field

from bearpipe.errors import DataError


def _reject_undeclared_name(attribute: str) -> NoReturn:
    raise TypeError(f"struct attribute {attribute!r} has no wire name; declare it with field(name=...)")


class Struct(msgspec.Struct, eq=False, forbid_unknown_fields=True, rename=_reject_undeclared_name):
    """A serializable struct with declared wire names. `__post_init__` validates what types cannot."""


class Record(Struct):
    """One item of a stream. Subclasses set `KIND`, and override `key` to control grouping."""

    KIND: ClassVar[str]

    @property
    def key(self) -> str:
        return self.KIND

    @classmethod
    def migrate_fields(cls, fields: Any, version: int) -> Any:
        """Return `fields`, from an earlier format `version`, in the current one. Only models are migrated."""
        raise DataError(
            f"a {cls.KIND} record is in format version {version}, from an earlier bearpipe; "
            "rerun the command that wrote it"
        )


class EndOfRows(Record):
    """Marks the end of a producer's row blocks. `row_count` is their total."""

    KIND = "end"

    row_count: int = field(name="rows")


def require(condition: object, message: str) -> None:
    """Raise ValueError with `message` unless `condition` holds.

    Kernels do not check bounds, so structs validate their fields with this.
    """
    if not condition:
        raise ValueError(message)
