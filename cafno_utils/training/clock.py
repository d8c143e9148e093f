"""The time budget of a fit."""

import math
import time


class Clock:
    """`share` is how much of the time for training has passed. Without a `deadline` it stays 0."""

    def __init__(self, deadline: float = math.inf, spare: float = 0) -> None:
        self.end = deadline - spare  # what follows the last step needs time too
        self.start(0)

    def start(self, share: float) -> None:
        """From now, with `share` spent already, as after a checkpoint."""
        self.began, self.spent = time.perf_counter(), share

    @property
    def share(self) -> float:
        if (now := time.perf_counter()) >= self.end:
            return 1
        return self.spent + (1 - self.spent) * (now - self.began) / (self.end - self.began)
