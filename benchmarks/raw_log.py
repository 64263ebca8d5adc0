"""PatternRank, DCMGNN, History and Pop on a raw file of Alibaba's UserBehavior, as it comes.

python benchmarks/raw_log.py UserBehavior.csv [--holdout=time]
"""

import argparse

import pandas as pd

import recbole_dcmgnn

OPTIONS = {
    **{name: name for name in ("user", "item", "behavior", "time")},
    "columns": "user,item,category,behavior,time",
    "behaviors": "pv,fav,cart,buy",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path")
    parser.add_argument("--holdout", default="time")
    args = parser.parse_args()
    tables = [
        recbole_dcmgnn.fit(args.path, model=model, holdout=args.holdout, **OPTIONS).quality
        for model in ("PatternRank", "DCMGNN")
    ]
    table = pd.concat([tables[0][:1], tables[1]])
    print(table[["model", "users", "recall@10", "ndcg@10"]].round(4).to_string(index=False))


if __name__ == "__main__":
    main()
