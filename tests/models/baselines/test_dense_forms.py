"""Each cheap form against its definition with dense matrices, in value and in gradient."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

from recbole_dcmgnn.models.baselines import meta_predictor, rounding
from recbole_dcmgnn.models.baselines.kmclr import without_positive
from recbole_dcmgnn.nn.losses import info_nce


@pytest.fixture
def model_of(trainer_of):
    return lambda name, **settings: trainer_of(name, **settings).model.eval()


def block(model, behaviors=None):
    return torch.from_numpy(model.graph.matrix(behaviors).toarray())


def square(matrix):
    upper = F.pad(matrix, (len(matrix), 0, 0, matrix.shape[1]))
    return upper + upper.T


def normalized(links):
    scale = links.sum(dim=1).clamp(min=1).rsqrt()
    return scale[:, None] * links * scale


def by_row_sums(matrix):
    return matrix / matrix.sum(dim=1, keepdim=True).clamp(min=1e-8)


def masked_softmax(scores, links):
    return scores.masked_fill(links == 0, -1e30).softmax(dim=1) * links


def assert_same(ours, dense, *weights):
    probe = torch.randn_like(dense)
    grads = [torch.autograd.grad(x, weights, probe, retain_graph=True) for x in (ours, dense)]
    for first, second in zip([ours, *grads[0]], [dense, *grads[1]], strict=True):
        assert second.abs().max() > 0
        assert_close(first, second, rtol=0, atol=1e-4 * second.abs().max().item())


def test_hccf_hypergraph(model_of):
    model = model_of("HCCF")
    sides = zip(model.sides(model.table), model.hyperedges, strict=True)
    members = [(table @ map_)[1:] for table, map_ in sides]
    hyper = torch.block_diag(*(F.pad(h @ h.T, (1, 0, 1, 0)) for h in members))
    step = normalized(square(block(model, 2))) + hyper
    dense = model.table + step @ model.table + step @ step @ model.table
    real = [n for n in range(len(dense)) if n not in (0, model.n_users)]
    assert_same(model.embed()[real], dense[real], model.table, model.hyperedges)


def test_hccf_for_sparse_data(model_of):
    model = model_of("HCCF", membership_scale=3, n_layers=1)
    hyper = torch.block_diag(*(9 * side @ side.T for side in model.sides(model.table)))
    dense = model.table + (normalized(square(block(model, 2))) + hyper) @ model.table
    assert_same(model.embed(), dense, model.table)


def test_rgcn_scores_with_the_targets_relation(model_of):
    model = model_of("RGCN", n_layers=1)
    torch.nn.init.normal_(model.relations)
    users, items = model.sides(model.table)
    of_users, of_items = users @ model.own_maps[0], items @ model.own_maps[0]
    for b, (to_users, to_items) in enumerate(model.relation_maps[0]):
        of_users = of_users + by_row_sums(block(model, b)) @ items @ to_users
        of_items = of_items + by_row_sums(block(model, b).T) @ users @ to_items
    ours = model.sides(model.embed())
    dense = of_users @ model.relations[2].diag() @ of_items.T
    assert_same(ours[0] @ ours[1].T, dense, *model.parameters())


def test_row_squares_count_repeats(model_of):
    model, nodes = model_of("RGCN"), torch.tensor([[3, 1, 3], [7, 3, 20]])
    assert_same(model.row_squares(nodes), model.table[nodes].square().sum(), model.table)


def test_dccf_adaptive_mask(model_of):
    model = model_of("DCCF")
    guide = torch.randn_like(model.table, requires_grad=True)
    weights = (1 + F.normalize(guide) @ F.normalize(guide).T) / 2 * square(block(model, 2))
    dense = by_row_sums(weights) @ model.table
    assert_same(model.adapt(guide, model.table), dense, guide, model.table)


def test_autocf_attention(model_of):
    model = model_of("AutoCF", n_layers=1, n_heads=2)
    links = square(block(model, 2)) + torch.eye(model.graph.n_nodes)
    encoded = normalized(links) @ model.table
    queries, keys, values = ((encoded @ map_).chunk(2, dim=1) for map_ in model.attention)
    heads = [masked_softmax(queries[h] @ keys[h].T, links) @ values[h] for h in (0, 1)]
    dense = model.table + encoded + torch.cat(heads, dim=1)
    assert_same(model.embed(), dense, model.table, model.attention)


def test_autocf_masks_the_seed_and_its_neighbors(model_of):
    model = model_of("AutoCF")
    centrality = torch.zeros(len(model.real))
    centrality[3] = 1000
    encoder, decoder = model.mask(centrality)
    links = square(block(model, 2)) + (eye := torch.eye(model.graph.n_nodes))
    visible = 1 - links[model.real[3]]
    kept = visible[:, None] * links * visible
    assert_close(encoder @ eye, normalized(kept))
    decoded = torch.zeros_like(eye).index_put((decoder.rows, decoder.columns), torch.ones(()))
    assert torch.equal(decoded, decoded.T)
    assert (decoded >= torch.maximum(kept, eye)).all()


def test_lightgcl_view_is_the_graph_at_full_rank(model_of):
    model = model_of("LightGCL", rank=100)
    dense = normalized(square(block(model, 2))) @ model.table
    assert_same(model.low_rank(model.table), dense, model.table)


def test_lightgcl_contrast_counts_repeats(model_of):
    model, nodes = model_of("LightGCL"), torch.tensor([3, 1, 3, 3, 7])
    view, final = torch.randn_like(model.table, requires_grad=True), model.table
    logits = view[nodes] @ final.T / 0.2
    dense = logits[:, 1:9].logsumexp(dim=1) - logits[range(5), nodes].clamp(-5, 5)
    assert_same(model.contrast(view, final, nodes, final[1:9]), dense.mean(), view, final)


def test_mbgcn_score(model_of):
    model = model_of("MBGCN", item_weight=0.7)
    (users, items), links = model.sides(model.table), [block(model, b) for b in range(3)]
    counts = torch.stack([each.sum(dim=1) for each in links], dim=1)
    shares = by_row_sums(counts * model.behavior_weights)
    taste = sum(shares[:, [b]] * (by_row_sums(links[b]) @ items) for b in range(3))
    dense = users @ items.T + (taste @ model.shared_map) @ (links[2].T @ users @ model.shared_map).T
    for b, each in enumerate(links):
        table = torch.cat([items, by_row_sums(each.T @ each) @ items @ model.item_maps[b]], dim=1)
        dense = dense + 0.7 / 3 * by_row_sums(each) @ table @ model.score_maps[b] @ table.T
    of_users, of_items = model.sides(model.embed())
    assert_same(of_users @ of_items.T, dense, *model.parameters())


def test_bphgnn_depth_and_breadth(model_of):
    model = model_of("BPHGNN")
    of_depth, of_breadth = (torch.nn.init.uniform_(w, 0.5, 2) for w in model.patterns.parameters())
    masks = square(sum(block(model, b) * 2**b for b in range(3)))
    patterns = torch.stack([masks == mask for mask in masks.unique()[1:]], dim=2).float()
    local = patterns @ of_depth * normalized(square(block(model)))
    counts = patterns.sum(dim=1) * of_breadth
    alike = by_row_sums(counts @ counts.T)
    first = local @ model.table @ model.depth_maps[0]
    depth, breadth = model.views()
    assert_same(depth, (first + local @ first @ model.depth_maps[1]) / 2, model.table, of_depth)
    dense = alike @ (alike @ model.table @ model.breadth_maps[0]) @ model.breadth_maps[1]
    assert_same(breadth, dense, model.table, of_breadth, model.breadth_maps)


def test_mule_attention_sums_to_one_at_the_sender(model_of):
    model = model_of("MuLe", attention_layers=2)
    links = square(block(model, 0) * (1 - block(model, 2)))
    guide = torch.randn_like(model.table, requires_grad=True)
    dense = layer = model.table
    for depth in (1, 2):
        layer = F.normalize(masked_softmax(guide @ layer.T, links).T @ layer)
        dense = dense + layer / depth
    assert_same(model.denoise(model.unconverted[0], model.table, guide), dense, model.table, guide)


def test_mbgmn_attention_among_behaviors(model_of):
    model = model_of("MBGMN")
    layer, maps = torch.randn(model.graph.n_nodes, 8, requires_grad=True), model.attention[0]
    values = [F.leaky_relu(normalized(square(block(model, b))) @ layer, 0.1) for b in range(3)]
    keys, values = (
        torch.stack(tables, dim=1).unflatten(2, (2, 4)).transpose(1, 2)
        for tables in ([model.per_side(value, maps) for value in values], values)
    )
    dense = (F.scaled_dot_product_attention(keys, keys, values) + values).sum(dim=2).flatten(1)
    assert_same(model.attend(layer, maps), dense, layer, model.attention)


@pytest.mark.parametrize("width", [2, 6, 16])
def test_mbgmn_predictor_generates_a_layer_per_pair(monkeypatch, width):
    """The table's 70 items and 17 users each fill more than a block."""
    monkeypatch.setattr(meta_predictor, "_BLOCK_PAIRS", 4)
    torch.manual_seed(0)
    net, act = meta_predictor.MetaPredictor(width), meta_predictor.act
    for weights in net.parameters():
        torch.nn.init.normal_(weights, std=0.3)
    users, items = torch.randn(17, 1, 2, width), torch.randn(70, 2, width)
    pairs = torch.cat(torch.broadcast_tensors(users * items, users, items), dim=3)
    source, goal = act(net.summary(pairs)).unbind(2)
    known = act(net.transfer(torch.cat([source * goal, source, goal], dim=2)))
    hidden = (pairs[:, :, :1] @ net.hidden(known).unflatten(2, (-1, width))).squeeze(2)
    dense = (act(hidden + net.bias(known)) * net.output(known)).sum(dim=2)
    assert_same(net(users[0].expand_as(items), items, goal=1)[:, 0], dense[0], *net.parameters())
    for table in net.table(users[:, 0], items), net.by_products(users[:, 0], items):
        assert_close(table, dense.detach(), rtol=0, atol=1e-5 * dense.abs().max().item())


