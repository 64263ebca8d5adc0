"""Reading a catalog, learning from it, and updating it."""

import json
import sqlite3
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from recbole_dcmgnn import InputError, fit, load
from recbole_dcmgnn.cli.main import main

LOG = pd.DataFrame({"user": [*"uuvw"], "sku": ["7", "007", "7", "x"]})
TABLE = pd.DataFrame(
    {
        "sku": ["7", "007", "new"],
        "title": ["Green tea", "Black tea", "Tea pot"],
        "maker": [12, 12, 40],
        "tags": [["a", "b"], [], ["b"]],
        "price": [1299.5, None, 3],
        "in_stock": [True, False, True],
    }
)
ROWS = [
    {"title": "Green tea", "maker": "12", "tags": ["a", "b"], "price": 1299.5, "in_stock": True},
    {"title": "Black tea", "maker": "12", "tags": [], "price": None, "in_stock": False},
    {"title": "Tea pot", "maker": "40", "tags": ["b"], "price": 3, "in_stock": True},
]


def fitted(catalog, **options):
    return fit(LOG, model="Pop", user="user", item="sku", catalog=catalog, measure=False, **options)


def rows_of(model, ids=("7", "007", "new")):
    return [model.catalog.row(model.log.items.number(each)) for each in ids]


def written(name, text, encoding="utf-8"):
    Path(name).write_text(text, encoding=encoding)
    return name


def test_every_form_gives_the_same_catalog():
    flat = TABLE.assign(tags=TABLE["tags"].str.join("|"))
    TABLE.to_parquet("items.parquet")
    TABLE.to_json("items.jsonl", orient="records", lines=True)
    flat.to_excel("items.xlsx", index=False)
    flat.to_csv("items.csv", index=False)
    with sqlite3.connect("shop.db") as connection:
        flat.to_sql("items", connection, index=False)
    spreadsheet = (
        "SKU;title;maker;tags;price;in_stock\n7;Green tea;12;a, b;1.299,50 €;yes\n"
        "007;Black tea;12;;n/a;No\n;;;;;\n new ;Tea pot;40;b;3,00 €;YES\n"
    )
    for form, options in (
        *((x, {}) for x in (TABLE, flat.set_index("sku"), TABLE.to_dict("records"))),
        *((f"items.{suffix}", {}) for suffix in ("parquet", "jsonl", "xlsx", "csv")),
        ("shop.db", {"catalog_query": "SELECT * FROM items"}),
        (TABLE.rename(columns={"sku": "code"}), {"catalog_id": "code"}),
        (written("de.csv", spreadsheet, "cp1252"), {"catalog_encoding": "cp1252"}),
    ):
        assert rows_of(model := fitted(form, **options)) == ROWS
    assert model.catalog.titles(model.log.items.numbers(["7", "x"])) == ["Green tea", ""]
    assert rows_of(fitted(TABLE, catalog_kinds="maker=number"))[0]["maker"] == 12


def test_recboles_item_file_is_read_by_its_types():
    text = 'item_id:token\ttitle:token_seq\tclass:token_seq\tsize:float\n7\t"Heat\tWar Drama\t2\n'
    expected = {"title": '"Heat', "class": ["War", "Drama"], "size": 2}
    assert rows_of(fitted(written("ml.item", text)), ["7"]) == [expected]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sku,a\n7,x\n7,y\n", "two rows for the ID '7'"),
        ("sku,a\nq,x\n", "matches no item of the log: its column sku has IDs such as 'q'"),
        ("code,a\n7,x\n", "no header with the column sku. Name .* with --catalog_id"),
        ("sku,a\n7,x\n,y\n", "sku is empty in 1 rows"),
        ("sku,a\n7,x\nx,y,z\nq,y\n", "line 3: wrong number of cells"),
        ("sku,a\n", "has no rows"),
        ("sku,a\n7.0,x\n", "went through a float"),
        ("sku,price\n7,1\nx,2\nq,call us\n", "price must be a number or empty, and is 'call us'"),
    ],
)
def test_a_bad_catalog_gets_one_message(text, message):
    with pytest.raises(InputError, match=message):
        fitted(written("items.csv", text))


def test_an_update_changes_only_what_it_names():
    before = fitted(TABLE)
    after = before.with_catalog([{"sku": 7, "price": None}, {"sku": "new", "Tags": ["c"]}])
    assert rows_of(after) == [ROWS[0] | {"price": None}, ROWS[1], ROWS[2] | {"tags": ["c"]}]
    assert rows_of(before) == ROWS
    for row, message in (({"prize": 1}, "Unknown catalog attribute"), ({"price": "x"}, "a number")):
        with pytest.raises(InputError, match=message):
            before.with_catalog({"sku": "7", **row})
    late = fit(LOG, model="Pop", user="user", item="sku").with_catalog(TABLE)
    assert (
        rows_of(late) == ROWS and late.similar("7", 1, where={"maker": 40})["item_id"][0] == "new"
    )


