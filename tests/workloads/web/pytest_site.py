import multiprocessing

import jobs
import pytest


@pytest.mark.parametrize("job", [0, 1])
def test_shared(job):
    jobs.work(job)


class TestShop:
    @pytest.fixture
    def stock(self):
        jobs.work(2)

    def test_fixture(self, stock):
        """A pool outlives the test that forks it, so its work is no test's."""
        with multiprocessing.get_context("fork").Pool(1) as pool:
            assert pool.apply(jobs.work, [3])
