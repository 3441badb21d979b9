import os

from celery import Celery

from shop import backend

app = Celery("shop", broker=f"redis+socket://{os.environ['REDIS_SOCKET']}")
app.conf.result_backend = app.conf.broker_url


@app.task(autoretry_for=(OSError,))
def send_invoice():
    backend.query(1)


@app.task
def resize_image():
    backend.compute(0.05)


@app.task
def ping():
    pass
