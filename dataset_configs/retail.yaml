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
  # Not searched: smaller batches or a higher rate, so that early stopping waits for some learning.
  BPR: &pairs {train_batch_size: 1024, learning_rate: 0.005}
  LightGCN: *pairs
  AutoCF: *pairs
  DCCF: *pairs
  LightGCL: *pairs
  S-MBRec: *pairs
  MuLe: *pairs
  CML: *pairs
  KMCLR: *pairs
  HMG-CR: *pairs
  HCCF: {train_batch_size: 1024, learning_rate: 0.005, membership_scale: 0.1}
  NMTR: {learning_rate: 0.005}
  MBGCN: {stopping_step: 10}
  MB-CGCN: {pretrain_steps: 300, eval_step: 1, stopping_step: 10}
  CRGCN: &users {train_batch_size: 256}
  MB-HGCN: *users
  RGCN: {train_batch_size: 16384}
  BPHGNN: {train_batch_size: 16384, learning_rate: 0.02}
  MBGMN: {eval_step: 4, valid_users: 200}
