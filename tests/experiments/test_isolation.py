import os
import signal

import pytest

from recbole_dcmgnn.experiments.isolation import Failure, isolated
from recbole_dcmgnn.memory import peak_bytes


def test_a_peak_of_memory_is_the_calls_own():
    before = isolated(peak_bytes)
    ballast = b"x" * (100 << 20)
    assert isolated(len, ballast) == len(ballast)
    assert isolated(peak_bytes) < before + (50 << 20)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ((signal.raise_signal, signal.SIGKILL), "signal 9.*memory"),
        ((os._exit, 3), "status 3"),
        ((int, "x"), "ValueError: invalid literal"),
    ],
)
def test_a_crash_becomes_a_cause(call, cause):
    with pytest.raises(Failure, match=cause):
        isolated(*call)
