"""DCMGNN against its equations written out densely, with loops, as the paper has them."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import torch.nn.functional as F
from recbole.data.interaction import Interaction
from torch.testing import assert_close

from recbole_dcmgnn import Config, InputError, MultiBehaviorDataset
from recbole_dcmgnn.core.interactions import number_rows
from recbole_dcmgnn.core.query import Query
from recbole_dcmgnn.core.splits import Rule, Split
from recbole_dcmgnn.training.building import build_model

FUNNEL = ["view", "cart", "buy"]


def model_on(rows, behaviors=FUNNEL, **settings):
    log, _ = number_rows(pd.DataFrame(rows, columns=["user", "item", "behavior"]), behaviors)
    config = Config("DCMGNN", "own", None, {"embedding_size": 5, **settings})
    split = Split.whole(log, Rule())
    model = build_model(config, MultiBehaviorDataset(config, split).training(split.train))
    return model, log


def random_rows(behaviors=FUNNEL):
    rng = np.random.default_rng(0)
    every = itertools.product("abcdefg", "pqrstuvw", behaviors)
    return [row for row in every if rng.random() < 0.35]


def jolted(model):
    """Away from the starting values, at which many faults would not show."""
    model.double()
    with torch.no_grad():
        for weights in model.parameters():
            weights += 0.3 * torch.randn_like(weights)
    return model


class Dense:
    def __init__(self, model):
        self.model, self.graph, self.s = model, model.graph, model.settings
        graph = self.graph
        self.A = torch.zeros(len(graph.behaviors), graph.n_nodes, graph.n_nodes, dtype=torch.double)
        for u, i, r in zip(
            graph.events.user, graph.events.item, graph.events.behavior, strict=True
        ):
            self.A[r, u, graph.n_users + i] = self.A[r, graph.n_users + i, u] = 1
        self.patterns = {}  # section 4.1.1: XNOR with each logic variable, then AND
        for mask in range(1, 2 ** len(self.A)):
            bits = [mask >> r & 1 for r in range(len(self.A))]
            pattern = torch.stack([a == bit for a, bit in zip(self.A, bits, strict=True)]).all(0)
            if pattern.any():
                self.patterns[mask] = pattern.double()
        self.scaled = (lambda x: F.normalize(x, dim=-1)) if self.s.normalize else (lambda x: x)
        self.pooled = (lambda xs: sum(xs) / len(xs)) if self.s.normalize else sum
        self.forward()

    @staticmethod
    def symmetric(adjacency, like):
        scale = like.sum(1).pow(-0.5).nan_to_num(posinf=0)
        return scale[:, None] * adjacency * scale[None]

    def explicit(self, X, L):
        encoder, patterns = self.model.network.patterns, list(self.patterns.values())
        a, b = (w.softmax(0) * len(w) for w in (encoder.local_logits, encoder.global_logits))
        A_loc = sum(a_i * A_i for a_i, A_i in zip(a, patterns, strict=True))  # 1
        A_loc = self.symmetric(A_loc, sum(patterns))
        H_loc = sum(A_loc.matrix_power(n) @ X for n in range(1, L + 1)) / L  # 2, 3
        B = torch.stack([A_i.sum(1) for A_i in patterns], dim=1) @ torch.diag(b)  # 4, 5
        A_glo = F.normalize(B @ B.T, p=1, dim=1)  # 6
        return (H_loc + A_glo.matrix_power(L) @ X) / 2  # 7, 8

    def forward(self):
        network, graph, s = self.model.network, self.graph, self.s
        X, L, U = network.table, s.n_layers, graph.n_users
        self.e = [  # 9 to 11
            self.scaled(sum(self.symmetric(A, A).matrix_power(n) @ X for n in range(L + 1)))
            for A in self.A
        ]
        order = [graph.behaviors.index(name) for name in s.chain_order or graph.behaviors]
        masks = [m for m in self.patterns if m >> graph.target & 1 and m != 1 << graph.target]
        self.chains = {}
        for mask, W in zip([] if s.ablation == "R" else masks, network.chains.steps, strict=True):
            relations = [r for r in order if mask >> r & 1]
            steps = [self.e[relations[0]]]
            for j in range(len(relations) - 1):  # 13
                steps.append(torch.cat([steps[-1][:U] @ W[j, 0], steps[-1][U:] @ W[j, 1]]))
            self.chains[mask] = relations, self.pooled(steps)
        channels = [] if s.ablation == "E" else [self.scaled(self.explicit(X, L))]
        channels += [] if s.ablation == "M" else [self.pooled(self.e)]  # 12
        channels += [self.pooled([e for _, e in self.chains.values()])] if self.chains else []  # 14
        self.final = self.scaled(sum(channels) / len(channels))  # 15

    def rank(self, table, u, i, j):
        """Equations 20 and 23 for one example, or the softmax over all items."""
        scores = table[self.graph.n_users :] @ table[u]
        if self.s.loss == "bpr":
            return -F.logsigmoid(scores[i] - scores[j])
        logits = torch.cat([scores[i, None], scores[j]]) / self.s.temperature
        return -logits.log_softmax(0)[0]

    def weighted(self, layer, knowledge, losses):
        weights = 0.5 + F.leaky_relu(layer(torch.stack(knowledge).detach())).sigmoid()[:, 0]  # 19
        return weights / weights.mean() * torch.stack(losses)

    def losses(self, triples, chain_negatives):
        graph, s, e, final = self.graph, self.s, self.e, self.final
        encoder, U, terms = self.model.objective.encoder, graph.n_users, {}
        if s.ablation != "FNL":
            each = [self.rank(final, *triple) for triple in triples]
            terms["final"] = s.final_weight * torch.stack(each).mean()  # 23
            if s.auxiliary_weight:
                terms["auxiliary"] = s.auxiliary_weight * sum(
                    torch.stack(
                        [
                            self.rank(final, u, i, slice(None))
                            for u, i in self.A[r, :U, U:].nonzero()
                        ]
                    ).mean()
                    for r in graph.auxiliary
                )
        users, rcl = sorted({u for u, _, _ in triples}), dict.fromkeys(range(len(e)), 0.0)
        if s.ablation != "RCL":
            losses, knowledge = [], []
            for r in graph.auxiliary:
                phi = torch.cosine_similarity(
                    e[graph.target][users, None], e[r][None, users], dim=2
                )
                exp = (phi / s.contrast_temperature).exp()
                each = -(exp.diagonal() / exp.sum(1)).log()  # 16
                rcl[r], losses = each.mean(), [*losses, *each]
                knowledge += [rcl[r] * torch.cat([e[r][u], final[u]]) for u in users]  # 18
            total = sum(losses)
            if s.ablation != "RCE":
                total = self.weighted(encoder.for_relations, knowledge, losses).sum()  # 22
            terms["contrast"] = s.contrast_weight * total / len(users)
        if s.ablation != "RCE" and self.chains:
            losses, knowledge = [], []
            for mask, (relations, table) in self.chains.items():
                table = self.scaled(table)
                for u, i, j in triples:
                    if self.patterns[mask][u, U + i]:
                        losses.append(
                            self.rank(table, u, i, j if s.loss == "bpr" else chain_negatives)
                        )
                        total = sum(rcl[r] for r in relations) * s.knowledge_scale
                        repeated = total * torch.ones_like(final[u])
                        knowledge.append(torch.cat([repeated, table[u], final[u]]))  # 17
            each = self.weighted(encoder.for_chains, knowledge, losses)
            terms["chains"] = s.chain_weight * each.mean()  # 21
        if s.reg_weight:
            squares = sum(w.square().sum() for w in self.model.network.parameters())
            terms["penalty"] = s.reg_weight * squares
        return terms


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"preset": "paper", "embedding_size": 5, "reg_weight": 0.01},
        {"preset": "paper", "embedding_size": 5, "n_layers": 3, "knowledge_scale": 2},
        {"n_layers": 1, "chain_order": "buy,view,cart"},
        {"behaviors": ["view", "fav", "cart", "buy"]},
        *({"ablation": part} for part in ("E", "M", "R", "RCL", "RCE", "FNL")),
    ],
    ids=str,
)
def test_values_and_gradients_match_the_dense_equations(settings):
    behaviors = settings.pop("behaviors", FUNNEL)
    model = jolted(model_on(random_rows(behaviors), behaviors, **settings)[0])
    graph = model.graph
    users, items = (
        torch.from_numpy(ids[graph.has(graph.target)]).long() for ids in (graph.user, graph.item)
    )
    negatives = torch.randint(1, graph.n_items, users.shape)
    torch.manual_seed(0)
    ours = model.losses(Interaction({"user_id": users, "item_id": items, "neg_item_id": negatives}))
    torch.manual_seed(0)
    chain_negatives = torch.randint(1, graph.n_items, (model.settings.n_negatives,))
    against = negatives.tolist() if model.settings.loss == "bpr" else [slice(None)] * len(users)
    dense = Dense(model)
    expected = dense.losses(
        list(zip(users.tolist(), items.tolist(), against, strict=True)), chain_negatives
    )
    close = {"atol": 1e-5, "rtol": 1e-5}  # the graph's edge weights are single precision
    assert_close(model.network().final, dense.final, **close)
    assert_close(ours, expected, **close)
    parameters = list(model.parameters())
    gradients = (
        torch.autograd.grad(sum(terms.values()), parameters, materialize_grads=True)
        for terms in (ours, expected)
    )
    assert_close(*gradients, **close)


def test_mixed_precision_changes_a_step_by_little_and_scores_not_at_all():
    gradients, scores = [], []
    for mixed in (False, True):
        model, _ = model_on(random_rows(), mixed_precision=mixed)
        torch.manual_seed(0)
        graph = jolted(model).float().graph
        users, items = torch.from_numpy(np.stack(graph.matrix(graph.target).nonzero())).long()
        batch = Interaction({"user_id": users, "item_id": items})
        loss = sum(model.losses(batch).values())
        gradients.append(torch.autograd.grad(loss, list(model.network.parameters())))
        scores.append(model.scores(torch.arange(model.n_users)))
    for exact, rounded in zip(*gradients, strict=True):
        assert 0 < (rounded - exact).norm() < 0.05 * exact.norm()
    assert torch.equal(*scores)
    assert torch.backends.mkldnn.matmul.fp32_precision == "none"


def test_the_patterns_of_figure_one():
    """What section 3 says of the figure. It names no other edges."""
    rows = [("u1", "i1", b) for b in ("view", "buy")]
    rows += [("u2", item, b) for item in ("i1", "i3") for b in FUNNEL]
    model, log = model_on(rows)
    graph = model.graph
    found = {
        (log.users[u], log.items[i]): graph.pattern_name(mask)
        for u, i, mask in zip(graph.user, graph.item, graph.mask, strict=True)
    }
    assert found == {
        ("u1", "i1"): "view+buy",
        ("u2", "i1"): "view+cart+buy",
        ("u2", "i3"): "view+cart+buy",
    }
    assert list(model.pattern_weights()) == ["view+buy", "view+cart+buy"]
    assert model.network.chains.relations == [[0, 2], [0, 1, 2]]


def test_the_score_adds_the_popularity_term():
    model, _ = model_on(random_rows(), popularity_weight=0.3)
    users, items = model.sides(Dense(jolted(model)).final)
    expected = users[1:] @ items.T + 0.3 * torch.from_numpy(np.log1p(model.graph.popularity()))
    assert_close(model.scores(torch.arange(1, len(users))), expected, atol=1e-5, rtol=1e-5)


def asked(model, *users):
    """A query that makes the scorer fold the users' stored histories in."""
    query = Query.of(np.array(users), model.graph.events, model.n_items)
    return replace(query, is_fresh=np.ones(len(users), bool))


