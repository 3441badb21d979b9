import asyncio
import time

import pytest

from shop import backend


@pytest.fixture
def database():
    time.sleep(0.2)


def test_cart(database):
    backend.compute(0.02)


def test_polling():
    asyncio.run(asyncio.sleep(0.9))


def test_payment(database):
    backend.query(1.5)


@pytest.mark.parametrize("count", range(20))
def test_prices(count):
    assert count >= 0
