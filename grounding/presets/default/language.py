"""Language attention: what the default network takes from a phrase for each of its parts."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.utils import scatter

from ..modules import LanguageAttention
from .phrase import SUMMARY, TAGS


class Queries(NamedTuple):
    """A row per case. The first three lie in the sentence encoder's space."""

    sentence: Tensor  # (cases, width): the plain mean of the tokens
    for_facts: Tensor  # (cases, width)
    for_names: Tensor  # (cases, 1 + CLUES, width): the subject, then each clue
    whole: Tensor  # (cases, hidden)
    place: Tensor  # (cases, hidden)
    clues: Tensor  # (cases, CLUES, 2 * hidden): each clue's words, and those that lead up to it


class Adapter(nn.Module):
    """A low-rank correction of a sentence encoding. It starts as none."""

    def __init__(self, width: int, rank: int) -> None:
        super().__init__()
        self.down = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, rank), nn.GELU())
        self.up = nn.Linear(rank, width, bias=False)
        nn.init.zeros_(self.up.weight)

    def forward(self, pooled: Tensor) -> Tensor:
        unit = functional.normalize(pooled, dim=-1)
        return functional.normalize(unit + 0.1 * self.up(self.down(8 * unit)), dim=-1)


class LanguageModule(nn.Module):
    def __init__(self, width: int, hidden: int, rank: int) -> None:
        super().__init__()
        self.states = nn.Sequential(nn.Dropout(0.15), nn.Linear(width, hidden))
        self.tags = nn.Linear(TAGS, hidden)
        self.mixer = nn.Sequential(nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU())
        self.meaning = LanguageAttention(hidden, 2)
        # Even attention gives the encoder's own sentence encoding, which is the place to start from.
        nn.init.zeros_(self.meaning.scores.weight)
        self.wording = LanguageAttention(hidden, 2)
        self.summary = nn.Linear(SUMMARY, 2 * hidden)
        self.to_facts = Adapter(width, rank)
        self.to_names = Adapter(width, rank)

    def forward(self, batch: dict[str, Tensor]) -> Queries:
        states, case, cases = batch["states"], batch["token_case"], batch["summary"].size(0)
        words = self.mixer(2 * (self.states(states) + self.tags(batch["tags"])))
        about_facts, about_name = self.meaning(words, states, case, cases).unbind(1)
        slots = self.summary(batch["summary"]).view(cases, 2, -1)
        whole, place = (self.wording(words, words, case, cases) + slots).unbind(1)

        def per_clue(values: Tensor, mask: Tensor) -> Tensor:
            counts = scatter(mask, case, dim_size=cases)[:, :, None].clamp(min=1)
            return scatter(mask[:, :, None] * values[:, None], case, dim_size=cases) / counts

        own, lead = batch["clue_tokens"], batch["lead_tokens"]
        return Queries(
            sentence=scatter(states, case, dim_size=cases, reduce="mean"),
            for_facts=self.to_facts(about_facts),
            for_names=self.to_names(torch.cat([about_name[:, None], per_clue(states, own)], dim=1)),
            whole=whole,
            place=place,
            clues=torch.cat([per_clue(words, own), per_clue(words, lead)], dim=2),
        )
