"""The number of requests in flight follows the distance to the server."""

import pytest

from levee.call_window import CallWindow
from levee.event_window import EventWindow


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


def test_the_window_of_events_grows_if_it_cuts_the_batches_of_a_quick_server():
    window = EventWindow(timeout=60)
    window.learn(256, 0.001, 256, was_cut=False)
    assert window.size == 1024
    window.learn(256, 0.001, 256, was_cut=True)
    assert window.size == 1280
    window.learn(256, 10, 256, was_cut=True)
    assert window.size == 192
