"""What goes into a paper: one table over data sets, its origin and its references."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from recbole_dcmgnn.cli.main import main
from recbole_dcmgnn.experiments import Row, leaderboard
from recbole_dcmgnn.experiments.citations import bibliography
from recbole_dcmgnn.io.synthetic import shop_log
from recbole_dcmgnn.io.values import read_yaml
from recbole_dcmgnn.training.registry import model_names


def test_one_table_over_two_data_sets(write_dataset, no_drawing, caplog):
    names = ["demo", write_dataset(shop_log(150, 80))]
    rows = ["History", Row("Near", "ItemKNN", {"k": 5})]
    settings = {"behaviors": ["view", "cart", "buy"], "topk": [10]}
    report = leaderboard(names, rows, output="out", seeds=[7], config_dict=settings)
    for name in names:
        means = pd.read_csv(f"out/{name}_leaderboard.csv").set_index("model")["recall@10"]
        first, second = means.sort_values(ascending=False).iloc[:2]
        assert first == means["History"]
        *_, improvement = report.views[0].columns[f"{name} Recall@10"]
        assert improvement == f"{first / second - 1:+.1%}"
        tex = Path("out/leaderboard.tex").read_text()
        assert rf"\textbf{{{first:.4f}$^\dagger$}}" in tex and rf"\underline{{{second:.4f}}}" in tex
    assert r"& \multicolumn{2}{c}{demo} & \multicolumn{2}{c}{own} \\" in tex
    assert r"Model & Recall@10 & NDCG@10 & Recall@10 & NDCG@10 \\" in tex
    assert r"\cmidrule(lr){4-5}" in tex and "\\midrule\nImprovement &" in tex
    assert r"\label{tab:leaderboard-overview}" in tex and "deviation" not in tex
    assert read_yaml("out/leaderboard_settings.yaml")["own: Near"]["k"] == 5
    assert "recbole 1.2.0" in Path("out/index.html").read_text()
    assert "Aiolli" in Path("out/leaderboard.bib").read_text()

    assert main(shlex.split(report.origin.command)[1:]) == 0
    assert caplog.text.count("3 kept from before, 0 to do") == 2


@pytest.mark.parametrize(
    ("model", "author", "venue", "year"),
    [
        ("MBGCN", "Jin and others", "booktitle = {SIGIR}", 2020),
        ("CRGCN", "Yan and others", "journal = {TOIS}", 2023),
        ("CascadingRank", "Ko and Jeon and Jung", "journal = {arXiv 2502.11335}", 2025),
        ("LightGCN", "Xiangnan He and others", "booktitle = {SIGIR}", 2020),
    ],
)
def test_a_citation_becomes_bibtex(model, author, venue, year):
    entry = bibliography([model])
    assert all(part in entry for part in (f"author = {{{author}}}", venue, f"year = {{{year}}}"))


def test_every_published_model_has_a_whole_entry():
    entries = {name: bibliography([name]) for name in model_names()}
    unpublished = {"History", "LightGCN-Softmax", "PatternRank", "Pop", "Random"}
    assert {name for name, entry in entries.items() if not entry} == unpublished
    for entry in filter(None, entries.values()):
        assert re.findall(r"^  (\w+) =", entry, re.MULTILINE)[:3] == ["author", "title", "year"]
        assert "et al" not in entry and "textquotedbl" not in entry
