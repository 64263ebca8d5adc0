"""Each form of input gives the rows of the flat file, or a message that names the cause."""

import gzip
import io
import json
import os
import sqlite3
import sys
import threading
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from recbole_dcmgnn.errors import InputError
from recbole_dcmgnn.io.event_logs.fresh import read_fresh
from recbole_dcmgnn.io.event_logs.options import LogOptions
from recbole_dcmgnn.io.event_logs.reading import read_log
from recbole_dcmgnn.io.event_logs.sources import records

T = 1_700_000_000
ROWS = [
    ("007", "5", "view", T),
    ("7", "6", "view", T + 1),
    ("7", "5", "buy", T + 2),
    ("7", "6", "buy", T + 2),
]
FLAT = pd.DataFrame(ROWS, columns=["u", "i", "b", "t"]).astype({"i": int})
OPTIONS = {"user": "u", "item": "i", "behavior": "b", "time": "t", "behaviors": "view,buy"}


def log_of(events, **options):
    return read_log(events, LogOptions.of(OPTIONS | options))


def read(events, **options):
    return sorted(log_of(events, **options).frame.itertuples(index=False, name=None))


def check(events, **options):
    assert read(events, **options) == sorted(ROWS)


def write_lines(name, dicts):
    Path(name).write_text("".join(json.dumps(each) + "\n" for each in dicts))
    return name


def test_several_files_folders_and_patterns():
    Path("days/old").mkdir(parents=True)
    FLAT[:1].to_csv("days/old/1.csv.gz", index=False, sep=";")
    dated = FLAT[1:2].assign(t=pd.Timestamp(T + 1, unit="s", tz="Asia/Tokyo"), i=6.0)
    dated.to_parquet("days/part-2")
    FLAT[2:].iloc[:, ::-1].to_json("days/3.jsonl", orient="records", lines=True)
    for litter in ("_SUCCESS", ".part-2.crc", "README.md"):
        Path("days", litter).write_text("no events")
    Path("days/quiet day.csv").touch()
    for events in ("days", "days/*", "d*/**", ["days/old", Path("days/part-2"), "days/*"]):
        check(events)
    check([FLAT[:2], pa.table(FLAT[2:])])


def test_types_that_differ_between_parts_keep_every_id():
    parts = [FLAT[:1].assign(i=2**60 + 1), FLAT[1:2].assign(i=6.0), FLAT[2:].astype({"i": "int8"})]
    assert (log := log_of(parts)).frame["item"].tolist() == [str(2**60 + 1), "6", "5", "6"]
    assert log.id_kinds["item"] == "integer"
    assert log_of([FLAT, FLAT.assign(i="sku")]).id_kinds["item"] == "text"
    with pytest.raises(InputError, match="float"):
        log_of([FLAT, FLAT.assign(i="5.0")])


def test_partitions_are_columns_as_typed():
    guest = FLAT[:1].assign(u=None)
    pd.concat([FLAT, guest]).to_parquet("t=0/log.parquet", partition_cols=["u", "i"])
    check("t=0/log.parquet")
    assert log_of("t=0").id_kinds == {"user": "text", "item": "integer"}


@pytest.mark.parametrize("damage", ["stub", "empty", "pages", "columns"])
def test_a_bad_part_is_named(damage):
    Path("log").mkdir()
    FLAT.to_parquet("log/a.parquet")
    whole = Path("log/a.parquet").read_bytes()
    parts = {"stub": b"PAR1", "empty": b"", "pages": whole[:4] + bytes(60) + whole[64:]}
    Path("log/b.parquet").write_bytes(parts.get(damage, FLAT.drop(columns="i").to_parquet()))
    with pytest.raises(InputError, match=r"b\.parquet"):
        read("log")


def test_an_unusable_row_is_traced_to_its_file(caplog):
    FLAT.to_csv("a.csv", index=False)
    Path("b.jsonl").write_text('\n{"u": "a", "b": "buy", "t": 1, "mail": "secret"}\n{"secret\n')
    check(["a.csv", "b.jsonl"], max_unusable=0.5, unusable_rows="saved")
    assert "no item ID: 1 (b.jsonl, line 2)" in caplog.text
    assert "no JSON object: 1 (b.jsonl, line 3)" in caplog.text
    listed = next(Path("saved").iterdir()).read_text()
    assert "b.jsonl,2,no item ID" in listed
    assert "secret" not in listed + caplog.text


def test_the_most_private_input_sets_the_permissions():
    for name, bits in (("a.csv", 0o644), ("b.csv", 0o600)):
        FLAT.to_csv(name, index=False)
        Path(name).chmod(bits)
    assert (log_of("a.csv").mode, log_of("*.csv").mode) == (0o777, 0o700)