def test_kmclr_contrast_leaves_the_positive_out():
    torch.manual_seed(0)
    first, second = torch.randn(2, 6, 3, requires_grad=True)
    logits = F.normalize(first) @ F.normalize(second).T / 0.2
    dense = logits.masked_fill(torch.eye(6) > 0, -torch.inf).logsumexp(dim=1) - logits.diag()
    assert_same(without_positive(info_nce(first, second, 0.2)), dense, first, second)


def test_smbrec_fusion(model_of):
    model = model_of("S-MBRec", rank_fused=True)
    users, items = zip(*map(model.sides, model.views()), strict=True)
    counts = torch.stack([block(model, b).sum(dim=1) for b in range(3)], dim=1)
    shares = (counts * model.behavior_weights).softmax(dim=1)
    of_users = torch.einsum("ub,bud->ud", shares, torch.stack(users)) @ model.user_map
    dense = torch.cat([of_users, torch.cat(items, dim=1) @ model.item_map])
    assert_same(model.embed(), dense, *model.parameters())


def test_smbrec_ranks_without_its_fusion(model_of):
    model = model_of("S-MBRec", n_layers=1)
    views = [
        (model.table + normalized(square(block(model, b))) @ model.table) / 2 for b in range(3)
    ]
    dense = sum(users @ items.T for users, items in map(model.sides, views))
    users, items = model.sides(model.embed())
    assert_same(users @ items.T, dense, model.table)


