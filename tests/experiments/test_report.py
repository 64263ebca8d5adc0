import shutil
import subprocess
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pandas as pd
import pytest
from matplotlib.figure import Figure

from recbole_dcmgnn.experiments.report import Best, Plot, Report, View
from recbole_dcmgnn.experiments.views import figures, ranges

NAMES = [
    "<script>alert(1)</script>",
    "=1+1",
    r"50% a_b & $\x^2$ #1 {c} \input{z} ~",
    "[x] | *y* `z`",
    "two\nlines\x1b[2J",
]


@pytest.fixture
def report():
    def draw():
        figure = Figure()
        figure.add_subplot().set_yticks(range(4), NAMES[:4])
        return figure

    view = View(NAMES[0], {"Model": NAMES, "Score": [Best("0.9"), *"1234"]}, NAMES[2])
    view = replace(view, groups={NAMES[2]: ["Score"]}, has_footer=True)
    plots = [Plot("names", NAMES[0], draw)]
    report = Report("r", NAMES[2], NAMES[3], pd.DataFrame({"model": NAMES}), [view], plots)
    report.write(Path())
    return report


def test_names_stay_text_in_the_page(report):
    parser, tags, texts = HTMLParser(), [], []
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed(Path("index.html").read_text())
    assert set(NAMES) <= set(texts) and "script" not in dict(tags)
    links = [each[key] for _, each in tags for key in ("src", "href") if key in each]
    assert links and all(link.startswith("data:") for link in links)


def test_names_stay_text_in_csv_markdown_and_the_terminal(report):
    assert pd.read_csv("r.csv")["model"].tolist() == [NAMES[0], "'=1+1", *NAMES[2:]]
    table = [line for line in Path("r.md").read_text().splitlines() if line.startswith("|")]
    assert [line.replace(r"\|", "").count("|") for line in table] == [3] * 7
    assert table[2] == r"| \<script\>alert(1)\</script\> | **0.9** |"
    assert "\x1b" not in report.text() and "two lines" in report.text()


def test_latex_commands_in_names_are_escaped(report):
    escaped = r"50\% a\_b \& \$\textbackslash{}x\textasciicircum{}2\$ \#1 \{c\} \textbackslash{}in"
    text = Path("r.tex").read_text()
    assert escaped in text and r"\input" not in text and r"\textbf{0.9}" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not installed")
def test_the_latex_compiles(report):
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage[T1]{fontenc}\usepackage{booktabs,graphicx}"
        r"\begin{document}\input{r.tex}\end{document}"
    )
    command = ["pdflatex", "-draftmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL)
    assert done.returncode == 0, done.stdout.decode()


def test_rows_are_named_by_ranges_of_numbers():
    assert ranges([30, 2, 4, 5, 6, 27, 28]) == "2, 4-6, 27-28, 30"


def test_the_best_is_judged_before_rounding():
    texts = figures(pd.Series([0.50001, 0.50002, None]), pd.Series([0.1, None, None]))
    assert texts == ["0.5000 ± 0.1000", "0.5000", "-"]
    assert [isinstance(text, Best) for text in texts] == [False, True, False]