def test_an_input_may_be_all_of_one_behavior():
    views, orders = FLAT[:2].drop(columns="b"), FLAT[2:].rename(columns={"i": "sku"})
    views.to_csv("views.csv", index=False)
    orders.assign(b="paid").to_csv("orders.csv", index=False)
    unnamed = {"behavior": None, "behaviors": None, "item": "i|sku"}
    check({"view": views, "buy": [orders]}, **unnamed)
    check([FLAT[:2], "buy=orders.csv"], item="i|sku")
    log = log_of(["view=views.csv", "buy=orders.csv"], **unnamed)
    assert log.behaviors == ["view", "buy"]
    assert read_fresh({"u": 1, "i": 2, "behavior": "buy"}, log.options).behavior.tolist() == [1]


@pytest.mark.parametrize("batch", [1, 100])
def test_json_in_every_layout(batch, monkeypatch):
    monkeypatch.setattr(records, "_BATCH", batch)
    dicts = FLAT.to_dict("records")
    dicts[1] |= {"u": 7, "i": 6.0, "t": "2023-11-14T22:13:21Z", "other": {"a": [1, "b"]}}
    lines = Path(write_lines("log.jsonl", dicts)).read_bytes()
    layouts = {
        "lines.json": lines,
        "no suffix": b"\xef\xbb\xbf" + lines.replace(b"\n", b"\r\n\r\n"),
        "log.ndjson.gz": gzip.compress(lines),
        "array.json": json.dumps(dicts).encode(),
        "rows.json": b"[\n" + lines.strip().replace(b"\n", b",\n") + b"\n]",
        "wrapped.json": json.dumps({"events": dicts}, indent=1).encode(),
    }
    for name, content in layouts.items():
        Path(name).write_bytes(content)
        check(name)
    check(dicts)
    with pytest.raises(InputError, match=r"--item column 'other\.b'.*other\.a"):
        read("log.jsonl", item="other.b")


GA4 = [
    ("007", "p1", "view_item", T, ["5"]),
    (None, "7", "page_view", T, []),
    (None, "7", "select_item", T + 1, ["6"]),
    ("7", "p2", "purchase", T + 2, ["5", "6"]),
]


def test_ga4():
    dicts = [
        {"user_id": user, "user_pseudo_id": device, "event_name": name}
        | {"event_timestamp": str(t * 10**6), "items": [{"item_id": i, "price": 2} for i in items]}
        for user, device, name, t, items in GA4
    ]
    options = {
        "user": "user_id|user_pseudo_id",
        "item": "items.item_id",
        "behavior": "event_name",
        "time": "event_timestamp",
        "behaviors": "view|view_item|select_item,buy|purchase",
    }
    parquet.write_table(table := pa.Table.from_pylist(dicts), "ga4.parquet")
    feather.write_feather(table, "ga4.arrow")
    frame = pd.DataFrame(dicts)
    frame.assign(items=frame["items"].map(json.dumps)).to_csv("ga4.csv", index=False)
    files = write_lines("ga4.json", dicts), "ga4.parquet", "ga4.arrow", "ga4.csv"
    for events in (*files, table, table.to_pandas(), frame):
        check(events, **options)
        with pytest.raises(InputError, match="after a dot"):
            read(table, **options | {"item": "items"})
    stored = LogOptions.of(json.loads(log_of(table, **options).options.model_dump_json()))
    assert stored.behaviors == ["view", "buy"]
    fresh = read_fresh(dicts[-1], stored)
    assert (fresh.users, fresh.items, fresh.time.tolist()) == (["7", "7"], ["5", "6"], [T + 2] * 2)
    with pytest.raises(InputError, match="'user_pseudo'"):
        read(table, **options | {"user": "user_id|user_pseudo"})


def test_segment():
    def track(who, event, t, **properties):
        stamp = datetime.fromtimestamp(t, UTC).isoformat()
        return who | {"event": event, "timestamp": stamp, "properties": properties}

    products = [{"product_id": 5}, {"product_id": "6"}]
    dicts = [
        track({"userId": "007", "anonymousId": "x"}, "Product Viewed", T, product_id="5"),
        track({"userId": "", "anonymousId": "7"}, "Product Viewed", T + 1, product_id=6),
        track({"userId": 7}, "Signed Up", T + 1),
        track({"userId": 7}, "Order Completed", T + 2, products=products),
    ]
    check(
        write_lines("tracks.jsonl", dicts),
        user="userId|anonymousId",
        item="properties.product_id|properties.products.product_id",
        behavior="event",
        time="timestamp",
        behaviors="view|Product Viewed,buy|Order Completed",
    )


