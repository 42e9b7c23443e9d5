"""OpenTelemetry spans. They contain no text from a question, a script or a table."""

import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

lazy from opentelemetry import trace

Attributes = Mapping[str, str | bool | int | float | None]


@contextmanager
def start_span(
    name: str, attributes: Attributes | None = None
) -> Iterator[Callable[[Attributes], None]]:
    """Trace the block as the span `name`, and yield a function that sets more attributes.

    Attributes whose value is None are omitted.
    """
    # If tracing is configured, the module is already imported. Otherwise skip the slow import.
    if "opentelemetry.trace" not in sys.modules:
        yield lambda attributes: None
        return
    # An error's message can quote the user's data, so only its type is recorded.
    with trace.get_tracer("titan_solver").start_as_current_span(
        name, record_exception=False, set_status_on_exception=False
    ) as span:

        def set_attributes(attributes: Attributes) -> None:
            if span.is_recording():
                span.set_attributes(
                    {key: value for key, value in attributes.items() if value is not None}
                )

        set_attributes(attributes or {})
        try:
            yield set_attributes
        except Exception as error:
            set_attributes({"error.type": type(error).__name__})
            span.set_status(trace.StatusCode.ERROR)
            raise
