"""From the rows of a catalog to its attributes. A first catalog is an update of an empty one."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, get_args

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pydantic_core import from_json

from recbole_dcmgnn.core.attributes import TRUTHS, Attribute, Kind
from recbole_dcmgnn.core.catalog import Catalog
from recbole_dcmgnn.core.events import spans
from recbole_dcmgnn.core.terms import Terms, padded
from recbole_dcmgnn.core.vocabulary import Vocabulary
from recbole_dcmgnn.errors import InputError, check_limit, unknown
from recbole_dcmgnn.io.catalog_rows import CatalogColumn, CatalogRows
from recbole_dcmgnn.io.event_logs import parsing
from recbole_dcmgnn.io.event_logs.names import alternatives, matches
from recbole_dcmgnn.io.ids import check_spellings

logger = logging.getLogger(__name__)

MOST_TAGS = 100
_NO_NUMBER = ("", "nan", "null", "none", "na", "n/a", "-")
_CURRENCY = r"^(\p{Sc}\s*|[A-Z]{3}\s+)|(\s*\p{Sc}|\s+[A-Z]{3})$"
_GROUPED_DECIMALS = (
    (r"^\d{1,3}([, '\x{a0}]\d{3})+\.\d+$", r"[, '\x{a0}]"),
    (r"^\d{1,3}([. \x{a0}]\d{3})+,\d\d?$", r"[. \x{a0}]"),
)
_NAMED = {
    "tags": re.compile(r"(\b|_)(tag|genre|keyword|label)s\b", re.I),
    "text": re.compile(r"title|description|^((item|product|prod)[ _]?)?name$", re.I),
    "number": re.compile(
        r"price|cost|amount|cents|stock|quantity|qty|inventory|weight|rating|year|(\b|_)count\b",
        re.I,
    ),
}


def id_names(item_column: str) -> list[str]:
    """What a catalog's column of IDs may be called, given the name of the log's."""
    names = alternatives(item_column)[-item_column.count("|") - 1 :]
    return [*names, *(name.rpartition(".")[2] for name in names), "item_id"]


def updated(
    catalog: Catalog | None,
    items: Vocabulary,
    rows: CatalogRows,
    kinds: str | Mapping[str, str] | None = None,
) -> Catalog:
    """The catalog with these rows. What they do not mention stays as it was.

    Args:
        catalog: The catalog so far, if there is one.
        items: The IDs that are known, with the catalog's.
        rows: Rows for any of those items, and for new ones.
        kinds: The kind of each new attribute that is not to be told from its values.
    """
    numbers, items = _numbered(rows, items, is_first=catalog is None)
    old = {a.name: a for a in catalog.attributes} if catalog else {}
    stated, attributes = _stated_kinds(kinds, rows), dict(old)
    touched = set()
    for given, column in rows.columns.items():
        name = next((list(old)[place] for place in matches(given, old)), given)
        touched.add(name)
        if catalog and rows.are_dicts:
            catalog.attribute(name, "catalog attribute")
        codes, texts = _distinct(column)
        if catalog and name not in old:
            logger.warning("%s is a new attribute, beside %s.", name, ", ".join(old) or "no other")
        kind = old[name].kind if name in old else stated.get(name) or _kind(name, column, texts)
        values = _values(name, kind, column, codes, texts)
        attributes[name] = _with_values(
            name, kind, old.get(name), numbers[column.is_given], *values
        )
    whole = tuple(_lengthened(attribute, len(items)) for attribute in attributes.values())
    is_listed = _grown(catalog.terms.is_listed if catalog else np.zeros(0, bool), len(items))
    is_listed[numbers] = True
    if catalog is None:
        return Catalog(items, rows.id_column, whole, Terms.of(whole, is_listed))
    terms = catalog.terms
    touched &= {name for field in terms.fields for name in field}
    if touched or not np.array_equal(is_listed, terms.is_listed):
        terms = Terms.of(whole, is_listed, terms.fields)
    return Catalog(items, catalog.id_column, whole, terms)


def matches_nothing(rows: CatalogRows, items: Vocabulary) -> InputError:
    return InputError(
        f"The catalog matches no item of the log: its column {rows.id_column} has IDs such as "
        f"{rows.ids[0]!r}, and the log has {items.spelled([1])[0]!r}. Check --catalog_id."
    )


def _numbered(
    rows: CatalogRows, items: Vocabulary, *, is_first: bool
) -> tuple[np.ndarray, Vocabulary]:
    """Each row's item. New ones are numbered by a hash, so that their order breaks no tie."""
    numbers = items.numbers(rows.ids)
    new = [rows.ids[row] for row in np.flatnonzero(numbers == 0)]
    check_spellings(new[:1000], lambda text: items.number(text) > 0, "The catalog", items.width)
    if is_first and not rows.are_dicts and not numbers.any():
        raise matches_nothing(rows, items)
    if new:
        places, ordered = Vocabulary.numbering(pd.Series(new, name="item", dtype=object), 0)
        added, items = items.extended(ordered.tolist()[1:])
        numbers = numbers.copy()
        numbers[numbers == 0] = added[places - 1]
    return numbers, items.compacted()