def test_shopify():
    Path("orders_export.csv").write_text(
        "Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem sku\n"
        "#1001,7,paid,2023-11-14 17:13:22 -0500,1,5\n#1001,7,,2023-11-14 17:13:22 -0500,2,6\n"
    )
    options = {"user": "Email", "item": "Lineitem sku", "time": "Created at", "behavior": None}
    assert read("orders_export.csv", **options, behaviors="buy") == ROWS[2:]


def test_a_negative_quantity_is_a_return(caplog):
    order = {"u": "a", "t": T, "lines": [{"i": 1, "n": 2}, {"i": 2, "n": -1}, {"i": 3}]}
    options = {"item": "lines.i", "quantity": "lines.n", "behavior": None}
    assert [row[1] for row in read([order], **options, behaviors=None)] == ["1", "3"]
    assert "return (1 rows)" in caplog.text
    log = log_of([order], **options, behaviors="return,buy")
    assert log.frame["behavior"].tolist() == ["buy", "return", "buy"]
    for more, position in (({}, 1), ({"lines.n": 1}, 1), ({"lines.n": -1}, 0)):
        assert read_fresh({"u": 1, "lines.i": 2} | more, log.options).behavior == [position]
    counted = FLAT.assign(n=["-1", "", "-0.0", "(2)"])
    assert read(counted, quantity="n") == sorted(ROWS[:3])


def test_lists_of_different_lengths_are_refused():
    with pytest.raises(InputError, match="differ in length"):
        read([{"u": [1, 2], "i": [1, 2, 3], "b": "buy", "t": T}])


def test_the_last_days_ignore_stray_dates():
    time = T + 3600 * np.append(np.arange(2400), [10**4, 10**6] * 10)
    frame = log_of(pd.DataFrame({"u": 1, "i": 1, "b": "buy", "t": time}), last_days=10).frame
    assert frame["time"].tolist() == time[2400 - 240 :].tolist()


def test_a_workbook():
    dated = FLAT.assign(t=pd.to_datetime(FLAT["t"], unit="s"))
    with pd.ExcelWriter("log.xlsx") as book:
        pd.DataFrame({"u": ["A summary"]}).to_excel(book, sheet_name="Cover")
        dated[:1].to_excel(book, sheet_name="One", startrow=2, startcol=1, index=False)
        dated[1:].astype({"u": int}).to_excel(book, sheet_name="Two")
        book.sheets["Two"].merge_cells("B2:B4")
    check("log.xlsx")
    with pytest.raises(InputError, match="sheet One: Unknown --item column"):
        read("log.xlsx", item="sku")
    Path("log.xlsx").write_text("no workbook")
    with pytest.raises(InputError, match="workbook"):
        read("log.xlsx")


def test_a_database_is_only_read():
    with closing(sqlite3.connect("shop #1.db")) as database:
        FLAT.to_sql("events", database)
    query = "SELECT * FROM events WHERE b LIKE '%' AND u <> ':x'"
    check("sqlite:///shop #1.db", query=query)
    assert log_of(Path("shop #1.db"), query=query).options.query is None
    mistakes = {
        "readonly": ("shop #1.db", "DROP TABLE events"),
        "no such table": ("shop #1.db", "SELECT * FROM evens"),
        "unable to open": ("absent.db", query),
        "--query": ("shop #1.db", None),
        r"ann:\*\*\*@": ("nosuchdb://ann:secret@/shop", query),
    }
    for message, (events, sql) in mistakes.items():
        with pytest.raises(InputError, match=message):
            read(events, query=sql)
    assert [path.name for path in Path().iterdir()] == ["shop #1.db"]


def test_pipes(monkeypatch):
    for content in (FLAT.to_csv().encode(), FLAT.to_parquet()):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        check("-")
    os.mkfifo("pipe")
    threading.Thread(target=Path("pipe").write_text, args=(FLAT.to_csv(),), daemon=True).start()
    check("pipe")


def test_any_frame_that_speaks_arrow():
    class Other:
        def __arrow_c_stream__(self, requested_schema=None):
            views = pa.array(FLAT["u"].tolist(), pa.string_view())
            names = pa.array(["view", "buy"], pa.string_view())
            table = pa.table(FLAT).set_column(
                2, "b", pa.DictionaryArray.from_arrays([0, 0, 1, 1], names)
            )
            return table.set_column(0, "u", views).__arrow_c_stream__()

    check(Other())
    check(FLAT.set_index("t"))


def test_a_compressed_file_under_a_plain_name_is_called_compressed():
    Path("log.csv").write_bytes(gzip.compress(FLAT.to_csv().encode()))
    with pytest.raises(InputError, match=r"log\.csv is compressed"):
        read("log.csv")