@pytest.mark.parametrize(
    "settings",
    [{}, {"preset": "paper"}, {"n_layers": 1}, {"n_layers": 3}, *({"ablation": a} for a in "EMR")],
    ids=str,
)
def test_folding_a_stored_history_in_equals_the_equations(settings):
    model, _ = model_on(random_rows(), **settings)
    expected = Dense(jolted(model)).final[1 : model.n_users].detach()
    folded = model.export().user_vectors(asked(model, *range(1, model.n_users)))
    np.testing.assert_allclose(folded[:, :-1], expected, atol=1e-4, rtol=1e-4)


def test_a_new_user_is_an_old_one_without_a_row_of_the_table():
    model, _ = model_on(random_rows())
    scorer, query = jolted(model).export(), asked(model, 3)
    newcomer = scorer.user_vectors(replace(query, users=np.array([model.n_users + 5])))
    assert not np.allclose(newcomer, scorer.user_vectors(query))
    scorer.table[3] = 0
    np.testing.assert_allclose(newcomer, scorer.user_vectors(query), atol=1e-6)


@pytest.mark.parametrize("settings", [{}, {"preset": "paper"}])
def test_contributions_add_up_to_the_score(settings):
    """With the user's own row at zero and no global channel, only the messages are left."""
    model, _ = model_on(random_rows(), popularity_weight=0, **settings)
    scorer, query = jolted(model).export(), asked(model, 3)
    scorer.table[3] = scorer.patterns.summaries[:] = 0
    history, shares = scorer.contributions(query, np.arange(model.n_items))
    assert history.tolist() == model.graph.item[model.graph.user == 3].tolist()
    np.testing.assert_allclose(shares.sum(axis=1), scorer.score(query)[0], atol=1e-4, rtol=1e-4)


def test_chain_order_must_name_every_behavior():
    with pytest.raises(InputError, match="chain_order"):
        model_on(random_rows(), chain_order="view,buy")
