# No setting here is tuned: no Yelp figure has been measured.
behaviors: [dislike, neutral, tip, like]
benchmark_filename: [train, test]
holdout: target
