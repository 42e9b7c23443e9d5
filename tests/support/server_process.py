"""Run the server in a subprocess."""

import os
import subprocess
import sys
import threading
from contextlib import contextmanager


@contextmanager
def run_server(*arguments, **environment):
    """Run `titan serve` on a free loopback port. Yield the process, with `url` and `log` set."""
    command = [sys.executable, "-m", "titan_solver", "serve", "--port", "0", *map(str, arguments)]
    with subprocess.Popen(
        command, stderr=subprocess.PIPE, text=True, env=os.environ | environment
    ) as process:
        try:
            process.url = next(line for line in process.stderr if "Serving" in line).split()[-1]
            process.log = []
            threading.Thread(target=process.log.extend, args=[process.stderr], daemon=True).start()
            yield process
        finally:
            process.kill()
