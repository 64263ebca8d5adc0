# A small generated shop with a planted funnel.
behaviors: [view, cart, buy]
holdout: time