def cross_entropy_of_diagonal(logits):
    return F.cross_entropy(logits, torch.arange(len(logits)))


def test_smbrec_counts_similar_users_as_positives(model_of):
    model = model_of("S-MBRec", behaviors="view,buy", similar_above=1)
    bought, users = block(model, 1), torch.arange(1, 13)
    shares = bought[1:, 1:].mean(dim=1)
    together = bought[1:] @ bought[1:].T / (model.n_items - 1)
    similar = (together / shares.outer(shares)).log() > 1
    assert len(users) < similar.sum() < (together > 0).sum()
    views = [torch.randn_like(model.table, requires_grad=True) for _ in range(2)]
    powers = (F.normalize(views[1][users]) @ F.normalize(views[0][users]).T / 0.4).exp()
    dense = sum(-((powers * similar).sum(d) / powers.sum(d)).log().mean() for d in (0, 1)) / 2
    assert_same(model.contrast(views, users, model.n_items - 1, [0.4]), dense, *views)


def test_hgib_scores_and_losses(trainer_of):
    settings = {"prune_below": 0.45, "kernel_width": 0.7, "preservation_weight": 0.5}
    trainer = trainer_of("HGIB", train_batch_size=20, **settings)
    model, batch = trainer.model.eval(), next(iter(trainer.loader))
    torch.nn.init.normal_(model.query_biases)

    def encode(pairs, table, n_layers=1):
        soft = (table @ table.T).sigmoid()
        weights = ((soft * (soft > 0.45) - soft).detach() + soft) * square(pairs)
        connected = weights.sum(dim=1) > 0
        scale = connected * (weights.sum(dim=1) + ~connected).rsqrt()
        layers = [table]
        for _ in range(n_layers):
            layers.append(F.normalize(scale[:, None] * weights * scale @ layers[-1]))
        return sum(layers)

    def attend(stage, query, tables):
        query = query @ model.query_maps[stage] + model.query_biases[stage]
        keys = torch.stack(tables, dim=1)
        return F.scaled_dot_product_attention(query[:, None], keys, keys)[:, 0]

    def hsic(x, y):
        centering = torch.eye(20) - 1 / 20
        first, second = ((F.normalize(v) @ F.normalize(v).T - 1).div(0.7).exp() for v in (x, y))
        return (first @ centering @ second @ centering).trace() / 19**2

    logits = (model.table @ model.table.T)[square(block(model)) > 0]
    assert 0 < (logits.sigmoid() <= 0.45).float().mean() < 0.5
    unified, bought = encode(block(model), model.table), block(model, 2)
    specific = [encode(block(model, b), unified) for b in range(3)]
    last = [
        (encode(block(model, b) * flags, specific[b], n_layers), specific[b])
        for b in (0, 1)
        for flags, n_layers in [(bought, 1), (1 - bought, 3)]
    ]
    final = attend(1, attend(0, specific[2], specific), [table for table, _ in last])
    assert_same(model.embed(), final, *model.parameters())
    users, items = batch["user_id"], batch["item_id"]
    sides, (of_users, of_items) = (users, items + model.n_users), model.sides(final)
    encoders = [(unified, model.table), *((table, unified) for table in specific), *last]
    dense = {
        "ranking": F.cross_entropy(of_users[users] @ of_items[1:].T, items - 1),
        "preservation": 0.5
        * sum(
            cross_entropy_of_diagonal(final[v] @ table[v].T)
            for table in (unified, *specific)
            for v in sides
        ),
        "compression": 50 * sum(hsic(x[v], y[v]) for x, y in encoders for v in sides),
        "penalty": 0.1 * final.square().sum() / (2 * model.n_items),
    }
    ours = model.losses(batch)
    assert ours.keys() == dense.keys()
    for name, term in dense.items():
        assert_same(ours[name], term, model.table)


