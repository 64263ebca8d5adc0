behaviors: [view, cart, buy]
benchmark_filename: [train, test]
holdout: pair
refit: true  # published figures train on every purchase outside the test set

models:
  DCMGNN: &recipe
    embedding_size: 64
    temperature: 0.3
    auxiliary_weight: 1
    popularity_weight: 0.15
    learning_rate: 0.02
    epochs: 12
    eval_step: 2
    stopping_step: 1
  LightGCN-Softmax: *recipe