def _stated_kinds(kinds: str | Mapping[str, str] | None, rows: CatalogRows) -> dict[str, Any]:
    if isinstance(kinds, str):
        kinds = dict(pair.strip().rpartition("=")[::2] for pair in kinds.split(","))
    for name, kind in (kinds or {}).items():
        if name not in rows.columns:
            raise unknown("attribute in --catalog_kinds", name, rows.columns)
        if kind not in get_args(Kind):
            raise unknown("kind of attribute", kind, get_args(Kind))
    return dict(kinds or {})


def _distinct(column: CatalogColumn) -> tuple[np.ndarray, pa.Array]:
    codes, texts = parsing.distinct(column.cells.values)
    return codes, pc.utf8_normalize(pc.utf8_trim_whitespace(texts), "NFC")


def _amounts(texts: pa.Array) -> np.ndarray:
    """Numbers as prices are written: with a currency, or with digit groups before a fraction."""
    texts = pc.replace_substring_regex(texts, _CURRENCY, "")
    for pattern, separator in _GROUPED_DECIMALS:
        is_grouped = pc.match_substring_regex(texts, pattern)
        texts = pc.if_else(is_grouped, pc.replace_substring_regex(texts, separator, ""), texts)
    return parsing.numbers(texts)


def _kind(name: str, column: CatalogColumn, texts: pa.Array) -> Kind:
    """Whole numbers are codes of categories, unless the column is named like a quantity."""
    named = next((kind for kind, pattern in _NAMED.items() if pattern.search(name)), None)
    filled = texts.filter(~_is_in(texts, _NO_NUMBER))
    if column.cells.counts is not None:
        return "tags"
    if column.atomic_type:
        sequence: Kind = "text" if named == "text" else "tags"
        by_type: dict[str, Kind] = {"float": "number", "token": "category"}
        return by_type.get(column.atomic_type, sequence)
    is_count = named == "number" and not name.lower().startswith(("in", "is", "has", "out"))
    if len(filled) and _is_in(filled, TRUTHS).all() and not (is_count and _share(filled, r"^\d")):
        return "flag"
    if named == "number" and (not len(filled) or np.isnan(_amounts(filled)).mean() < 0.5):
        return "number"
    if not np.isnan(numbers := parsing.numbers(filled)).any():
        return "number" if (numbers % 1).any() else "category"
    if named == "text":
        return "text"
    if named == "tags" or _share(filled, r"\||^\[.*\]$") > 0.2:
        return "tags"
    is_prose = len(filled) > len(column.cells) / 2 and _share(filled, r"\S\s+\S+\s+\S") > 0.5
    return "text" if is_prose else "category"


