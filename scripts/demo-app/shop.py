"""A small asyncio web service with the usual costs: SQL in threads, rendering, and garbage.

It prints its port, then serves on loopback until its standard input closes.
"""

import asyncio
import html
import json
import random
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

Product = tuple[int, str, float]


class Catalog:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.database = sqlite3.connect(":memory:", check_same_thread=False)
        self.database.execute("create table products (id, name, price)")
        rows = ((n, f"product <{n}>", random.uniform(1, 100)) for n in range(5000))
        self.database.executemany("insert into products values (?, ?, ?)", rows)

    def cheapest_above(self, price: float) -> list[Product]:
        query = "select * from products where price > ? order by price limit 150"
        with self.lock:
            return self.database.execute(query, (price,)).fetchall()


class Visit:
    """Its lines point back at it, so only the garbage collector can free it."""

    def __init__(self, products: list[Product]) -> None:
        self.lines = [{"visit": self, "product": list(product)} for product in products]


class Shop:
    def __init__(self) -> None:
        self.catalog = Catalog()
        self.pool = ThreadPoolExecutor(2, thread_name_prefix="sql")
        self.recent_visits: list[Visit] = []

    def render(self, products: list[Product]) -> bytes:
        rows = "".join(f"<tr><td>{html.escape(name)}<td>{cost:.2f}" for _, name, cost in products)
        return f"<table>{rows}</table><script>{json.dumps(products)}</script>".encode()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await reader.readuntil(b"\r\n\r\n")
        products = await asyncio.get_running_loop().run_in_executor(
            self.pool, self.catalog.cheapest_above, random.uniform(1, 90)
        )
        self.recent_visits = [*self.recent_visits[-300:], Visit(products)]
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n" + self.render(products))
        await writer.drain()
        writer.close()


async def main() -> None:
    server = await asyncio.start_server(Shop().serve, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], flush=True)
    closed = asyncio.Event()
    asyncio.get_running_loop().add_reader(sys.stdin, closed.set)
    await closed.wait()


if __name__ == "__main__":
    asyncio.run(main())
