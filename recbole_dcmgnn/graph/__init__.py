"""The multiplex graph, sparse propagation and losses: arrays and tensors only, no RecBole."""
