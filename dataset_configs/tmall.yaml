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
  AutoCF: &sooner {learning_rate: 0.005, stopping_step: 4}
  DCCF: *sooner
  LightGCL: *sooner
  S-MBRec: *sooner
  NMTR: *sooner
  MB-CGCN:
    pretrain_steps: 2000
    pretrain_batch_size: 16384
    pretrain_learning_rate: 0.02
    pretrain_layers: 1
    first_layers: 1
    reg_weight: 1e-5
    eval_step: 1
  RGCN: {stopping_step: 4}
  BPHGNN: {learning_rate: 0.02}
  HCCF: {membership_scale: 0.1, learning_rate: 0.005, eval_step: 2, stopping_step: 4}
  MBGCN:
    pretrain_merged: true
    pretrain_steps: 2000
    pretrain_batch_size: 16384
    pretrain_reg_weight: 1e-4
    learning_rate: 0.001
    stopping_step: 8
  CML: &shallow {embedding_size: 64, n_layers: 1, activation: leaky_relu, learning_rate: 0.01, reg_weight: 1e-4}
  KMCLR: *shallow
  HMG-CR: {embedding_size: 32, n_layers: 2, learning_rate: 0.01, contrast_share: 0.05, temperature: 1, eval_step: 2, stopping_step: 10}
  MBGMN: {eval_step: 3}
