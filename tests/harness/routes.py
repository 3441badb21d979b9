"""The endpoints of the sites in tests/workloads/web, each with a request to it."""

DJANGO = {
    "GET /": "GET /",
    "GET /books/<int:pk>": "GET /books/7",
    "POST /books/<int:pk>": "POST /books/8",
    "GET /api/v<int:v>/orders/<slug:order>/": "GET /api/v2/orders/secret-77/",
    "GET /years/(?P<year>[0-9]{4})/": "GET /years/2024/",
    "GET /größe/€": "GET /größe/€",
}
DJANGO_STREAM = {"GET /stream": "GET /stream"}
DJANGO_MIDDLEWARE = {"GET /late": "GET /late?after", "<unrouted>": "GET /missing?after"}
DJANGO_ASYNC = {"GET /async": "GET /async", "GET /async-books": "GET /async-books"}
STARLETTE = {
    "GET /": "GET /",
    "GET /books/{pk}": "GET /books/7",
    "POST /books/{pk}": "POST /books/8",
    "GET /thread": "GET /thread",
    "GET /children": "GET /children",
    "GET /shops/{shop}/books/{pk}": "GET /shops/north/books/7",
    "GET /shops/{shop}/thread": "GET /shops/south/thread",
    "GET /files/{path}": "GET /files/a/b.txt",
}
FLASK = {
    "GET /": "GET /",
    "GET /books/<int:pk>": "GET /books/7",
    "POST /books/<int:pk>": "POST /books/8",
    "GET /api/orders/<order>": "GET /api/orders/a",
    "GET /early": "GET /early?before",
    "GET /stream": "GET /stream",
    "<unrouted>": "GET /missing?before",
}
FASTAPI = {
    "GET /books/{pk}": "GET /books/7",
    "POST /books/{pk}": "POST /books/7",
    "GET /v1/orders/{order}": "GET /v1/orders/a",
    "GET /v2/orders/{order}": "GET /v2/orders/a",
    "GET /v1/orders/{order}/thread": "GET /v1/orders/a/thread",
    "GET /v2/orders/{order}/late": "GET /v2/orders/a/late?after",
    "GET /shop/books/{pk}": "GET /shop/books/7",
}
AIOHTTP = {
    "GET /": "GET /",
    "GET /books/{pk}": "GET /books/7",
    "OTHER /books/{pk}": "PURGE /books/7",
    "GET /children": "GET /children",
    "GET /api/orders/{order}": "GET /api/orders/a",
    "<unrouted>": "GET /missing",
}
