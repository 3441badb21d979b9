import asyncio

from fastapi import FastAPI

from shop import backend

app = FastAPI()


@app.get("/health")
async def health():
    await asyncio.sleep(0.01)


@app.get("/checkout")
def checkout():
    backend.query(0.1)


@app.get("/refresh")
async def refresh():
    backend.query(0.4)
