"""Ctrl-C, which ends a command promptly and with the code 130, whatever it was doing.

Python's ``KeyboardInterrupt`` alone cannot promise that. It waits for compiled code to return, a
library that is being imported may swallow it, and the interpreter's shutdown can crash while XLA's
threads still work. So a thread hears the signal too, and ends the process itself. That loses nothing,
since every file is written whole or not at all.
"""

import contextlib
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass

EXIT_CODE = 130

_SECONDS_TO_UNWIND = 2
"""How long the command gets to release its folder and close its wandb run."""


@dataclass
class Interruption:
    advice: Callable[[], str] = lambda: ""
    """What to tell the user, such as how to resume."""

    def print_advice(self) -> None:
        if text := self.advice():
            print(text, file=sys.stderr)


def _end_process_on_ctrl_c(
    signals: socket.socket, unwound: threading.Event, interruption: Interruption
) -> None:
    """``signals`` gets one byte for each signal, and is closed when the command is over."""
    while number := signals.recv(1):
        if number[0] == signal.SIGINT:
            unwound.wait(_SECONDS_TO_UNWIND)
            try:
                interruption.print_advice()
                sys.stderr.flush()
                sys.stdout.flush()
            finally:
                os._exit(EXIT_CODE)


@contextlib.contextmanager
def _without_swallowed_tracebacks() -> Iterator[None]:
    """Python prints a ``KeyboardInterrupt`` that lands in a finaliser or a callback, and carries on."""
    previous = sys.unraisablehook

    def report(unraisable: "sys.UnraisableHookArgs") -> None:
        if unraisable.exc_type is not KeyboardInterrupt:
            previous(unraisable)

    sys.unraisablehook = report
    try:
        yield
    finally:
        sys.unraisablehook = previous


@contextlib.contextmanager
def ending_on_ctrl_c() -> Iterator[Interruption]:
    interruption, unwound = Interruption(), threading.Event()
    reader, writer = socket.socketpair()
    writer.setblocking(False)
    listener = threading.Thread(
        target=_end_process_on_ctrl_c, args=(reader, unwound, interruption), daemon=True
    )
    listener.start()
    previous = signal.set_wakeup_fd(writer.fileno())
    try:
        try:
            with _without_swallowed_tracebacks():
                yield interruption
        finally:
            signal.set_wakeup_fd(previous)
            writer.shutdown(socket.SHUT_WR)
            unwound.set()
            listener.join()  # after a signal, this never returns
    except KeyboardInterrupt:  # a second Ctrl-C, or one that code raised with no signal
        listener.join(_SECONDS_TO_UNWIND)
        interruption.print_advice()
        sys.exit(EXIT_CODE)
    finally:
        writer.close()
        reader.close()
