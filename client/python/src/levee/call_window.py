"""How many requests of a job may be in flight at once.

A few keep a nearby server busy, and a distant one also needs those that fill the way there and back. As in TCP Vegas,
the quickest answer so far stands for the way alone, and any time beyond it for waiting.
"""

import math


class CallWindow:
    """Its size is the requests that are on the way, and `least` more, up to `most`."""

    def __init__(self, least: int, most: int) -> None:
        self.size = least
        self._least = least
        self._most = most
        self._quickest = math.inf

    def learn(self, seconds: float, calls: int) -> None:
        """A request was answered `seconds` after it was sent. `calls` are in flight, and this one is among them."""
        self._quickest = min(self._quickest, seconds)
        on_the_way = int(self._quickest * calls / seconds) if seconds > 0 else 0
        wanted = min(self._least + on_the_way, self._most)
        self.size += (wanted > self.size) - (wanted < self.size)
