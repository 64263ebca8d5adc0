"""Searches, leaderboards and studies. Names load on first use, so a worker loads no plotting."""

from importlib import import_module
from typing import Any

_HOMES = {
    "Report": "report",
    "Row": "rows",
    "leaderboard": "leaderboards",
    "study": "studies",
    "tune": "tuning",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(name)
