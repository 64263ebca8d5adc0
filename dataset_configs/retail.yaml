behaviors: [view, cart, buy]
benchmark_filename: [train, test]
holdout: pair
