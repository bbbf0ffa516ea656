"""Whether anything is meant, and which boxes fit. Both heads read the rest, and do not teach it."""

import torch
from torch import Tensor, nn
from torch_geometric.utils import scatter

from ....retrieval.grouped import NEVER, grouped_logsumexp, grouped_max, own_products
from ..modules import mlp
from .entities import THING_SIGNALS, Entities
from .language import Queries
from .layout import CONFIDENCE, GUESS_FEATURES, HAS_PIXELS


class AbsenceHead(nn.Module):
    """The logit of "none of them": the chosen thing suits the phrase poorly, or a rival suits it better."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        self.style = nn.Sequential(nn.Dropout(0.3), nn.Linear(hidden, 4), nn.Tanh())
        self.threat = mlp(THING_SIGNALS + 3, 24, 2)
        self.absent = mlp(THING_SIGNALS + GUESS_FEATURES + 2 + 4, 48, 1)

    def forward(
        self, batch: dict[str, Tensor], queries: Queries, entities: Entities, chances: Tensor
    ) -> Tensor:
        thing_case, thing, cases = batch["thing_case"], batch["guess_thing"], batch["summary"].size(0)
        names, guess_case = batch["thing_names"], thing_case.index_select(0, thing)
        posterior = (entities.guesses + chances.index_select(0, batch["guess_box"])).detach().exp()[:, None]
        chosen = scatter(posterior, thing, dim_size=thing_case.size(0))
        signals = scatter(chosen * entities.signals, thing_case, dim_size=cases)
        sighting = scatter(posterior * batch["guess_features"], guess_case, dim_size=cases)

        # A rival that is much like the chosen thing, as a mug is like a cup, is no reason to refuse.
        of_case = torch.arange(cases, device=names.device)[:, None] == thing_case
        alike = own_products(names, ((of_case * chosen.T) @ names)[:, None], thing_case)
        lead = 2 * (entities.signals - signals.index_select(0, thing_case))
        threats = self.threat(torch.cat([lead, 3 * alike, entities.signals[:, 1:3]], dim=1)) + lead[:, :2]
        rival = batch["thing_features"][:, :1] > 0
        threat = grouped_logsumexp(torch.where(rival, threats, NEVER), thing_case, cases).clamp(min=-6)
        evidence = [signals, sighting, threat / 2, self.style(queries.whole.detach())]
        return 2 * self.absent(torch.cat(evidence, dim=1))[:, 0] + threat[:, 0] / 2 - 3


class FitHead(nn.Module):
    """The logit that a box fits the phrase, whether or not others do."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.number = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, 8), nn.Tanh())
        self.fits = mlp(2 + THING_SIGNALS + 2 + 8, 32, 1)

    def forward(
        self, batch: dict[str, Tensor], queries: Queries, entities: Entities, chances: Tensor
    ) -> Tensor:
        case = batch["box_case"]
        behind = chances - grouped_max(chances, case, batch["summary"].size(0)).index_select(0, case)
        standing = torch.stack([behind, entities.boxes], dim=1).detach().clamp(min=-12) / 3
        per_guess = entities.guesses.detach().exp()[:, None] * entities.signals.index_select(
            0, batch["guess_thing"]
        )
        evidence = [
            standing,
            scatter(per_guess, batch["guess_box"], dim_size=case.size(0)),
            batch["box_features"][:, CONFIDENCE:HAS_PIXELS],
            self.number(2 * queries.sentence).index_select(0, case),
        ]
        return 3 * self.fits(torch.cat(evidence, dim=1))[:, 0] + 1.5 * standing[:, 0]
