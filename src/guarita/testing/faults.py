"""Ways for a `FakeProvider` to misbehave. Each is a step of a script.

`after` is what a stream delivers first. Without it the fault comes before any content, though after the harmless
events that open a stream.
"""

from guarita.testing.script import Fault, Step, Turn, as_turn


def http_error(
    status: int, message: str = Fault.message, *, retry_after: float | None = None, code: str | None = None
) -> Fault:
    """An error status, with the body and the retry hint in the provider's own form."""
    return Fault("http_error", status=status, message=message, retry_after=retry_after, code=code)


def failure(after: Step | None = None) -> Fault:
    """HTTP 200 with the provider's word for having failed, such as Gemini's `MALFORMED_FUNCTION_CALL`."""
    return Fault("failure", _said(after))


def error_event(after: Step | None = None, *, status: int = 500, message: str = Fault.message) -> Fault:
    """HTTP 200, then an error event or an error body."""
    return Fault("error_event", _said(after), status, message)


def cut(after: Step | None = None) -> Fault:
    """The reply ends early, though HTTP says that all is well."""
    return Fault("cut", _said(after))


def drop(after: Step | None = None) -> Fault:
    """The connection is dropped. Without `after`, not even a status is sent."""
    return Fault("drop", _said(after))


def stall(after: Step | None = None) -> Fault:
    """Silence, until the client hangs up."""
    return Fault("stall", _said(after))


def bad_json(after: Step | None = None) -> Fault:
    """A body, or an event, that is not JSON."""
    return Fault("bad_json", _said(after))


def slow(step: Step, *, wait: float = 0, pace: float = 0) -> Fault:
    """A whole reply that comes after `wait` seconds, with `pace` seconds between the events of a stream."""
    return Fault("slow", as_turn(step), wait=wait, pace=pace)


def _said(step: Step | None) -> Turn | None:
    return None if step is None else as_turn(step)
