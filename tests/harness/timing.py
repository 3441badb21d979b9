"""A time can be judged only by a test that has the machine to itself.

CI runs the accuracy tests alone, and all others side by side. Those still check that a time is
there, under the right stack. The full run, or a run by hand, checks its size too.
"""

import os

from pytest import approx

IS_ALONE = "PYTEST_XDIST_WORKER" not in os.environ


class AnyTime:
    """Equal to what `tolerance` is, and to any positive time if a positive one is expected."""

    __hash__ = None

    def __init__(self, tolerance):
        self.tolerance = tolerance

    def __eq__(self, actual):
        return actual == self.tolerance or (actual > 0 and self.tolerance.expected > 0)

    def __repr__(self):
        return f"some time, such as {self.tolerance}"


def about(expected, **tolerances):
    """pytest's approx, for a time or a share of one."""
    tolerance = approx(expected, **tolerances)
    return tolerance if IS_ALONE else AnyTime(tolerance)
