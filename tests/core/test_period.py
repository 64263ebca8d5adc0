import numpy as np
import pytest

from recbole_dcmgnn.core.events import Events
from recbole_dcmgnn.core.shards import Shards

START, DAY = 1_700_000_000, 86_400


def period(users, times):
    order = np.argsort(users, kind="stable")
    return Shards.of(Events(users[order], users * 0, users * 0, np.float64(times)[order])).period


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("one_user", [True, False])
@pytest.mark.parametrize("day", [-START / DAY, 110, 130, 27_000, "scattered"])
def test_a_hundredth_of_wrong_dates_moves_neither_end_nor_tick(day, one_user, seed):
    rng = np.random.default_rng(seed)
    users, times = rng.integers(500, size=10_000), START + rng.uniform(0, 100 * DAY, 10_000)
    clean = period(users, times)
    assert clean.end == times.max()
    days = rng.uniform(102, 400, 100) if day == "scattered" else np.full(100, day)
    culprits = np.zeros(100, int) if one_user else rng.integers(500, size=100)
    dirty = period(np.append(users, culprits), np.append(times, START + days * DAY))
    assert dirty.end == clean.end
    assert dirty.tick == pytest.approx(clean.tick, rel=0.03)
