"""The span of time that a log really covers, whatever a few wrong clocks say."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from recbole_dcmgnn.core.events import Events

TICKS = 1000
"""About how many ticks a log spans."""
N_SAMPLED = 200_000
_STEP = 10
"""In ticks. A user counts once in a step, however many events fall into it."""


@dataclass(frozen=True)
class Period:
    """When a log ends, and its unit of time.

    Attributes:
        end: The time of the last event that is not a stray.
        tick: About a thousandth of the log's span, so that no feature depends on the unit.
    """

    end: float = 0.0
    tick: float = 1.0

    @property
    def span(self) -> float:
        return TICKS * self.tick

    @staticmethod
    def of_sample(sample: Events, latest: Callable[[float], float]) -> "Period":
        """The log ends where the stream of users thins out for good.

        `latest` gives the whole log's last time up to some limit.
        """
        if sample.time is None or not len(sample):
            return Period()
        users, times = sample.user, sample.time
        if (times > 0).any():  # zero and below stand for an unknown date in many exports
            users, times = users[times > 0], times[times > 0]
        early, late = np.quantile(times, [0.05, 0.95])
        tick = float(late - early) / (0.9 * TICKS) or float(np.ptp(times)) / TICKS or 1.0
        limit = _end_of_stream(users, times, _STEP * tick) + _STEP * tick
        return Period(latest(limit), tick)

    def ages(self, times: np.ndarray) -> np.ndarray:
        """Ticks from the end, either way: a date far ahead is as stale as one far back."""
        ages = np.subtract(self.end, times)
        return np.divide(np.abs(ages, out=ages), self.tick, out=ages)

    def is_stray(self, times: np.ndarray) -> np.ndarray:
        """Whether each time lies so far past the end that it cannot be right."""
        return times > self.end + self.span / 20


def _end_of_stream(users: np.ndarray, times: np.ndarray, step: float) -> float:
    """Among the last 4% of visits, the time up to which they come at a third of the usual rate."""
    order = np.lexsort((times, users))
    users, times = users[order], times[order]
    ends_visit = np.append((np.diff(users) != 0) | (np.diff(times // step) != 0), True)
    visits = np.sort(times[ends_visit])
    half, sure = len(visits) // 2, int(0.96 * (len(visits) - 1))
    if len(visits) < 30 or visits[sure] == visits[half]:
        return float(visits[visits <= visits[sure] + TICKS / _STEP * step][-1])
    rate = (sure - half) / (visits[sure] - visits[half])
    surplus = np.arange(len(visits) - sure) - rate / 3 * (visits[sure:] - visits[sure])
    return float(visits[sure + surplus.argmax()])
