"""Serves store.py under a recorder, and shops there: record_store.py pitviper record ... -- PYTHON

It prints the ports of the site's services, as JSON.
"""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from store_services import postgresql, upstream

CHECKOUT_COUNT = 75
# One payment in 25 is slow.
PAYMENT_DELAYS_S = [0.01] * 24 + [0.4]


def call(port: int, method: str, path: str) -> None:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request(method, path)
        if (status := connection.getresponse().status) != http.client.OK:
            sys.exit(f"{method} {path}: status {status}")


def shop(port: int) -> None:
    """Books are asked for, and prices change, for as long as the checkouts go on."""
    is_done = threading.Event()

    def repeat(method: str, path: str, pause_s: float) -> None:
        while not is_done.wait(pause_s):
            call(port, method, path)

    with ThreadPoolExecutor() as pool:
        clients = [pool.submit(repeat, "GET", "/books/7", 0.01)]
        clients += [pool.submit(repeat, "POST", "/reprice?seconds=0.15", 0.5)]
        try:
            for _ in range(CHECKOUT_COUNT):
                call(port, "POST", "/checkout")
        finally:
            is_done.set()
        for client in clients:
            client.result()


def serve_and_shop(recorder: list[str], ports: dict[str, int]) -> None:
    command = [*recorder, "-B", "-m", "gunicorn", "--bind", "127.0.0.1:0", "--threads", "4"]
    command += ["--preload", "--env", f"PORTS={json.dumps(ports)}"]
    command += ["--chdir", str(Path(__file__).parent), "store:wsgi"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recording:
        for line in recording.stderr or []:
            if listening := re.search(r"Listening at: \S+:(\d+) \((\d+)\)", line):
                try:
                    shop(int(listening[1]))
                finally:
                    os.kill(int(listening[2]), signal.SIGTERM)
            elif "[INFO]" not in line:
                print(line, end="", file=sys.stderr)
    sys.exit(recording.returncode)


def main() -> None:
    with postgresql() as database, upstream([0.005]) as stock, upstream(PAYMENT_DELAYS_S) as paying:
        ports = {"database": database, "stock": stock, "payments": paying}
        print(json.dumps(ports), flush=True)
        serve_and_shop(sys.argv[1:], ports)


if __name__ == "__main__":
    main()
