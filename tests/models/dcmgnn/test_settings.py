from recbole_dcmgnn import DCMGNN


def test_sampled_negatives_serve_bpr_alone():
    negatives = {"train_neg_sample_args": {"sample_num": 5}}
    assert DCMGNN.Settings(loss="bpr", **negatives).train_neg_sample_args.sample_num == 5
    assert DCMGNN.Settings(**negatives).train_neg_sample_args is None
