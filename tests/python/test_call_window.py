"""The number of requests in flight follows the distance to the server."""

import pytest

from levee.call_window import CallWindow


def settle(window, way):
    """Keeps the window full, against a server that is `way` seconds away and answers once a second."""
    for _ in range(200):
        window.learn(max(way, window.size), window.size)
    return window.size


@pytest.mark.parametrize(("way", "size"), [(1, 5), (20, 24), (1000, 32)])
def test_only_the_requests_that_fill_the_way_are_added(way, size):
    window = CallWindow(4, 32)
    window.learn(way, 1)
    assert settle(window, way) == size
    assert settle(window, 1000 * way) == 4


def test_a_number_that_was_given_stays():
    assert settle(CallWindow(3, 3), 1000) == 3
