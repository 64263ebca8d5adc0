"""The logs on which speed is measured.

python benchmarks/logs.py small|tmall|tenfold LOG.csv
python benchmarks/logs.py MILLIONS FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from recbole_dcmgnn.core.threads import slices
from recbole_dcmgnn.io.atomic import read_inter
from recbole_dcmgnn.io.builtin import inter_path, make_if_missing
from recbole_dcmgnn.io.synthetic import shop_log


def tenfold_log() -> pd.DataFrame:
    """With a long tail, a user of 50,000 events, and an item that half of all users have seen."""
    rng = np.random.default_rng(1)
    log = shop_log(150_000, 120_000, 62, n_tastes=100).drop_duplicates(["user", "item", "behavior"])
    counts = {"view": 8_500_000, "cart": 1_800_000, "buy": 920_000}
    log = pd.concat(
        log[log["behavior"] == b].sample(n, random_state=rng) for b, n in counts.items()
    )
    crawler = log.sample(50_000, random_state=rng).assign(user="u0")
    crowd = log.drop_duplicates("user").sample(frac=0.5, random_state=rng)
    return pd.concat([log, crawler, crowd.assign(item="i0", behavior="view")])


def make_log(size: str) -> pd.DataFrame:
    """Shuffled rows with integer IDs."""
    if size == "tmall":
        make_if_missing(folder := Path("atomic_data/tmall"))
        columns = dict.fromkeys(["user_id", "item_id", "behavior"], "token")
        log = read_inter(inter_path(folder, "train"), columns)
        log.columns = pd.Index(["user", "item", "behavior"])
    else:
        log = tenfold_log() if size == "tenfold" else shop_log()
    ids = {side: pd.factorize(log[side])[0] for side in ("user", "item")}
    return log.assign(**ids).sample(frac=1, random_state=0)


def write_export(millions: int, folder: Path) -> None:
    """`events.csv` as a shop would export it, with text IDs and dates, and `catalog.csv`.

    Each million events bring 13,000 users and 11,000 items. A tenth of the events are views of
    hits, whose demand follows Zipf's law, and one in 200 is a crawler's. Making a hundred million
    takes 18 GiB of memory.
    """
    rng, n_events = np.random.default_rng(millions), millions * 10**6
    n_users, n_items, n_tastes = 13_000 * millions, 11_000 * millions, 10 * millions
    log = shop_log(n_users, n_items, 42.6, n_tastes=n_tastes)
    user, item = (log[side].cat.codes.to_numpy(np.int32) for side in ("user", "item"))
    behavior, names = pd.factorize(log["behavior"])
    behavior, time = behavior.astype(np.int8), log["time"].to_numpy()
    del log
    taste = rng.integers(n_tastes, size=n_items)
    taste[item] = user % n_tastes  # that of the item's last visitor

    n_crawled = n_events // 200
    beside = rng.integers(len(user), size=n_events - len(user))  # each follows another event
    hits = (n_items ** rng.random(len(beside))).astype(np.int32) - 1
    visitors = user[beside]
    visitors[:n_crawled], hits[:n_crawled] = 0, rng.integers(n_items, size=n_crawled)
    user, item = np.append(user, visitors), np.append(item, hits)
    behavior = np.append(behavior, np.full(len(beside), names.get_loc("view"), np.int8))
    time = np.append(time, np.minimum(time[beside] + 20, time[-1]))
    order = time.argsort(kind="stable")

    def ids(prefix: str, n: int) -> pa.Array:
        return pa.array([f"{prefix}-{each:010x}" for each in rng.choice(1 << 40, n, replace=False)])

    users, items = ids("user", n_users), ids("sku", n_items)
    folder.mkdir(parents=True, exist_ok=True)
    catalog = {
        "item": items.to_pandas(),
        "category": [f"category {each}" for each in taste],
        "brand": [f"brand {each}" for each in (taste * 7 + rng.integers(20, size=n_items)) % 5000],
        "price": rng.lognormal(3, 1, n_items).round(2),
    }
    pd.DataFrame(catalog).to_csv(folder / "catalog.csv", index=False)
    with (folder / "events.csv").open("wb") as file:
        file.write(b"user,item,behavior,time\n")
        for rows in (order[part] for part in slices(n_events, 1 << 20)):
            columns = {
                "user": users.take(user[rows]),
                "item": items.take(item[rows]),
                "behavior": pa.array(list(names)).take(behavior[rows]),
                "time": time[rows].astype("datetime64[s]"),
            }
            plain = csv.WriteOptions(include_header=False, quoting_style="none")
            csv.write_csv(pa.table(columns), file, plain)


if __name__ == "__main__":
    if sys.argv[1].isdecimal():
        write_export(int(sys.argv[1]), Path(sys.argv[2]))
    else:
        make_log(sys.argv[1]).to_csv(sys.argv[2], index=False)
