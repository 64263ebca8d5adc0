"""BibTeX from what a model says of itself: its `citation`, or RecBole's `Reference:`."""

import re
import sys
from collections.abc import Iterable

from recbole_dcmgnn.experiments.report import latex
from recbole_dcmgnn.training import registry
from recbole_dcmgnn.training.registry import ModelChoice

_OURS = re.compile(r"(?P<author>.+? et al\.|[^:]+(?=:))[,:] (?P<title>.+?), (?P<venue>[^,]*\d.*)")
_RECBOLES = re.compile(r'(?P<author>[^"]+?)[.,]* "(?P<title>.+?)\.?" ?[Ii]n (?P<venue>.+? \d{4})')
_IN_NO_FORM = {
    "ADMMSLIM": 'Steck et al. "ADMM SLIM: Sparse Recommendations for Many Users." in WSDM 2020',
    "CDAE": 'Yao Wu et al. "Collaborative Denoising Auto-Encoders for Top-N Recommender Systems." '
    "in WSDM 2016",
    "ItemKNN": 'Fabio Aiolli "Efficient Top-N Recommendation for Very Large Scale Binary Rated '
    'Datasets." in RecSys 2013',
}
"""RecBole's references that do not have its usual form, written in that form."""
_JOURNALS = ("TOIS", "TKDE", "arXiv")


def bibliography(models: Iterable[ModelChoice]) -> str:
    """An entry for each model that cites a paper, under the model's name."""
    cited = {registry.model_name(model): _citation(registry.model_class(model)) for model in models}
    return "\n".join(
        _entry(name, _IN_NO_FORM.get(name, text)) for name, text in cited.items() if text
    )


def _citation(model: type) -> str:
    """A subclass does not inherit its base's paper, unless it is RecBole's model, corrected."""
    if citation := vars(model).get("citation"):
        return "" if "this project" in citation.lower() else citation
    for base in model.__mro__:
        if base.__name__ == model.__name__:
            text = getattr(sys.modules.get(base.__module__), "__doc__", None) or ""
            if found := re.search(r"Reference:(.+?)(\n\s*\n|Reference code|$)", text, re.DOTALL):
                return " ".join(found[1].split())
    return ""


def _entry(name: str, citation: str) -> str:
    """A citation that is BibTeX already stays as it is, and one in no known form is a title."""
    if citation.lstrip().startswith("@"):
        return citation.strip() + "\n"
    kind, fields = "misc", {"title": citation}
    if found := _RECBOLES.match(citation) or _OURS.fullmatch(citation):
        venue, year = re.subn(r",? (?=\d{4}$)", "\n", found["venue"])[0].partition("\n")[::2]
        if preprint := re.fullmatch(r"arXiv (\d\d)\d\d\.\d+", venue):
            year = year or f"20{preprint[1]}"
        kind = "article" if venue.startswith(_JOURNALS) else "inproceedings"
        fields = {"author": _authors(found["author"]), "title": found["title"], "year": year}
        fields["journal" if kind == "article" else "booktitle"] = venue
    escaped = {key: latex(value) for key, value in fields.items() if value}
    escaped["title"] = f"{{{escaped['title']}}}"  # which keeps its capitals
    lines = "".join(f"  {key} = {{{value}}},\n" for key, value in escaped.items())
    return f"@{kind}{{{re.sub(r'[^A-Za-z0-9-]', '', name)},\n{lines}}}\n"


def _authors(text: str) -> str:
    first, others = re.subn(r",? et al\.?$", "", text.replace("*", ""))
    return f"{first} and others" if others else first.replace(", ", " and ")
