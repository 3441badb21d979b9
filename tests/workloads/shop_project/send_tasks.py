"""Waits until a worker answers, and on go sends it a round of tasks."""

from shop.celery import ping, resize_image, send_invoice

from protocol import run_round


def send():
    for result in [task.delay() for task in [send_invoice, resize_image, ping] * 4]:
        result.get()
    return {}


ping.delay().get()
run_round(send)
