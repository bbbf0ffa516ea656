"""The default model's network: entity enhancement from the fine stage, then EARN's three cues."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.utils import scatter

from ....retrieval.fine_stage import FineStage
from ....retrieval.grouped import NEVER, grouped_log_softmax, grouped_logsumexp, grouped_max, own_products
from ...ablation import Ablation
from ..modules import LanguageAttention, mlp
from .cues import ContextModule, LocationModule, SubjectModule, pair_geometry
from .layout import CONFIDENCE, GUESS_FEATURES, HAS_PIXELS, IS_CANDIDATE
from .phrase import SUMMARY, TAGS
from .recall import FACT_FEATURES, THING_FEATURES
from .settings import DefaultSettings

# With a hard filter, boxes this far behind the likeliest subject are out.
_HARD_MARGIN = 2.0


class Outputs(NamedTuple):
    boxes: Tensor  # (boxes,): log probability within the case
    absent: Tensor  # (cases,): logit that no box is meant
    fits: Tensor  # (boxes,): logit that the box fits, whether or not others do
    cues: Tensor  # (cases, 3)
    guesses: Tensor  # (guesses,): log probability within the box, given the phrase
    attention: Tensor  # (facts,)
    things: Tensor  # (things,): logits
    entities: Tensor  # (boxes,): logits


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


class Network(nn.Module):
    def __init__(self, settings: DefaultSettings, ablation: Ablation) -> None:
        super().__init__()
        width, hidden = settings.encoding_width, settings.hidden
        self.filter = ablation.filter or "soft"
        self.word_states = nn.Sequential(nn.Dropout(0.15), nn.Linear(width, hidden))
        self.word_tags = nn.Linear(TAGS, hidden)
        self.word_mixer = nn.Sequential(nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU())
        self.meaning = LanguageAttention(hidden, 2)
        self.wording = LanguageAttention(hidden, 2)
        nn.init.zeros_(self.meaning.scores.weight)
        self.summary = nn.Linear(SUMMARY, 2 * hidden)
        self.to_facts = Adapter(width, settings.adapter_rank)
        self.to_names = Adapter(width, settings.adapter_rank)
        hops = ablation.hops or settings.hops
        self.fine = FineStage(width, settings.memory, FACT_FEATURES, hops, ablation.gnn)
        self.reliance = nn.Sequential(nn.Dropout(0.2), nn.Linear(hidden, 2))
        self.thing_bonus = mlp(3 + THING_FEATURES - 1, 16, 1)
        self.guess_prior = mlp(GUESS_FEATURES, 24, 1)
        self.cue_weights = nn.Linear(hidden, 3)
        self.subject = SubjectModule(2 * hidden)
        self.location = LocationModule(hidden, 64)
        self.context = ContextModule(2 * hidden, 32, ablation.pooling or "soft")
        self.style = nn.Sequential(nn.Dropout(0.3), nn.Linear(hidden, 4), nn.Tanh())
        self.absent = mlp(13, 32, 1)
        self.fits = mlp(7 + 8, 32, 1)
        self.number = nn.Sequential(nn.Dropout(0.2), nn.Linear(width, 8), nn.Tanh())

    def forward(self, batch: dict[str, Tensor]) -> Outputs:
        token_case, thing_case, case = batch["token_case"], batch["thing_case"], batch["box_case"]
        guess_box, guess_thing = batch["guess_box"], batch["guess_thing"]
        cases, boxes = batch["summary"].size(0), case.size(0)

        states = batch["states"]
        words = self.word_mixer(2 * self.word_states(states) + 2 * self.word_tags(batch["tags"]))
        about_facts, about_name = self.meaning(words, states, token_case, cases).unbind(1)
        wording = self.wording(words, words, token_case, cases) + self.summary(batch["summary"]).view(
            cases, 2, -1
        )
        whole, about_place = wording.unbind(1)

        def per_clue(values: Tensor, mask: Tensor) -> Tensor:
            counts = scatter(mask, token_case, dim_size=cases)[:, :, None].clamp(min=1)
            return scatter(mask[:, :, None] * values[:, None], token_case, dim_size=cases) / counts

        clues = torch.cat(
            [per_clue(words, batch["clue_tokens"]), per_clue(words, batch["lead_tokens"])], dim=2
        )
        clue_names = per_clue(states, batch["clue_tokens"])

        # Entity enhancement: what a box is likely to be, and how well what is known of that suits the phrase.
        recalled = self.fine(
            self.to_facts(about_facts),
            thing_case,
            batch["facts"],
            batch["fact_thing"],
            batch["concepts"],
            batch["concept_case"],
            torch.stack([batch["edge_fact"], batch["edge_concept"]]),
            batch["fact_features"],
            batch["fact_doubt"],
        )
        names = batch["thing_names"]
        name_fits = own_products(
            names, self.to_names(torch.cat([about_name[:, None], clue_names], 1)), thing_case
        )
        by_name, clue_fit = name_fits[:, 0], name_fits[:, 1:]
        reliance = 2 * self.reliance(whole).sigmoid().index_select(0, thing_case)
        signals = torch.stack([recalled.relevance / 5, 3 * by_name, reliance[:, 1]], dim=1)
        things = reliance[:, 0] * recalled.relevance + 8 * reliance[:, 1] * by_name
        things = things + self.thing_bonus(torch.cat([signals, batch["thing_features"][:, 1:]], dim=1))[:, 0]
        guess_features = batch["guess_features"]
        prior = 2 * self.guess_prior(guess_features)[:, 0] + guess_features[:, 0] + guess_features[:, 1]
        joint = prior + things.index_select(0, guess_thing)
        entities = grouped_logsumexp(joint, guess_box, boxes)
        guesses = joint - entities.index_select(0, guess_box)
        behind = entities - grouped_max(entities, case, cases).index_select(0, case)

        likely = grouped_log_softmax(prior, guess_box, boxes).exp()[:, None]
        named = scatter(likely * clue_fit.index_select(0, guess_thing), guess_box, dim_size=boxes)
        geometry = pair_geometry(batch["boxes"], batch["pair_box"], batch["pair_other"])
        kinds = batch["box_kind"]
        alike = (
            kinds.index_select(0, batch["pair_box"]) == kinds.index_select(0, batch["pair_other"])
        ).float()

        cues = self.cue_weights(whole).softmax(dim=1)
        scores = torch.stack(
            [
                self.subject(batch["looks"], clues, batch["clue_signs"], case)
                * batch["box_features"][:, HAS_PIXELS],
                self.location(batch, geometry, behind, alike, about_place),
                self.context(batch, geometry, named, clues),
            ],
            dim=1,
        )
        cued = (2 * scores * cues.index_select(0, case)).sum(1)
        enhanced = {"soft": behind, "hard": torch.where(behind < -_HARD_MARGIN, NEVER / 2, 0.0), "none": 0}
        logits = torch.where(batch["box_features"][:, IS_CANDIDATE] > 0, cued + enhanced[self.filter], NEVER)
        chances = grouped_log_softmax(logits, case, cases)

        # These two heads read the rest and do not teach it.
        style = self.style(whole.detach())
        rival = batch["thing_features"][:, :1] > 0
        judged = torch.stack([things / 5, signals[:, 0], signals[:, 1]], dim=1).detach()
        posterior = (guesses + chances.index_select(0, guess_box)).exp()
        per_guess = [judged.index_select(0, guess_thing), guess_features[:, [0, 2, 3]]]
        chosen = scatter(
            posterior.detach()[:, None] * torch.cat(per_guess, dim=1),
            thing_case.index_select(0, guess_thing),
            dim_size=cases,
        )
        rivals = grouped_max(torch.where(rival, judged, NEVER), thing_case, cases).clamp(min=0)
        lead = 2 * (chosen[:, :3] - rivals)
        absent = 2 * self.absent(torch.cat([chosen, lead, style], dim=1))[:, 0] - 2 - lead[:, 0]

        gap = (logits - grouped_max(logits, case, cases).index_select(0, case)).detach().clamp(min=-12)
        known = scatter(
            guesses.detach().exp()[:, None] * judged.index_select(0, guess_thing), guess_box, dim_size=boxes
        )
        standing = torch.stack([gap / 3, behind.detach().clamp(min=-12) / 3], dim=1)
        number = self.number(2 * scatter(states, token_case, dim_size=cases, reduce="mean")).index_select(
            0, case
        )
        seen = batch["box_features"][:, CONFIDENCE:HAS_PIXELS]
        fits = self.fits(torch.cat([standing, known, seen, number], dim=1))[:, 0] + gap / 6
        return Outputs(chances, absent, 3 * fits, cues, guesses, recalled.attention, things, entities)


class Exported(nn.Module):
    """The network with positional inputs, and only the outputs that a verdict needs."""

    def __init__(self, network: Network, names: list[str]) -> None:
        super().__init__()
        self.network, self.names = network, names

    def forward(self, *arrays: Tensor) -> tuple[Tensor, ...]:
        return self.network(dict(zip(self.names, arrays, strict=True)))[:6]
