"""PatternRank's settings. One set of defaults serves every data set."""

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from recbole_dcmgnn.core.settings import SearchSpace, StrictSettings


class PatternRankSettings(StrictSettings):
    n_neighbors: PositiveInt | None = None
    """Neighbors for each item. None is 3,000 over a median history's length, or 50 million over
    the number of items if that is less, within 50 to 300."""
    n_similar: PositiveInt = 150
    """Candidates that the user's history suggests."""
    n_popular: PositiveInt = 30
    """Candidates by demand."""
    n_examples: PositiveInt = 30_000
    """Requests to learn from, over all folds."""
    max_folds: PositiveInt = 6
    """The most folds to make for them."""
    hidden_size: PositiveInt = 64
    """The width of each head."""
    n_steps: PositiveInt = 500
    """The most steps of AdamW. Small data gets fewer."""
    learning_rate: PositiveFloat = 0.025
    """The learning rate of the first step. It falls to nearly zero."""
    weight_decay: NonNegativeFloat = 0.3
    """Draws the heads back to the plain rule that they start from."""


SEARCH_SPACE: SearchSpace = {
    "n_neighbors": {"choice": [50, 100, 200]},
    "n_similar": {"choice": [100, 150, 300]},
    "hidden_size": {"choice": [32, 64, 128]},
    "learning_rate": {"loguniform": [0.005, 0.05]},
    "weight_decay": {"loguniform": [0.01, 1]},
}
