"""What items have in common: a category, a tag, a word, a range of prices, or two categories."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recbole_dcmgnn.core.attributes import Attribute
from recbole_dcmgnn.core.events import spans

_MOST_ATTRIBUTES = 8
_MOST_PER_FIELD = 10
_OF_THE_MOMENT = re.compile("stock|quantity|qty|inventory|availab|sold|sales", re.I)
"""Such a column tells how an item is doing today, and not what it is."""

Fields = tuple[tuple[str, ...], ...]


@dataclass(frozen=True, eq=False)
class Terms:
    """A *term* is something that several items share. Terms are numbered from 1.

    Attributes:
        fields: The names of the attributes behind each kind of term.
        table: `items x columns`: each item's terms, and zeros.
        field_of: Each column's field.
        rarity: For each term, from 0 if all items have it to nearly 1 if only two do.
        is_listed: Whether the catalog has a row for each item.
    """

    fields: Fields
    table: np.ndarray
    field_of: np.ndarray
    rarity: np.ndarray
    is_listed: np.ndarray

    @staticmethod
    def of(
        attributes: Sequence[Attribute], is_listed: np.ndarray, fields: Fields | None = None
    ) -> "Terms":
        """The terms of these `fields`, or of those that suit the attributes."""
        by_name = {attribute.name: attribute for attribute in attributes}
        fields = _choose_fields(attributes) if fields is None else fields
        blocks, sizes = [np.zeros((len(is_listed), 0), np.int32)], [np.ones(1, int)]
        for field in fields:
            block, counts = _shared(_codes([by_name[name] for name in field]))
            blocks.append(np.where(block > 0, block + (sum(map(len, sizes)) - 1), 0))
            sizes.append(counts)
        field_of = np.repeat(np.arange(len(fields)), [block.shape[1] for block in blocks[1:]])
        rarity = 1 - np.log(np.concatenate(sizes)) / np.log(max(is_listed.sum(), 2))
        rarity[0] = 0
        table = np.ascontiguousarray(np.hstack(blocks), np.int32)
        return Terms(fields, table, field_of, rarity.astype(np.float32), is_listed)


def _choose_fields(attributes: Sequence[Attribute]) -> Fields:
    """Attributes that items share, and the finest categories in pairs and all together."""
    usable = [a for a in attributes if a.kind != "flag" and not _OF_THE_MOMENT.search(a.name)]
    usable.sort(key=lambda attribute: attribute.kind == "number")
    usable = [a for a in usable if _tells_apart(_codes([a]))][:_MOST_ATTRIBUTES]
    usable.sort(key=lambda attribute: attribute.name)  # so the order of columns changes no list
    finest = sorted((a for a in usable if a.kind == "category"), key=lambda a: -len(a.values))[:3]
    fields: dict[tuple[str, ...], int] = {(a.name,): len(a.values) for a in usable}
    for group in (*combinations(finest, 2), *combinations(finest, 3)):
        names, codes = tuple(a.name for a in group), _codes(group)
        parts = (size for field, size in fields.items() if set(field) < set(names))
        if codes.max() > 1.2 * max(parts) and _tells_apart(codes):
            fields[names] = codes.max()
    return tuple(fields)


def _tells_apart(codes: np.ndarray) -> bool:
    """Whether there are two shared values, and not nearly every item has one of its own."""
    counts = _shared(codes)[1]
    return len(counts) > 1 and counts.sum() > 0.1 * np.count_nonzero(codes)


def _codes(attributes: Sequence[Attribute]) -> np.ndarray:
    """`items x width`: a number for each thing that an item could share with another."""
    first, *others = attributes
    if first.kind == "text":
        return _words(first.values.texts(np.arange(len(first.values))))[first.codes[:, 0]]
    if first.kind == "number":  # ranges that grow by a factor of about 1.4
        ranges = np.floor(2 * np.log2(1 + np.abs(first.numbers))) * np.sign(first.numbers)
        return (pd.factorize(ranges)[0] + 1)[first.codes]
    codes = first.codes
    for other in others:
        keys = codes.astype(np.int64) * len(other.values) + other.codes
        codes = (pd.factorize(keys[:, 0])[0][:, None] + 1) * ((codes > 0) & (other.codes > 0))
    return codes


def _words(texts: pa.Array) -> np.ndarray:
    """For each text but the padding, its first few distinct words that another text has too."""
    lists = pc.split_pattern_regex(
        pc.utf8_lower(pc.utf8_slice_codeunits(texts, 0, 300)), r"[^\pL\pN\pM]+"
    )
    words, rows = pc.list_flatten(lists), pc.list_parent_indices(lists).to_numpy()
    codes = pc.dictionary_encode(words).indices.to_numpy().astype(np.int64) + 1
    kept = (pc.binary_length(words).to_numpy() > 1) & (rows > 0)
    kept &= ~pd.Series(rows << 32 | codes).duplicated().to_numpy()
    kept &= np.bincount(codes, kept)[codes] > 1
    return padded(codes[kept], np.bincount(rows[kept], minlength=len(texts)), _MOST_PER_FIELD)


def padded(values: np.ndarray, counts: np.ndarray, most: int) -> np.ndarray:
    """Runs of `counts` values as the rows of a table, cut to `most` or filled with zeros."""
    starts, width = counts.cumsum() - counts, int(counts.max(initial=1).clip(1, most))
    places, rows = spans(starts, starts + counts.clip(max=width))
    table = np.zeros((len(counts), width), np.int32)
    table[rows, places - starts[rows]] = values[places]
    return table


def _shared(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The codes that several items have, numbered from 1, and how many items have each."""
    codes = codes[:, :_MOST_PER_FIELD]
    counts = np.bincount(codes.ravel())
    counts[0] = 0
    return (np.cumsum(counts > 1) * (counts > 1))[codes], counts[counts > 1]
