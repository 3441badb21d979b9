"""Sends tasks to a worker in this process."""

import jobs
from celery import Celery
from celery.contrib.testing.worker import start_worker

app = Celery(broker="memory://", backend="cache+memory://")
app.conf.broker_transport_options = {"polling_interval": 0.01}
plain = app.task(name="shop.plain")(jobs.work)
retried = app.task(name="shop.retried", autoretry_for=(OSError,))(jobs.work)
other = app.task(name="shop.other", autoretry_for=(OSError,))(jobs.work)

with start_worker(app, perform_ping_check=False):
    for _ in range(5):
        for job, task in enumerate([plain, retried, other]):
            task.delay(job).get(interval=0.01)
