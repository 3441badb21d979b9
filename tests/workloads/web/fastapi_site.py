import os

import jobs
from fastapi import APIRouter, Depends, FastAPI

if os.environ.get("USE_SENTRY"):
    import sentry_sdk

    sentry_sdk.init(dsn="")  # so it sends nothing

app, mounted = FastAPI(), FastAPI()
orders, version = APIRouter(prefix="/orders"), APIRouter()


def dependency(job: str):
    jobs.work(job)


@app.middleware("http")
async def after(request, call_next):
    response = await call_next(request)
    if "after" in request.query_params:
        jobs.work(request.query_params["job"])
    return response


@app.get("/books/{pk}")
@app.post("/books/{pk}")
@orders.get("/{order}")
@mounted.get("/books/{pk}")
async def shared(job: str):
    return await jobs.async_work(job)


@orders.get("/{order}/thread", dependencies=[Depends(dependency)])
def in_thread(job: str):
    return jobs.work(job)


@orders.get("/{order}/late")
async def late():
    return "later"


version.include_router(orders)
app.include_router(version, prefix="/v1")
app.include_router(version, prefix="/v2")
app.mount("/shop", mounted)
