"""Lines that tell how far long work has come. They suit a nightly job's log too."""

import logging
import time

logger = logging.getLogger(__name__)

_QUIET_SECONDS = 10


class Progress:
    """Logs only every few seconds, so that short work stays quiet."""

    def __init__(self) -> None:
        self._last = time.monotonic()

    def say(self, line: str) -> None:
        if time.monotonic() - self._last >= _QUIET_SECONDS:
            self._last = time.monotonic()
            logger.info("%s", line)

    def reached(self, stage: str, done: int, total: int) -> None:
        if done < total:
            self.say(f"{stage}: {done / total:.0%}")
