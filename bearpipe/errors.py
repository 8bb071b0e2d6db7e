"""Errors that a user can correct. Each message is one line that names the cause and the fix."""


class BearError(ValueError):
    """The base class. The command line prints the message and exits with `exit_code`."""

    exit_code = 1


class DataError(BearError):
    """A table, record stream or model is invalid."""


class UsageError(BearError):
    """The options are invalid, or incompatible with the table."""

    exit_code = 2
