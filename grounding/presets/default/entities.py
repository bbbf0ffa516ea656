"""Entity enhancement: what a box is likely to be, and how well what is known of that suits the phrase."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from ....retrieval.fine_stage import FineStage
from ....retrieval.grouped import grouped_log_softmax, grouped_logsumexp, grouped_max, own_products
from ..modules import mlp
from .language import Queries
from .layout import GUESS_FEATURES
from .recall import THING_FEATURES

THING_SIGNALS = 4


class Entities(NamedTuple):
    things: Tensor  # (things,): logits
    signals: Tensor  # (things, THING_SIGNALS): that logit, and its sources; they pass no gradient
    attention: Tensor  # (facts,)
    guesses: Tensor  # (guesses,): log probability within the box, given the phrase
    boxes: Tensor  # (boxes,): each one's logit, less the best of its case
    named: Tensor  # (boxes, CLUES): how like each clue the box's name is


class EntityModule(nn.Module):
    """box = log sum over its guesses of exp(belief in the guess + fit of the thing's facts and name)"""

    def __init__(self, fine: FineStage, hidden: int) -> None:
        super().__init__()
        self.fine = fine
        self.reliance = nn.Sequential(nn.Dropout(0.2), nn.Linear(hidden, 2))
        self.bonus = mlp(3 + THING_FEATURES - 1, 16, 1)
        self.belief = mlp(GUESS_FEATURES, 24, 1)

    def forward(self, batch: dict[str, Tensor], queries: Queries) -> Entities:
        thing_case, box, thing = batch["thing_case"], batch["guess_box"], batch["guess_thing"]
        case, cases, boxes = batch["box_case"], batch["summary"].size(0), batch["box_case"].size(0)
        recalled = self.fine(
            queries.for_facts,
            thing_case,
            batch["facts"],
            batch["fact_thing"],
            batch["concepts"],
            batch["concept_case"],
            torch.stack([batch["edge_fact"], batch["edge_concept"]]),
            batch["fact_features"],
            batch["fact_doubt"],
        )
        name_fits = own_products(batch["thing_names"], queries.for_names, thing_case)
        by_facts, by_name = recalled.relevance, name_fits[:, 0]
        on_facts, on_name = (2 * self.reliance(queries.whole).sigmoid().index_select(0, thing_case)).unbind(1)
        # The first feature marks the rivals, which must be judged like the things that were seen.
        features = batch["thing_features"][:, 1:]
        sources = torch.stack([by_facts / 5, 3 * by_name, on_name], dim=1)
        things = (
            on_facts * by_facts + 8 * on_name * by_name + self.bonus(torch.cat([sources, features], 1))[:, 0]
        )

        seen = batch["guess_features"]
        belief = 2 * self.belief(seen)[:, 0] + seen[:, 0] + seen[:, 1]
        joint = belief + things.index_select(0, thing)
        logits = grouped_logsumexp(joint, box, boxes)
        likely = grouped_log_softmax(belief, box, boxes).exp()[:, None]
        return Entities(
            things=things,
            signals=torch.cat([things[:, None] / 5, sources[:, :2], features[:, -1:]], dim=1).detach(),
            attention=recalled.attention,
            guesses=joint - logits.index_select(0, box),
            boxes=logits - grouped_max(logits, case, cases).index_select(0, case),
            named=scatter(likely * name_fits[:, 1:].index_select(0, thing), box, dim_size=boxes),
        )