def test_hgib_adds_gumbel_noise_while_it_trains(model_of):
    """A standard Gumbel variable is below `x` with probability `exp(-exp(-x))`."""
    torch.manual_seed(0)
    weights = model_of("HGIB", prune_below=0.5).train().edge_weights(torch.full((20_000,), 0.3))
    pruned = torch.tensor(0.3).exp().neg().exp()
    assert (weights == 0).float().mean().item() == pytest.approx(pruned.item(), abs=0.01)


def test_member_scores_and_losses(trainer_of, monkeypatch):
    trainer = trainer_of("MEMBER", train_batch_size=30, edge_dropout=0, unvisited_contrast_weight=2)
    model, batch = trainer.model.eval(), next(iter(trainer.loader))
    drawn, nodes = [], model.nodes
    monkeypatch.setattr(model, "nodes", lambda *rows: drawn.append(nodes(*rows)) or drawn[-1])

    def propagate(pairs, table, n_layers=2):
        layer = table
        for depth in range(1, n_layers + 1):
            layer = F.normalize(normalized(square(pairs)) @ layer)
            table = table + layer + layer / depth
        return table

    def score(table):
        users, items = model.sides(table)
        return users @ items.T

    def contrast(first, second, temperature):
        sides = zip(model.sides(F.normalize(first)), model.sides(F.normalize(second)), strict=True)
        return sum(cross_entropy_of_diagonal(x[1:] @ y[1:].T / temperature) for x, y in sides) / 2

    starts, union, visited = model.table.chunk(4, dim=1), block(model), block(model, [0, 1])
    global_ = propagate(union, starts[0], 4), propagate(union, starts[1])
    local = [[propagate(block(model, b), start) for b in range(3)] for start in starts[2:]]
    table = visited * (0.5 * score(global_[0]) + 0.5 * score(sum(local[0]) / 3))
    table = table + (1 - visited) * (0.6 * score(global_[1]) + 0.4 * score(sum(local[1]) / 3))
    assert_close(model.scores(torch.arange(model.n_users)), table.detach())
    ours, converted, generated = model.losses(batch), visited * block(model, 2), []
    for (earlier, later), (users, *items) in zip([(0, 1), (0, 2), (1, 2)], drawn, strict=True):
        items = torch.stack(items) - model.n_users
        labels = block(model, earlier)[users, items]
        assert labels.mean(dim=1).tolist() == [1, 0, 0, 0]
        logits = score(local[1][later])[users, items]
        generated.append(F.binary_cross_entropy_with_logits(logits, labels))
    positive, negative = (table[batch["user_id"], batch[f]] for f in ("item_id", "neg_item_id"))
    dense = {
        "ranking": -F.logsigmoid(positive - negative).mean(),
        "visited_contrast": 0.1 * contrast(sum(local[0]) / 3, propagate(converted, starts[2]), 0.8),
        "unvisited_contrast": 2
        * contrast(global_[1], propagate(union - converted, starts[1]), 0.7),
        "generative": 0.1 * sum(generated) / 3,
    }
    assert ours.keys() == dense.keys()
    for name, term in dense.items():
        assert_same(ours[name], term, model.table)


@pytest.mark.parametrize("name", ["S-MBRec", "MBGMN", "HGIB", "MEMBER", "MBGCN", "MuLe", "HMG-CR"])
def test_bfloat16_changes_a_step_little_and_scores_not_at_all(trainer_of, monkeypatch, name):
    monkeypatch.setattr(rounding, "_DENSE_ROW", 0)
    monkeypatch.setattr(rounding, "_CACHED_FLOATS", 0)
    scores, grads = [], []
    for mixed in (True, False):
        trainer = trainer_of(name, mixed_precision=mixed, train_batch_size=36)
        torch.manual_seed(0)
        np.random.seed(0)
        sum(trainer.model.losses(next(iter(trainer.loader))).values()).backward()
        grads.append(trainer.model.table.grad)
        scores.append(trainer.model.eval().scores(torch.arange(5)))
    assert torch.equal(*scores)
    assert 0 < torch.dist(*grads) < 0.1 * grads[1].norm()
