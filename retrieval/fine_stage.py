"""The fine stage: a GNN over retrieved facts and the concepts that they link, then multi-hop memory.

Everything is flat and ragged. A *group* is whatever owns a set of facts: an object, an answer, a query.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import SAGEConv
from torch_geometric.utils import scatter

from .grouped import grouped_log_softmax, own_products


class Recollection(NamedTuple):
    memory: Tensor  # (groups, hidden): what each group's facts say about the query
    attention: Tensor  # (facts,): sums to one within each group
    relevance: Tensor  # (groups,): a logit for how well the group's facts answer the query


class FactAttention(nn.Module):
    """Attention over each group's facts, by query and memory (Wang et al. 2020, after Xiong et al. 2016).

    z = [s * q; s * m; |s - q|; |s - m|],   a = softmax(prior + w . tanh(W z))
    """

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(nn.Linear(4 * width, hidden), nn.Tanh(), nn.Linear(hidden, 1))

    def attend(
        self, facts: Tensor, group: Tensor, query: Tensor, memory: Tensor, prior: Tensor | float = 0
    ) -> Tensor:
        """One pass's attention. `query` and `memory` have a row per group, the rest one per fact."""
        q, m = query.index_select(0, group), memory.index_select(0, group)
        z = torch.cat([facts * q, facts * m, (facts - q).abs(), (facts - m).abs()], dim=-1)
        return grouped_log_softmax(prior + self.gate(z)[:, 0], group, query.size(0)).exp()


class EpisodicMemory(FactAttention):
    """Several passes of that attention, each of which updates the memory.

    e = sum a s,   m <- m + sigmoid(U [e; m]) * (tanh(V [e; m]) - m)
    """

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__(width, hidden)
        self.width = width
        self.update = nn.Linear(2 * width, 2 * width)

    def forward(
        self, facts: Tensor, group: Tensor, query: Tensor, prior: Tensor, hops: int
    ) -> tuple[Tensor, Tensor]:
        memory, attention = query, prior
        for _ in range(hops):
            attention = self.attend(facts, group, query, memory, prior)
            episode = scatter(attention[:, None] * facts, group, dim_size=query.size(0))
            proposal = self.update(torch.cat([episode, memory], dim=-1))
            gate, content = proposal[:, : self.width], proposal[:, self.width :]
            memory = memory + gate.sigmoid() * (content.tanh() - memory)
        return memory, attention


class FineStage(nn.Module):
    """Reads each group's facts in the light of a query.

    Nodes enter only through how they compare with the query, so no weight belongs to a concept or a fact,
    and a trained stage works on knowledge that it never saw. Untrained, it ranks facts by cosine.

    Args:
        width: of the sentence encodings, which have unit length.
        extras: how many numbers of your own come with each fact, such as its coarse score.
    """

    def __init__(
        self, width: int = 384, hidden: int = 24, extras: int = 0, hops: int = 2, gnn: bool = True
    ) -> None:
        super().__init__()
        self.hops, self.gnn = hops, gnn
        self.fact_input = nn.Sequential(nn.Linear(1 + extras, hidden), nn.ReLU(), nn.Linear(hidden, hidden))
        self.concept_input = nn.Sequential(nn.Linear(1, hidden), nn.ReLU())
        self.query_input = nn.Linear(width, hidden)
        self.to_concepts = SAGEConv(hidden, hidden)
        self.to_facts = SAGEConv(hidden, hidden)
        self.episodes = EpisodicMemory(hidden, hidden)
        self.fact_bonus = nn.Linear(hidden, 1)
        self.group_bonus = nn.Linear(hidden, 1)
        self.sharpness = nn.Parameter(torch.tensor([2.0, 1.5]))

    def forward(
        self,
        queries: Tensor,
        group_query: Tensor,
        facts: Tensor,
        fact_group: Tensor,
        concepts: Tensor,
        concept_query: Tensor,
        edges: Tensor,
        extras: Tensor | None = None,
        doubt: Tensor | None = None,
    ) -> Recollection:
        """
        Args:
            queries: (queries, width). group_query: (groups,), the query that each group answers.
            facts: (facts, width). fact_group: (facts,), the group that owns each.
            concepts: (concepts, width), the encoded names that facts are about or mention.
            concept_query: (concepts,); each query has its own copy of the graph.
            edges: (2, edges), rows of `facts` and rows of `concepts`.
            extras: (facts, extras).
            doubt: (facts,), taken off each fact's cosine, so that noisy sources count for less.
        """
        cosines = own_products(facts, queries[:, None], group_query.index_select(0, fact_group))
        if doubt is not None:
            cosines = cosines - doubt[:, None]
        states = self.fact_input(cosines if extras is None else torch.cat([cosines, extras], dim=-1))
        if self.gnn:
            nodes = self.concept_input(own_products(concepts, queries[:, None], concept_query))
            nodes = functional.relu(self.to_concepts((states, nodes), torch.stack([edges[0], edges[1]])))
            states = states + self.to_facts((nodes, states), torch.stack([edges[1], edges[0]]))
        fit = cosines[:, 0] + 0.2 * self.fact_bonus(states)[:, 0]
        asked = self.query_input(queries).index_select(0, group_query)
        memory, attention = self.episodes(states, fact_group, asked, 10 * self.sharpness[0] * fit, self.hops)
        pooled = scatter(attention * fit, fact_group, dim_size=group_query.size(0))
        return Recollection(
            memory, attention, 10 * self.sharpness[1] * pooled + self.group_bonus(memory)[:, 0]
        )
