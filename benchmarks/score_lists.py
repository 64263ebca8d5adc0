"""Recall@10 and NDCG@10 of a CSV of lists, computed with nothing but the standard library.

python benchmarks/score_lists.py LISTS.csv ANSWERS.csv    # both have user_id and item_id
"""

import csv
import sys
from collections import defaultdict
from math import log2
from pathlib import Path
from statistics import mean

K = 10


def items_by_user(path: str) -> dict[str, list[str]]:
    items = defaultdict(list)
    with Path(path).open(newline="", encoding="utf-8") as file:
        for row in sorted(csv.DictReader(file), key=lambda row: int(row.get("rank", 0))):
            items[row["user_id"]].append(row["item_id"])
    return items


def main(lists_path: str, answers_path: str) -> None:
    lists, recalls, ndcgs = items_by_user(lists_path), [], []
    for user, items in items_by_user(answers_path).items():
        answers = set(items)
        hits = [rank for rank, item in enumerate(lists[user][:K]) if item in answers]
        ideal = sum(1 / log2(rank + 2) for rank in range(min(K, len(answers))))
        recalls.append(len(hits) / len(answers))
        ndcgs.append(sum(1 / log2(rank + 2) for rank in hits) / ideal)
    print(f"Recall@{K} {mean(recalls):.4f}, NDCG@{K} {mean(ndcgs):.4f}, {len(recalls):,} users")


if __name__ == "__main__":
    main(*sys.argv[1:])
