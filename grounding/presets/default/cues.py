"""The subject, location and context modules of the default model. Each gives one logit per box."""

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from ....retrieval.grouped import NEVER, grouped_logsumexp, grouped_max
from ..modules import Pooling, context_weights, mlp
from .appearance import LOOK_FEATURES
from .layout import BOX_FEATURES, CONFIDENCE
from .phrase import CLUES, SIDES

PAIR_FEATURES = 16
_ORDERINGS = 7
_RANKS = 4
_RELATION_WIDTH = 10


def pair_geometry(boxes: Tensor, box: Tensor, other: Tensor) -> Tensor:
    """(pairs, PAIR_FEATURES): the other box as seen from the box. The first three say how they overlap."""
    a, b = boxes.index_select(0, box), boxes.index_select(0, other)
    size_a, size_b = a[:, 2:] - a[:, :2] + 1e-3, b[:, 2:] - b[:, :2] + 1e-3
    shared = torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2])
    overlap = shared.relu()
    both, area_a, area_b = (sides[:, :1] * sides[:, 1:] for sides in (overlap, size_a, size_b))
    shift = (b[:, :2] + b[:, 2:] - a[:, :2] - a[:, 2:]) / 2
    return torch.cat(
        [
            2 * both / (area_a + area_b - both),
            2 * both / area_a,
            2 * both / area_b,
            4 * shift,
            (shift / size_a).tanh(),
            (shift / size_b).tanh(),
            (size_b / size_a).log() / 2,
            4 * (-shared).relu().sqrt(),
            4 * shift.square().sum(1, keepdim=True).sqrt(),
            (10 * (b[:, 1::2] - a[:, 1::2])).tanh(),
        ],
        dim=1,
    )


class SubjectModule(nn.Module):
    """How well a box's own looks suit the clues. The wording of a clue decides which signals count."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.signals = mlp(LOOK_FEATURES, 24, 8)
        self.gates = nn.Sequential(
            nn.Dropout(0.3), nn.Linear(width, 4), nn.Tanh(), nn.Linear(4, LOOK_FEATURES + 8)
        )
        self.by_slot = nn.Parameter(torch.zeros(2, LOOK_FEATURES + 8))

    def forward(self, looks: Tensor, clues: Tensor, signs: Tensor, case: Tensor) -> Tensor:
        whole_then_parts = torch.cat([self.by_slot[:1], self.by_slot[1:].expand(CLUES - 1, -1)])
        gates = (0.5 * self.gates(clues) + 2 * whole_then_parts) * signs[:, :, None]
        return (torch.cat([looks, self.signals(looks)], dim=2) * gates.index_select(0, case)).sum((1, 2))


class LocationModule(nn.Module):
    """EARN's 30 location features, and a box's rank by side and size among the possible subjects."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.peer = mlp(7, 16, 1)
        self.features = mlp(BOX_FEATURES + _ORDERINGS * (2 * _RANKS + 5), 2 * hidden, hidden)
        self.query = mlp(width, 2 * hidden, hidden + 1)

    def forward(self, batch: dict[str, Tensor], geometry: Tensor, entity: Tensor, query: Tensor) -> Tensor:
        """`entity` is each box's logit less the best of its case."""
        box, other, case, features = (
            batch["pair_box"],
            batch["pair_other"],
            batch["box_case"],
            batch["box_features"],
        )
        alike = (batch["box_kind"].index_select(0, box) == batch["box_kind"].index_select(0, other)).float()
        theirs = entity.index_select(0, other).clamp(min=-12)
        lead = (theirs - entity.index_select(0, box)).clamp(-6, 6)
        evidence = torch.stack(
            [theirs / 3, lead / 3, alike, features[:, CONFIDENCE].index_select(0, other)], dim=1
        )
        peer = (self.peer(torch.cat([geometry[:, :3], evidence], dim=1)) + (2 + theirs)[:, None]).sigmoid()

        x1, y1, x2, y2 = batch["boxes"].unbind(1)
        x, y = (x1 + x2) / 2, (y1 + y2) / 2
        side = ((x2 - x1) * (y2 - y1)).sqrt()
        measures = torch.stack([x, y, y2, (x - 0.5).abs(), side, y2 - y1, x2 - x1], dim=1)
        gaps = measures.index_select(0, other) - measures.index_select(0, box)
        after = (150 * gaps).sigmoid()
        totals = scatter(
            peer * torch.cat([1 - after, after, (5 * gaps).tanh()], dim=1), box, dim_size=case.size(0)
        )
        counts, margins = totals[:, : 2 * _ORDERINGS], totals[:, 2 * _ORDERINGS :]
        peers = counts[:, :1] + counts[:, _ORDERINGS : _ORDERINGS + 1] + 0.5
        ranks = (1 - (counts[:, :, None] - torch.arange(_RANKS, device=box.device)).abs()).relu().flatten(1)
        described = self.features(
            torch.cat([features, ranks, counts / peers, measures, measures.square(), margins / peers], 1)
        )

        # "Third from the left" is checked by counting, so it holds for ranks that training never showed.
        summary = batch["summary"].index_select(0, case)
        origin, rank = summary[:, len(SIDES) : 2 * len(SIDES) - 1], summary[:, 2 * len(SIDES)]
        before = counts[:, [0, _ORDERINGS, 1, _ORDERINGS + 1, _ORDERINGS + 2, 2]]
        miss = ((before - (rank - 1)[:, None]).abs().clamp(max=2) * origin).sum(1) * (rank > 0)
        asked = self.query(query).index_select(0, case)
        return (described * asked[:, 1:]).sum(1) / 4 - miss * (2 + asked[:, 0])


