"""Turning SIGINT and SIGTERM into exceptions, so that unwinding removes half-written files."""

import signal
from typing import Any, NoReturn

_RETRY_SECONDS = 2


def raise_for_signal(number: int, _: Any = None) -> NoReturn:
    """Raise the exception for signal `number`, and again every `_RETRY_SECONDS` until `cancel_retries`.

    A library may swallow the first, as Cython modules do while they are imported.
    """
    signal.signal(signal.SIGALRM, lambda *_: raise_for_signal(number))
    signal.alarm(_RETRY_SECONDS)
    raise KeyboardInterrupt if number == signal.SIGINT else SystemExit(128 + number)


def install_signal_handlers() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # `&` starts a process with SIGINT ignored
        signal.signal(number, raise_for_signal)


def cancel_retries() -> None:
    signal.alarm(0)
