"""Requests pages from a port on loopback for some seconds: load.py PORT SECONDS [PATH...]"""

import http.client
import itertools
import sys
import time

PAUSE_S = 0.002


def main() -> None:
    port, deadline = int(sys.argv[1]), time.monotonic() + float(sys.argv[2])
    for count, path in enumerate(itertools.cycle(sys.argv[3:] or ["/"])):
        if time.monotonic() >= deadline:
            print(f"made {count} requests")
            return
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
        connection.request("GET", path)
        response = connection.getresponse()
        response.read()
        connection.close()
        if response.status != http.client.OK:
            sys.exit(f"GET {path}: status {response.status}")
        time.sleep(PAUSE_S)


if __name__ == "__main__":
    main()
