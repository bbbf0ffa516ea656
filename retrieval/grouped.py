"""Reductions over groups of unequal size, given as one flat tensor and each row's group."""

import torch
from torch import Tensor
from torch_geometric.utils import scatter

NEVER = -50.0
"""The logit of what cannot happen. Finite, so that an empty group gives no NaN."""

_QUERIES_AT_ONCE = 8
_ROWS_AT_ONCE = 768


def grouped_max(values: Tensor, group: Tensor, groups: int) -> Tensor:
    """Without a gradient. An empty group gives `NEVER`."""
    index = group.view(-1, *[1] * (values.dim() - 1)).expand_as(values)
    start = values.new_full((groups, *values.shape[1:]), NEVER)
    return start.scatter_reduce(0, index, values.detach(), "amax")


def grouped_logsumexp(values: Tensor, group: Tensor, groups: int) -> Tensor:
    """log(sum(exp(values))) of each group: [0, 0, 5] in groups [0, 0, 1] gives [0.69, 5]."""
    peak = grouped_max(values, group, groups)
    total = scatter((values - peak.index_select(0, group)).exp(), group, dim_size=groups)
    return peak + (total + 1e-9).log()


def grouped_log_softmax(values: Tensor, group: Tensor, groups: int) -> Tensor:
    return values - grouped_logsumexp(values, group, groups).index_select(0, group)


def own_products(rows: Tensor, queries: Tensor, group: Tensor) -> Tensor:
    """Each row's product with its group's query: (rows, width), (groups, any, width) -> (rows, any).

    One matrix product with every query is far quicker than a copy of its own query for each row.
    Many queries are taken a few at a time, with the run of rows that belongs to them.
    """
    if queries.size(0) > _QUERIES_AT_ONCE and rows.size(0) > _ROWS_AT_ONCE and rows.is_cpu:
        runs = zip(rows.split(_ROWS_AT_ONCE), group.split(_ROWS_AT_ONCE), strict=True)
        return torch.cat(
            [own_products(run, queries[own.min() : own.max() + 1], own - own.min()) for run, own in runs]
        )
    products = (rows @ queries.flatten(0, 1).T).view(rows.size(0), queries.size(0), queries.size(1))
    return products.gather(1, group[:, None, None].expand(-1, 1, queries.size(1)))[:, 0]