def _values(
    name: str, kind: Kind, column: CatalogColumn, codes: np.ndarray, texts: pa.Array
) -> tuple[list[str], np.ndarray]:
    """The distinct values, and `rows x width` places among them, from 1, for the given rows."""
    sizes = column.cells.sizes
    if kind == "tags" and column.cells.counts is None:
        lists = pa.array(
            [_tags(x, column.atomic_type) for x in texts.to_pylist()], pa.list_(pa.string())
        )
        offsets = lists.offsets.to_numpy()
        codes, sizes = spans(offsets[codes], offsets[codes + 1])[0], np.diff(offsets)[codes]
        texts = lists.values
    elif kind != "tags" and sizes.max(initial=0) > 1:
        raise InputError(f"The catalog's {name} is a {kind}, and a row has a list for it.")
    if kind in ("number", "flag"):
        texts = pc.if_else(_is_in(texts, _NO_NUMBER), "", texts)
        is_sound = _is_in(texts, TRUTHS) if kind == "flag" else np.isfinite(_amounts(texts))
        if len(bad := texts.filter(~is_sound & ~parsing.is_blank(texts))):
            wanted = "a number" if kind == "number" else "true or false"
            raise InputError(
                f"The catalog's {name} must be {wanted} or empty, and is {bad[0].as_py()!r}. Mend "
                f"that, or fit with --catalog_kinds={name}=category."
            )
    if kind == "flag":
        texts = pa.array([TRUTHS.get(text.lower(), "") for text in texts.to_pylist()], pa.string())
    encoded = pc.dictionary_encode(pc.if_else(pc.equal(texts, ""), None, texts))
    places = (encoded.indices.fill_null(-1).to_numpy() + 1)[codes]
    rows = np.repeat(np.arange(len(sizes)), sizes)
    kept = (places > 0) & ~pd.Index(rows << 32 | places).duplicated()
    sizes = np.bincount(rows[kept], minlength=len(sizes))
    check_limit(sizes.max(initial=0), MOST_TAGS, f"tags in one {name}", "Keep the telling ones.")
    return encoded.dictionary.to_pylist(), padded(places[kept], sizes, MOST_TAGS)[column.is_given]


def _tags(text: str, atomic_type: str | None) -> list[str]:
    if text.startswith("[") and text.endswith("]"):
        with suppress(ValueError):
            return [str(tag).strip() for tag in from_json(text)]
        return [tag.strip(" '\"") for tag in text[1:-1].split(",")]
    separator = " " if atomic_type else r"\|" if "|" in text else "[,;]"
    return [tag.strip() for tag in re.split(separator, text)]


def _with_values(
    name: str,
    kind: Kind,
    old: Attribute | None,
    items: np.ndarray,
    texts: list[str],
    places: np.ndarray,
) -> Attribute:
    old = old or Attribute(
        name, kind, Vocabulary.of([]), np.zeros((0, 1), np.int32), np.full(1, np.nan)
    )
    found, values = old.values.extended(texts)
    numbers = _grown(old.numbers, len(values))
    numbers[found] = (_amounts if kind == "number" else parsing.numbers)(
        pa.array(texts, pa.string())
    )
    size = max(len(old.codes), items.max(initial=0) + 1)
    codes = np.zeros((size, max(old.codes.shape[1], places.shape[1])), np.int32)
    codes[: len(old.codes), : old.codes.shape[1]] = old.codes
    codes[items] = 0
    codes[items, : places.shape[1]] = np.append(0, found)[places]
    return Attribute(name, kind, values.compacted(), codes, numbers)


def _lengthened(attribute: Attribute, n_items: int) -> Attribute:
    if len(attribute.codes) == n_items:
        return attribute
    return replace(attribute, codes=_grown(attribute.codes, n_items))


def _grown(array: np.ndarray, length: int) -> np.ndarray:
    """A copy with zeros at its end."""
    return np.concatenate([array, np.zeros((length - len(array), *array.shape[1:]), array.dtype)])


def _is_in(texts: pa.Array, words: Any) -> np.ndarray:
    return parsing.flags(pc.is_in(pc.utf8_lower(texts), pa.array(list(words))))


def _share(texts: pa.Array, pattern: str) -> float:
    return float(parsing.flags(pc.match_substring_regex(texts, pattern)).mean())
