behaviors: [view, cart, buy]
benchmark_filename: [train, test]
holdout: target
refit: true  # published figures train on every purchase outside the test set

models:
  DCMGNN: &recipe
    temperature: 0.07
    auxiliary_weight: 10
    popularity_weight: 0
    epochs: 16
    eval_step: 2
    stopping_step: 1
  LightGCN-Softmax: *recipe
