from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from recbole_dcmgnn import Config, InputError, MultiBehaviorDataset
from recbole_dcmgnn.core.interactions import number_rows
from recbole_dcmgnn.core.query import Query
from recbole_dcmgnn.core.splits import Rule, Split
from recbole_dcmgnn.io.synthetic import shop_log
from recbole_dcmgnn.training.building import build_model


def built(name, frame, behaviors, **settings):
    log, _ = number_rows(frame, behaviors)
    config, split = Config(name, "own", None, settings), Split.whole(log, Rule())
    return build_model(config, MultiBehaviorDataset(config, split).training(split.train)), log


def test_history_by_hand():
    views, buys = ["ua", "ub", "va", "vb", "wb"], ["va", "vc", "wc", "wd"]
    rows = [(*pair, "view") for pair in views] + [(*pair, "buy") for pair in buys]
    frame = pd.DataFrame(rows, columns=["user", "item", "behavior"])
    model, log = built("History", frame, ["view", "buy"], smoothing=2)
    scores = model.scores(torch.tensor([list(log.users).index("u")]))[0].tolist()
    # 4 of 8 pairs were bought, so smoothing adds 1 buyer to 2 visitors.
    expected = {"[PAD]": -1, "a": 1 + 2 / 4, "b": 1 + 1 / 5, "c": 2 / 3 - 1, "d": 1 / 3 - 1}
    assert dict(zip(log.items, scores, strict=True)) == pytest.approx(expected)


@pytest.mark.parametrize(("alpha", "beta"), [(0, 0.9), (0.3, 0.2), (0.5, 0.5)])
def test_cascading_rank_solves_its_linear_systems(alpha, beta):
    model, _ = built(
        "CascadingRank", shop_log(70, 20), ["view", "cart", "buy"], alpha=alpha, beta=beta
    )
    graph, result = model.graph, None
    n_users, eye = graph.n_users, np.eye(graph.n_nodes)
    for b in range(3):
        R, P = graph.matrix(b).toarray(), np.zeros_like(eye)
        P[:n_users, n_users:], P[n_users:, :n_users] = R, R.T
        A = P / np.sqrt(np.maximum(np.outer(P.sum(1), P.sum(1)), 1))
        query = np.vstack([np.eye(n_users), (R / np.maximum(R.sum(1, keepdims=True), 1)).T])
        previous = query if result is None else result
        result = np.linalg.solve(eye - (1 - alpha - beta) * A, alpha * query + beta * previous)
    np.testing.assert_allclose(model.scores(torch.arange(n_users)), result[n_users:].T, atol=2e-5)


def test_cascading_rank_takes_a_new_users_history():
    model, log = built(
        "CascadingRank", shop_log(70, 20), ["view", "cart", "buy"], alpha=0.3, beta=0.2
    )
    own = log.events[log.events.user == 5]
    fresh = replace(own, user=own.user * 0 + model.n_users)
    newcomer = Query.of(np.array([model.n_users]), log.events, model.n_items, [fresh])
    as_nobody = replace(newcomer, users=np.array([0]))
    assert torch.equal(model.history_scores(newcomer), model.history_scores(as_nobody))
    assert model.history_scores(newcomer).argmax().item() in own.item


def test_cascading_rank_refuses_weights_beyond_one():
    with pytest.raises(InputError, match=r"alpha \+ beta"):
        Config("CascadingRank", "demo", None, {"alpha": 0.5})
