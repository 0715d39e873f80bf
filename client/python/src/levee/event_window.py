"""How many events of a job may be unanswered at once, by the rule of the C++ library's EventWindow."""

_FIRST_SIZE = 1024
# The latency is seen late, and can reach twice the target before the window stops growing. The rest of the timeout is
# for sending a batch again.
_SHARE_OF_TIMEOUT = 8


class EventWindow:
    """Like TCP's congestion window, it starts small, doubles while answers come quickly, and shrinks when they do not.

    A few bytes can cost a server milliseconds, so a limit on bytes alone would let a job send more than can be answered
    within its timeout.
    """

    def __init__(self, timeout: float) -> None:
        self.size = _FIRST_SIZE
        self._target_seconds = timeout / _SHARE_OF_TIMEOUT

    def learn(self, events: int, seconds: float, unanswered: int, was_cut: bool) -> None:
        """So many events were answered after so many seconds. `unanswered` still counts them.

        A batch that was cut to fit has used the window too, even if the server is so quick that few are unanswered.
        """
        if seconds > self._target_seconds:
            self.size = max(min(self.size, unanswered) * 3 // 4, 1)
        elif was_cut or 2 * unanswered >= self.size:
            self.size += events  # A window that is not used is not shown to be safe, and does not grow.
