"""Work on another thread, which neither Ctrl-C nor the end of the process has to wait for."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

Value = TypeVar("Value")


def in_background(work: Callable[[], Value]) -> Callable[[], Value]:
    """Start ``work``, and return a function that waits for its result or raises its error."""
    outcome: Future[Value] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:  # it is raised again on the thread that waits
            outcome.set_exception(error)

    def wait() -> Value:
        while thread.is_alive():
            thread.join(0.2)  # a signal that reaches another thread would not end a longer wait
        return outcome.result()

    thread = Thread(target=run, daemon=True)
    thread.start()
    return wait
