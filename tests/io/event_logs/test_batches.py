"""What only a whole column shows is found however the log is cut into batches."""

import json
from pathlib import Path

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from recbole_dcmgnn.core.scratch import Scratch
from recbole_dcmgnn.core.workers import Workers
from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.event_logs import batches, reading
from recbole_dcmgnn.io.event_logs.options import LogOptions

OPTIONS = {"user": "u", "item": "i", "behavior": "b", "time": "t", "behaviors": "view,buy"}
PLAIN = pd.DataFrame(
    {"u": [f"u{n % 150}" for n in range(600)], "i": range(600), "b": ["view", "buy"] * 300}
).assign(t=range(1_700_000_000, 1_700_000_600))


def read(events, size, **options):
    workers = Workers(Scratch(Path()), size)
    return reading.read_log(events, LogOptions.of(OPTIONS | options), workers=workers)


def with_last(**columns):
    """The plain log, whose last rows have other values."""
    frame = PLAIN.astype(object)
    for name, values in columns.items():
        frame.loc[600 - len(values) :, name] = values
    return frame


@pytest.mark.parametrize(
    "frame",
    [
        with_last(u=[" u1 "]),
        with_last(u=["NULL"] * 9),
        with_last(i=["007"]),
        with_last(u=[None] * 90, b=["like", " Buy"]),
        with_last(t=["2024-01-05 10:00", "soon", None], i=["a\nb", 1, 2, 3, 4]),
        with_last(t=["13/02/2024"]).replace({"t": dict.fromkeys(PLAIN["t"], "01/02/2024")}),
        PLAIN.assign(t=[0] * 100 + [1_700_000_000_000 + n for n in range(500)]),
    ],
    ids=["spaces", "stand-in", "text", "guests", "unusable", "day first", "milliseconds"],
)
@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "frame"])
def test_small_batches_give_the_rows_and_messages_of_one(frame, form, caplog, monkeypatch):
    events = frame if form == "frame" else f"log.{form}"
    frame.to_csv("log.csv", index=False)
    frame.to_json("log.jsonl", orient="records", lines=True)
    frame.astype("string").to_parquet("log.parquet")
    whole, said = read(events, None), caplog.messages
    caplog.clear()
    monkeypatch.setattr(batches, "_ROWS", 100)
    parted = read(events, 45)
    assert len(parted.events.shards) > 10 and caplog.messages == said
    assert_frame_equal(parted.frame.astype(str), whole.frame.astype(str))
    assert (parted.options, parted.id_kinds, str(parted)) == (
        *(whole.options, whole.id_kinds, str(whole)),
    )


def test_ids_that_a_float_has_split_are_found_across_batches():
    with pytest.raises(InputError, match=r"both '7' and '7\.0'"):
        read(with_last(i=["7.0"]), 45)


def test_a_fault_in_a_late_batch_is_placed_on_its_line():
    orders = [{"u": "ann", "i": [1, 2, 3], "b": "buy", "t": "2024-01-05"} for _ in range(99)]
    orders[90]["t"] = "2024-01-05 10:00 CST"
    Path("log.jsonl").write_text("\n".join(map(json.dumps, orders)))
    with pytest.raises(InputError, match=r"line 91: .* names its zone"):
        read("log.jsonl", 20)


def test_a_log_that_is_sure_to_be_refused_is_not_checked_to_its_end(monkeypatch):
    monkeypatch.setattr(reading, "_ENOUGH_UNUSABLE", 40)
    with pytest.raises(InputError, match="50 of the first 100 rows are unusable"):
        read(
            PLAIN.assign(i=[None, 1] * 300, u="ann").astype({"i": "Int64"}), 100, max_unusable=0.05
        )
