# RecBole's own single-behavior set, cut by RecBole's default ratios.
holdout: target
eval_args: {split: {RS: [0.8, 0.1, 0.1]}, order: RO}
