"""The only learned part: a linear score plus one hidden layer."""

from dataclasses import dataclass

import numpy as np

_TILE = 32
"""A product of so few rows runs on the calling thread alone, and so leaves the other cores to
other blocks. Cores that share small products wait for one another on a busy machine."""


@dataclass(frozen=True, eq=False)
class Head:
    """`logit = x . linear + relu(x hidden) . output`. A constant feature carries the biases."""

    names: tuple[str, ...]
    linear: np.ndarray
    hidden: np.ndarray
    output: np.ndarray

    def logits(self, features: np.ndarray) -> np.ndarray:
        return self.forward(features)[0]

    def forward(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The logits, and the hidden layer."""
        active = product(features, self.hidden)
        np.maximum(active, 0, out=active)
        return np.einsum("nh,h->n", active, self.output) + np.einsum(
            "nf,f->n", features, self.linear
        ), active

    def slopes(self, features: np.ndarray) -> np.ndarray:
        """The derivative of each logit by each of its features."""
        return ((self.forward(features)[1] > 0) * self.output) @ self.hidden.T + self.linear

    def gradients(
        self, features: np.ndarray, active: np.ndarray, errors: np.ndarray
    ) -> list[np.ndarray]:
        """Those of `errors . logits` by `linear`, `hidden` and `output`. It overwrites `active`."""
        if not len(errors):  # einsum would multiply whatever lies in memory by zero, even a NaN
            return [np.zeros_like(each) for each in (self.linear, self.hidden, self.output)]
        weighted, is_on = features * errors[:, None], np.greater(active, 0, out=active)
        (tiles, rest), (on_tiles, on_rest) = _tiles(weighted), _tiles(is_on)
        through = (tiles.transpose(0, 2, 1) @ on_tiles).sum(axis=0) + rest.T @ on_rest
        to_linear = np.einsum("n,nf->f", errors, features)
        return [to_linear, through * self.output, (through * self.hidden).sum(axis=0)]


def product(rows: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """`rows @ matrix`, tile by tile."""
    result = np.empty((len(rows), matrix.shape[1]), rows.dtype)
    for part, into in zip(_tiles(rows), _tiles(result), strict=True):
        np.matmul(part, matrix, out=into)
    return result


def _tiles(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    whole = len(rows) // _TILE
    return rows[: whole * _TILE].reshape(whole, _TILE, rows.shape[1]), rows[whole * _TILE :]


def shares(logits: np.ndarray, requests: np.ndarray, n_requests: int) -> np.ndarray:
    """The softmax of `logits` within each request."""
    peaks = np.full(n_requests, -np.inf, logits.dtype)
    np.maximum.at(peaks, requests, logits)
    weights = np.exp(logits - peaks[requests])
    return weights / np.bincount(requests, weights, n_requests).astype(logits.dtype)[requests]
