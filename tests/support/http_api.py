"""Helpers for tests that call a running server's HTTP API."""

import json
import time

TIMEOUT_SECONDS = 60


def upload_table(http, content, name="t.csv"):
    """Upload `content` as a file called `name`, and return the upload's id."""
    return http.post("/v1/tables", params={"name": name}, content=content).json()["id"]


def parse_last_event(stream_text):
    return json.loads(stream_text.rsplit("data: ", 1)[1])


def add_column(http, upload_id, question, **fields):
    """Compute a column of the upload `upload_id`, and return the stream's last event."""
    response = http.post(f"/v1/tables/{upload_id}/column", json={"question": question, **fields})
    return parse_last_event(response.text)


def wait_until(condition):
    """Poll `condition` until it returns true. Fail after `TIMEOUT_SECONDS`."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
