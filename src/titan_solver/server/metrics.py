"""The server's Prometheus metrics."""

from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from titan_solver.result import Result, Usage


class Metrics:
    """The metrics of one server, in their own registry."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        common: dict[str, Any] = {"namespace": "titan", "registry": self.registry}
        self.in_flight = Gauge("requests_in_flight", "POST requests under way", **common)
        self._request_counter = Counter("requests", "HTTP requests", ["route", "code"], **common)
        self._request_duration = Histogram("request_seconds", "Time to answer", ["route"], **common)
        self._result_counter = Counter(
            "results", "Questions answered", ["status", "reused"], **common
        )
        self._call_counter = Counter("model_calls", "Calls to the model", **common)
        self._token_counter = Counter("tokens", "The model's tokens", ["direction"], **common)
        self._cost_counter = Counter("cost_dollars", "What the calls cost, where known", **common)

    def record_request(self, route: str, status: int, seconds: float) -> None:
        self._request_counter.labels(route, status).inc()
        self._request_duration.labels(route).observe(seconds)

    def record_result(self, result: Result[Any]) -> None:
        self._result_counter.labels(result.status, str(result.reused).lower()).inc()
        self.record_usage(result.usage)

    def record_usage(self, usage: Usage) -> None:
        if usage.calls:
            self._call_counter.inc(usage.calls)
            self._token_counter.labels("input").inc(usage.input_tokens)
            self._token_counter.labels("output").inc(usage.output_tokens)
            self._cost_counter.inc(usage.cost or 0)