def test_an_item_that_comes_by_update_is_listed_like_one_that_fit_knew(shop, informed, new_skus):
    informed.save("run")
    twin = shop.catalog[shop.catalog["sku"] == new_skus[0]].assign(sku="twin")
    twin.to_csv("twin.csv", index=False)
    assert main(["update", "run", "--catalog=twin.csv"]) == 0
    model = load("run")
    assert model.similar("twin", 4)["item_id"].isin([new_skus[0]]).any()
    scores = model.rerank("ann", ["twin", new_skus[0]])
    assert scores["score"].tolist() == pytest.approx([0.5, 0.5]) and {*scores["source"]} == {
        "model"
    }
    assert_frame_equal(model.quality, informed.quality)


def test_pattern_rank_learns_which_attribute_sells_new_items():
    """Users keep to one maker and ignore the color. Each week's items are new."""
    rng = np.random.default_rng(0)
    catalog = pd.DataFrame({"item": range(1100), "color": rng.integers(5, size=1100)})
    catalog["maker"] = catalog["item"] % 20
    user, week = np.tile(np.arange(200), 20), np.repeat(np.arange(10), 400)
    item = week * 100 + rng.integers(5, size=4000) * 20 + user % 20
    log = pd.DataFrame({"user": user, "item": item, "time": 1.7e9 + week * 6e5 + user})
    model = fit(log, user="user", item="item", time="time", catalog=catalog, topk=[5])
    assert model.run.result["slices"]["new_items"]["recall@5"] > 0.9
    lists = model.recommend(k=5, allow=range(1000, 1100), explain=True)
    assert (lists["item_id"] % 20 == lists["user_id"] % 20).mean() > 0.95
    assert (lists["because_1"] % 20 == lists["user_id"] % 20).all()


def test_a_nightly_fit_can_skip_the_measuring_or_keep_a_better_run(shop, fit_shop):
    fit_shop(model="History", output="run", max_drop=0.1)
    before = Path("run/result.json").read_text()
    shuffled = shop.events.assign(sku=shop.events["sku"].sample(frac=1, random_state=0).array)
    with pytest.raises(InputError, match="run stays as it is: its recall@10 is"):
        fit_shop(shuffled, model="History", output="run", overwrite=True, max_drop=0.1)
    assert Path("run/result.json").read_text() == before
    measured = fit_shop(model="History", output="run", overwrite=True, max_drop=0)
    quick = fit_shop(model="History", output="run", overwrite=True, measure=False)
    assert quick.quality.empty and json.loads(Path("run/result.json").read_text())["test"] == {}
    assert_frame_equal(quick.recommend(), measured.recommend())


def test_the_order_of_a_catalogs_columns_changes_no_list(shop, fit_shop):
    one, other = (
        fit_shop(catalog=shop.catalog.iloc[:, ::step], measure=False, n_examples=500, n_steps=20)
        for step in (1, -1)
    )
    assert one.recommend().equals(other.recommend())


def test_a_flag_may_be_text_in_one_part_and_a_truth_value_in_another(log, fit_log):
    parts = [pd.DataFrame({"item": [i], "sold": [x]}) for i, x in (("i1", "True"), ("i2", False))]
    listed = fit_log(log, catalog=parts).recommend("nobody", where={"sold": True})
    assert listed["item_id"].tolist() == ["i1"]


def test_catalogs_that_were_joined_may_repeat_their_header(log, fit_log):
    parts = (f"item,price\n{row}\n".encode("utf-8-sig") for row in ("i1,5", "i2,50", "i3,7"))
    Path("joined.csv").write_bytes(b"".join(parts))
    listed = fit_log(log, catalog="joined.csv").recommend("nobody", where={"price": {"max": 9}})
    assert sorted(listed["item_id"]) == ["i1", "i3"]


def test_a_catalogs_folders_give_it_their_column(log, fit_log):
    rows = pd.DataFrame({"item": ["i1", "i2", "i3"], "brand": ["a", "b", "a"]})
    rows.to_parquet("catalog", partition_cols=["brand"])
    listed = fit_log(log, catalog="catalog").recommend("nobody", where={"brand": "a"})
    assert sorted(listed["item_id"]) == ["i1", "i3"]