class ContextModule(nn.Module):
    """For each clue, whether something that suits it stands in the stated relation to a box."""

    def __init__(self, width: int, hidden: int, pooling: Pooling) -> None:
        super().__init__()
        self.pooling: Pooling = pooling
        self.suits = mlp(LOOK_FEATURES + 5, 24, 1)
        self.places = nn.Linear(5, 4)
        self.pairs = nn.Sequential(mlp(PAIR_FEATURES, hidden, _RELATION_WIDTH), nn.ReLU())
        self.reading = mlp(width, 2 * hidden, _RELATION_WIDTH + 7)

    def forward(self, batch: dict[str, Tensor], geometry: Tensor, named: Tensor, clues: Tensor) -> Tensor:
        """`named` (boxes, CLUES) compares each clue with the box's name."""
        box, other, case, features = (
            batch["pair_box"],
            batch["pair_other"],
            batch["box_case"],
            batch["box_features"],
        )
        boxes = case.size(0)
        reading = self.reading(clues[:, 1:]).index_select(0, case)
        weight, nesting, matters, place, relation = reading.split([1, 1, 1, 4, _RELATION_WIDTH], dim=2)
        signs = batch["clue_signs"][:, 1:].index_select(0, case)
        evidence = [
            batch["looks"][:, 1:],
            4 * named[:, 1:, None],
            features[:, None, CONFIDENCE:].expand(-1, CLUES - 1, -1),
        ]
        suits = 2 * self.suits(torch.cat(evidence, dim=2))[:, :, 0] + 6 * named[:, 1:]
        suits = suits + (place * self.places(features[:, None, :5])).sum(2)
        related = (self.pairs(geometry)[:, None] * relation.index_select(0, box)).sum(2)
        near = self._near(geometry, box, boxes)

        def pooled(suits: Tensor) -> Tensor:
            theirs = suits.index_select(0, other)
            weights = context_weights(theirs, box, boxes, self.pooling, near)
            # A box is paired with only some others, and the related object may not be among them.
            overall = grouped_logsumexp(suits, case, clues.size(0)).index_select(0, case)
            reached = grouped_logsumexp(theirs, box, boxes) - overall
            return 5 * ((reached + grouped_logsumexp(weights + related, box, boxes)) / 5).tanh() * signs

        # In "the cup on the table by the window", the last clue says which table is meant.
        following = torch.cat([(pooled(suits) * nesting[:, :, 0].sigmoid())[:, 1:], 0 * suits[:, :1]], dim=1)
        context = pooled(suits + following)
        present = (
            grouped_max(suits, case, clues.size(0)).index_select(0, case) / 2 + matters[:, :, 0]
        ).sigmoid()
        return (2 * context * weight[:, :, 0].sigmoid() * present).sum(1)

    def _near(self, geometry: Tensor, box: Tensor, boxes: int) -> Tensor:
        distance = geometry[:, -3]
        near = distance < 0
        for _ in range(5 if self.pooling == "nearest" else 0):
            closeness = torch.where(near, NEVER, -distance)
            near = near | (closeness >= grouped_max(closeness, box, boxes).index_select(0, box))
        return near
