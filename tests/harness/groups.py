"""Marks that keep tests on one xdist worker.

Each worker that meets a browser test starts a Chromium, so two workers share those tests. Each
group has a test that is marked untimed, which makes the whole group start early.
"""

import pytest

FIRST_BROWSER = pytest.mark.xdist_group("first-browser")
SECOND_BROWSER = pytest.mark.xdist_group("second-browser")
