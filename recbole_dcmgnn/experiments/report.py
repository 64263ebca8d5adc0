"""One report, written as CSV, JSON, Markdown, LaTeX, BibTeX, a self-contained page and pictures."""

import base64
import io
import json
import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from recbole_dcmgnn.io.files import atomic_write
from recbole_dcmgnn.io.spreadsheet import guarded
from recbole_dcmgnn.io.values import as_yaml

_STYLE: Any = {
    "text.parse_math": False,  # a name with dollar signs is not a formula
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "svg.hashsalt": "report",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
    "legend.frameon": False,
    "figure.constrained_layout.use": True,
}
_UNDATED: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {char: f"{{{char}}}" for char in "[]*"}  # after \\ or a rule, these would be its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}
    | {'"': r"\textquotedbl{}", "`": r"\textasciigrave{}", "†": r"$^\dagger$"}
)


class Best(str):
    """The best figure of its column, which is shown in bold."""


class RunnerUp(str):
    """The second best figure of its column, which is underlined."""


def marked(text: str, mark: str) -> str:
    """The text with a mark after it, still as the best or the runner-up."""
    return type(text)(text + mark)


@dataclass(frozen=True)
class Origin:
    """What made a report: the command, the releases, each row's settings, and its papers."""

    command: str
    versions: str
    settings: Mapping[str, Mapping[str, Any]]
    bibtex: str


@dataclass(frozen=True)
class View:
    """A table as people read it: columns of text, with the names of those that are not figures."""

    title: str
    columns: Mapping[str, Sequence[str]]
    note: str = ""
    words: Sequence[str] = ("Model",)
    groups: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """For LaTeX: headings over all columns but the first, each with its columns' short names."""
    has_footer: bool = False
    """Whether the last line sums up the others."""

    @property
    def lines(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))


@dataclass(frozen=True)
class Plot:
    name: str
    caption: str
    draw: Callable[[], Figure]


@dataclass(frozen=True, eq=False)
class Report:
    """What a leaderboard, a study or a search found.

    Attributes:
        name: What the names of its files start with.
        title: Its heading.
        protocol: How everything was measured.
        table: The unrounded figures of `NAME.csv`.
        views: The tables as people read them.
        plots: Each can `draw` itself as a Matplotlib figure.
        details: The tables of `NAME_KEY.csv`, such as `runs` and `tests`.
        origin: The command, the releases, the settings and the BibTeX.
    """

    name: str
    title: str
    protocol: str
    table: pd.DataFrame
    views: Sequence[View]
    plots: Sequence[Plot] = ()
    details: Mapping[str, pd.DataFrame] = field(default_factory=dict)
    origin: Origin | None = None

    def text(self) -> str:
        """The tables for a terminal."""
        return _render("txt", report=self)

    def write(self, folder: Path) -> None:
        """Write `NAME.*`. `index.html` is the page of the latest report in the folder."""
        pictures = {plot.name: _pictures(plot) for plot in self.plots}
        inline = {name: base64.b64encode(each["svg"]).decode() for name, each in pictures.items()}
        tables = {"": self.table} | {f"_{key}": table for key, table in self.details.items()}
        texts = {
            **{f"{key}.csv": guarded(table).to_csv(index=False) for key, table in tables.items()},
            **{f".{end}": _render(end, report=self, svg=inline) for end in ("md", "tex", "html")},
            ".json": json.dumps(self._plain(), indent=1, ensure_ascii=False),
        }
        if self.origin:
            texts |= {".bib": self.origin.bibtex, "_settings.yaml": as_yaml(self.origin.settings)}
        files = {f"{self.name}{end}": text.encode() for end, text in texts.items()}
        for name, each in pictures.items():
            files |= {f"{self.name}_{name}.{kind}": content for kind, content in each.items()}
        for name, content in (files | {"index.html": files[f"{self.name}.html"]}).items():
            with atomic_write(folder / name) as draft:
                draft.write_bytes(content)

    def _plain(self) -> dict[str, Any]:
        """The tables as people read them, for a program that lays them out in its own way."""
        origin = self.origin and {"command": self.origin.command, "versions": self.origin.versions}
        views = list(map(asdict, self.views))
        return {"title": self.title, "protocol": self.protocol, **(origin or {}), "views": views}


def _pictures(plot: Plot) -> dict[str, bytes]:
    files = {kind: io.BytesIO() for kind in _UNDATED}
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page has the browser's fonts
        figure = plot.draw()
        for kind, file in files.items():
            figure.savefig(file, format=kind, dpi=160, metadata=_UNDATED[kind])
            figure.set_layout_engine("none")  # once is enough, and it takes most of the time
    return {kind: file.getvalue() for kind, file in files.items()}


def one_line(text: str) -> str:
    """Without line breaks, and without the control characters that a terminal would obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]+", " ", text)


def _markdown(text: str) -> str:
    escaped = re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", one_line(text))
    return {Best: "**{}**", RunnerUp: "<u>{}</u>"}.get(type(text), "{}").format(escaped)


def latex(text: str) -> str:
    escaped = one_line(text).translate(_LATEX).replace("--", "-{}-")
    escaped = re.sub(r"^-(?=\d)", "$-$", escaped)
    command = {Best: "textbf", RunnerUp: "underline"}.get(type(text))
    return rf"\{command}{{{escaped}}}" if command else escaped


def _aligned(view: View) -> str:
    columns = []
    for name, values in view.columns.items():
        texts = [one_line(text) for text in (name, *values)]
        pad = str.ljust if name in view.words else str.rjust
        columns.append([pad(text, max(map(len, texts))) for text in texts])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def _render(kind: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=kind == "html",
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"md": _markdown, "tex": latex, "aligned": _aligned, "line": one_line}
    environment.filters["slug"] = lambda text: "-".join(re.findall(r"[a-z0-9]+", text.lower()))
    environment.tests["best"] = lambda text: isinstance(text, Best)
    environment.tests["runner_up"] = lambda text: isinstance(text, RunnerUp)
    return environment.get_template(f"report.{kind}.jinja").render(values)
