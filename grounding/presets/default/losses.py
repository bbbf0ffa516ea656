"""What the default network is trained on. Generated cases bring their own targets."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.utils import scatter

from ....retrieval.grouped import NEVER, grouped_log_softmax, grouped_logsumexp
from .layout import IS_CANDIDATE
from .network import Network


class Losses(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        outputs = self.network(batch)
        case, thing_case, weight = batch["box_case"], batch["thing_case"], batch["weight"]
        cases = weight.size(0)

        def surprise(log_chances: Tensor, right: Tensor, group: Tensor) -> Tensor:
            """Any right row will do; a case with none counts for nothing."""
            found = grouped_logsumexp(
                torch.where(right, log_chances.clamp(min=NEVER / 2), NEVER), group, cases
            )
            return (-found * (found > NEVER / 2 - 1) * weight).sum() / cases

        fact_case = thing_case.index_select(0, batch["fact_thing"])
        counted = batch["fits_known"].index_select(0, case) * batch["box_features"][:, IS_CANDIDATE]
        misfit = functional.binary_cross_entropy_with_logits(
            outputs.fits, batch["hits"].float(), reduction="none"
        )
        # When all of several boxes are wanted, none should take the others' share.
        wanted = (batch["hits"] & batch["all_wanted"].index_select(0, case)).float()
        shares = wanted / scatter(wanted, case, dim_size=cases).index_select(0, case).clamp(min=1)
        return {
            # The other losses see only a cue times its weight; this one makes the weights readable.
            "cues": -0.1 * (batch["cue_shares"] * (outputs.cues / batch["cue_shares"]).log()).sum() / cases,
            "even": 0.3 * (shares * ((shares + 1e-9).log() - outputs.boxes)).sum() / cases,
            "box": surprise(outputs.boxes, batch["hits"], case),
            "entity": 0.3
            * surprise(grouped_log_softmax(outputs.entities.boxes, case, cases), batch["kin"], case),
            "thing": 0.3
            * surprise(
                grouped_log_softmax(outputs.entities.things, thing_case, cases), batch["meant"], thing_case
            ),
            "fact": 0.5 * surprise((outputs.entities.attention + 1e-9).log(), batch["gold"], fact_case),
            "absent": functional.binary_cross_entropy_with_logits(outputs.absent, batch["absent"], weight),
            "any": functional.binary_cross_entropy_with_logits(
                outputs.any_will_do, batch["any_will_do"], batch["several"]
            ),
            "fits": (misfit * counted).sum() / counted.sum().clamp(min=1),
        }
