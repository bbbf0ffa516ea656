"""The default model's network: entity enhancement from the fine stage, then EARN's three cues."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from ....retrieval.fine_stage import FineStage
from ....retrieval.grouped import NEVER, grouped_log_softmax
from ...ablation import Ablation
from ..modules import mlp
from .cues import ContextModule, LocationModule, SubjectModule, pair_geometry
from .entities import Entities, EntityModule
from .heads import AbsenceHead, FitHead
from .language import LanguageModule
from .layout import HAS_PIXELS, IS_CANDIDATE
from .migration import upgrade_weights
from .recall import FACT_FEATURES
from .settings import DefaultSettings

# With a hard filter, boxes this far behind the likeliest subject are out.
_HARD_MARGIN = 2.0


class Outputs(NamedTuple):
    boxes: Tensor  # (boxes,): log probability within the case
    absent: Tensor  # (cases,): logit that no box is meant
    fits: Tensor  # (boxes,): logit that the box fits
    any_will_do: Tensor  # (cases,): logit that every box of the right kind is right
    cues: Tensor  # (cases, 3)
    entities: Entities


class Network(nn.Module):
    def __init__(self, settings: DefaultSettings, ablation: Ablation) -> None:
        super().__init__()
        width, hidden = settings.encoding_width, settings.hidden
        self.filter = ablation.filter or "soft"
        self.language = LanguageModule(width, hidden, settings.adapter_rank)
        fine = FineStage(width, settings.memory, FACT_FEATURES, ablation.hops or settings.hops, ablation.gnn)
        self.entities = EntityModule(fine, hidden)
        self.cue_weights = nn.Linear(hidden, 3)
        self.subject = SubjectModule(2 * hidden)
        self.location = LocationModule(hidden, 64)
        self.context = ContextModule(2 * hidden, 32, ablation.pooling or "soft")
        self.absence = AbsenceHead(hidden)
        self.fit = FitHead(width)
        self.any_will_do = mlp(hidden + width + 1, 24, 1)
        self.register_load_state_dict_pre_hook(upgrade_weights)

    def forward(self, batch: dict[str, Tensor]) -> Outputs:
        case, features = batch["box_case"], batch["box_features"]
        queries = self.language(batch)
        entities = self.entities(batch, queries)
        geometry = pair_geometry(batch["boxes"], batch["pair_box"], batch["pair_other"])
        scores = [
            self.subject(batch["looks"], queries.clues, batch["clue_signs"], case) * features[:, HAS_PIXELS],
            self.location(batch, geometry, entities.boxes, queries.place),
            self.context(batch, geometry, entities.named, queries.clues),
        ]
        cues = self.cue_weights(queries.whole).softmax(dim=1)
        logits = (2 * torch.stack(scores, dim=1) * cues.index_select(0, case)).sum(1)
        if self.filter == "soft":
            logits = logits + entities.boxes
        elif self.filter == "hard":
            logits = logits + torch.where(entities.boxes < -_HARD_MARGIN, NEVER / 2, 0.0)
        logits = torch.where(features[:, IS_CANDIDATE] > 0, logits, NEVER)
        chances = grouped_log_softmax(logits, case, cues.size(0))
        absent, fits = (head(batch, queries, entities, chances) for head in (self.absence, self.fit))
        doubt = scatter(-chances.exp() * chances, case, dim_size=cues.size(0))[:, None]
        wording = torch.cat([queries.whole, 2 * queries.sentence, doubt], dim=1).detach()
        any_will_do = self.any_will_do(wording)[:, 0]
        return Outputs(chances, absent, fits, any_will_do, cues, entities)


class Exported(nn.Module):
    """The network with positional inputs, and only the outputs that a verdict needs."""

    def __init__(self, network: Network, names: list[str]) -> None:
        super().__init__()
        self.network, self.names = network, names

    def forward(self, *arrays: Tensor) -> tuple[Tensor, ...]:
        *outputs, entities = self.network(dict(zip(self.names, arrays, strict=True)))
        return (*outputs, entities.guesses, entities.attention)
