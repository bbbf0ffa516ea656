import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy, normalize

from kbground.retrieval import FineStage
from kbground.retrieval.grouped import NEVER, grouped_logsumexp, own_products


@given(st.lists(st.tuples(st.floats(-30, 30), st.integers(0, 3)), min_size=1))
def test_grouped_logsumexp_equals_a_loop(rows):
    values, group = (torch.tensor(column) for column in zip(*rows, strict=True))
    totals = grouped_logsumexp(values, group, 4)
    for number, total in enumerate(totals):
        own = values[group == number]
        assert torch.isclose(total, own.logsumexp(0), atol=1e-4) if len(own) else total <= NEVER


def test_many_queries_are_taken_in_runs_whatever_the_order_of_the_rows():
    torch.manual_seed(0)
    rows, queries, group = torch.randn(2000, 6), torch.randn(40, 2, 6), torch.randint(40, (2000,))
    for owners in (group, group.sort().values):
        torch.testing.assert_close(
            own_products(rows, queries, owners), (rows[:, None] * queries[owners]).sum(2)
        )


def test_own_products_equal_a_loop():
    rows, queries, group = torch.randn(5, 8), torch.randn(3, 2, 8), torch.tensor([2, 0, 0, 1, 2])
    plain = torch.stack([queries[own] @ row for row, own in zip(rows, group, strict=True)])
    torch.testing.assert_close(own_products(rows, queries, group), plain)


def puzzles(count):
    """Two options with the same fact; only the right one mentions what the query is about."""
    queries, answers = normalize(torch.randn(count, 16)), torch.randint(2, (count,))
    concepts, rows = normalize(torch.randn(2 * count, 16)), torch.arange(2 * count)
    concepts[2 * torch.arange(count) + answers] = queries
    facts = normalize(torch.randn(count, 16)).repeat_interleave(2, dim=0)
    return (queries, rows // 2, facts, rows, concepts, rows // 2, torch.stack([rows, rows])), answers


def test_another_model_can_train_it_to_use_the_graph():
    torch.manual_seed(0)
    stage = FineStage(width=16)
    optimizer = torch.optim.Adam(stage.parameters(), 0.01)
    for _ in range(60):
        inputs, answers = puzzles(32)
        optimizer.zero_grad()
        cross_entropy(stage(*inputs).relevance.view(-1, 2), answers).backward()
        optimizer.step()
    inputs, answers = puzzles(200)
    assert (stage(*inputs).relevance.view(-1, 2).argmax(1) == answers).float().mean() > 0.95


def test_attention_goes_to_the_nearest_fact_of_each_group_and_an_empty_group_is_finite():
    torch.manual_seed(0)
    facts, none = torch.eye(4), torch.zeros(0, dtype=torch.long)
    query = normalize(torch.tensor([[0.0, 1, 1, 0]]))
    groups = torch.zeros(3, dtype=torch.long)
    recalled = FineStage(width=4)(
        query, groups, facts, torch.tensor([0, 0, 1, 1]), facts[:0], none, none.view(2, 0)
    )
    np.testing.assert_allclose(recalled.attention.detach(), [0, 1, 1, 0], atol=0.01)
    assert recalled.memory.isfinite().all() and recalled.relevance[2] < recalled.relevance[:2].min()
