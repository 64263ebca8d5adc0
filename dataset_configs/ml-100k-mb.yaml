# MovieLens 100K with ratings as behaviors: 1-2 dislike, 3 neutral, 4-5 like.
behaviors: [dislike, neutral, like]
holdout: last
