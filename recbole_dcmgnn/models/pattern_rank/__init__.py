"""PatternRank: a small learned ranker on what a user did with an item and with items like it."""
