"""EARN's entity enhancement and adaptive grounding (Liu et al. 2022, equations 1 to 8)."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch_geometric.utils import scatter, softmax

from ....retrieval.grouped import NEVER, grouped_max
from ...geometry import LOCATION_SIZE
from ..modules import LanguageAttention, context_weights
from ..vocabulary import PADDING, RESERVED
from .inputs import COLOUR_WIDTH, REGION_WIDTH
from .settings import EarnSettings

Batch = dict[str, Tensor]
# What features and queries are scaled to, as in MAttNet.
LENGTH = 20.0
_TINY = 1e-6
_LEAN = 6.0


class Grounded(NamedTuple):
    """The lists hold the subject, location and context cue, in this order."""

    scores: Tensor  # (rows,): S, after the filter
    unfiltered: Tensor  # (rows,)
    cue_weights: Tensor  # (phrases, 3)
    queries: list[Tensor]  # (phrases, width) each
    features: list[Tensor]  # (rows, any) each
    subject_scores: Tensor  # (rows,)
    object_scores: Tensor  # (rows,)


class Scale(nn.Module):
    """Parts of a feature, each at unit length, times a learned factor per channel."""

    def __init__(self, width: int, start: float) -> None:
        super().__init__()
        self.factor = nn.Parameter(torch.full((width,), start))

    def forward(self, *parts: Tensor) -> Tensor:
        return self.factor * torch.cat(
            [functional.normalize(part.float(), eps=_TINY) for part in parts], dim=1
        )


class Match(nn.Module):
    """W_2 ReLU(W_1 [q; r]) for each row (equations 3 and 6). W_1 is split, so no vector is repeated."""

    def __init__(self, query_width: int, feature_width: int, hidden: int) -> None:
        super().__init__()
        self.query, self.feature = (
            nn.Linear(query_width, hidden),
            nn.Linear(feature_width, hidden, bias=False),
        )
        self.score = nn.Linear(hidden, 1)

    def forward(self, queries: Tensor, phrase: Tensor, features: Tensor, box: Tensor | None = None) -> Tensor:
        """`features` has a row for each box, or without `box` one for each row."""
        seen = self.feature(features) if box is None else self.feature(features).index_select(0, box)
        return self.score((self.query(queries).index_select(0, phrase) + seen).relu())[:, 0].float()


def word_embedding(settings: EarnSettings) -> nn.Sequential:
    return nn.Sequential(
        nn.Embedding(RESERVED + len(settings.vocabulary), settings.width),
        nn.Dropout(settings.dropout),
        nn.Linear(settings.width, settings.width),
        nn.ReLU(),
    )


class PhraseEncoder(nn.Module):
    """A query for each cue (equation 1) and the cues' weights (equation 2)."""

    def __init__(self, settings: EarnSettings) -> None:
        super().__init__()
        self.embed = word_embedding(settings)
        self.lstm = nn.LSTM(settings.width, settings.width, batch_first=True, bidirectional=True)
        self.attention = LanguageAttention(2 * settings.width, heads=3)
        self.weigh = nn.Linear(2 * settings.width, 3)
        self.unused_cues = nn.Buffer(torch.tensor([0, 0, 0 if settings.context else NEVER]), persistent=False)

    def forward(self, words: Tensor) -> tuple[Tensor, Tensor]:
        lengths = (words != PADDING).sum(1).cpu()
        words = words[:, : int(lengths.max())]
        real, embedded = words != PADDING, self.embed(words)
        packed, (ends, _) = self.lstm(pack_padded_sequence(embedded, lengths, True, enforce_sorted=False))
        states = pad_packed_sequence(packed, batch_first=True)[0]
        queries = self.attention(states[real], embedded[real], real.nonzero()[:, 0], words.size(0))
        return queries, (self.weigh(torch.cat(ends.unbind(), dim=1)) + self.unused_cues).softmax(dim=1)


class Grounding(nn.Module):
    def __init__(self, settings: EarnSettings) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        high_level = REGION_WIDTH + settings.word_width
        self.feature_widths = [COLOUR_WIDTH + high_level, LOCATION_SIZE, high_level + 5]
        self.phrases = PhraseEncoder(settings)
        starts = (settings.appearance_scale, LENGTH, settings.appearance_scale)
        self.scale_subject, self.scale_location, self.scale_context = map(Scale, self.feature_widths, starts)
        self.subject_attention = Match(settings.word_width, self.feature_widths[0], width)
        self.object_attention = Match(settings.word_width, high_level, width)
        self.cues = nn.ModuleList(Match(width, feature_width, width) for feature_width in self.feature_widths)
        # A cue that starts out with random opinions loses its weight before it can learn better ones.
        for match in self.cues:
            nn.init.zeros_(match.get_parameter("score.weight"))

    def forward(self, batch: Batch) -> Grounded:
        phrase, box = batch["row_phrase"], batch["row_box"]
        queries, cue_weights = self.phrases(batch["words"])
        subjects = self.scale_subject(batch["colours"], batch["regions"], batch["names"])
        corners, area, neighbours = batch["locations"].split([4, 1, LOCATION_SIZE - 5], dim=1)
        locations = self.scale_location(torch.cat([corners - 0.5, area], dim=1), neighbours)
        objects = torch.cat([functional.normalize(batch["regions"].float()), batch["names"].float()], dim=1)

        subject_words = self.settings.appearance_scale * batch["subject_words"].float()
        subject_scores = self.subject_attention(subject_words, phrase, subjects, box)
        object_scores = self.object_attention(batch["object_words"].float(), phrase, objects, box)
        contexts = self.scale_context(*self.pool_context(batch, objects, object_scores))

        inputs = [(subjects, box), (locations, box), (contexts, None)]
        logits = torch.stack(
            [
                match(LENGTH * functional.normalize(query), phrase, *seen)
                for match, query, seen in zip(self.cues, queries.unbind(1), inputs, strict=True)
            ],
            dim=1,
        )
        if "progress" in batch and "right" not in batch:
            lean = _LEAN * batch["sides"][phrase] * (corners[:, 0] + corners[:, 2])[box] / 2
            logits = torch.where(batch["progress"] >= self.settings.listening, logits, lean[:, None])
        named = batch["subject_words"].any(dim=1).index_select(0, phrase)
        scores = self.filtered(logits, cue_weights, subject_scores, named, phrase)
        return Grounded(
            scores=scores,
            unfiltered=combine(logits, cue_weights, phrase),
            cue_weights=cue_weights,
            queries=list(queries.unbind(1)),
            features=[subjects.index_select(0, box), locations.index_select(0, box), contexts],
            subject_scores=subject_scores,
            object_scores=object_scores,
        )

    def pool_context(self, batch: Batch, objects: Tensor, object_scores: Tensor) -> tuple[Tensor, Tensor]:
        """Each row's context: what it looks like, and where it is (equation 5). Zero with no object word."""
        row, other, pooling = batch["pair_row"], batch["pair_other"], self.settings.pooling
        rows, scores = object_scores.size(0), object_scores.index_select(0, other)
        allowed = batch["object_words"].any(dim=1)[batch["row_phrase"][row]]
        if pooling == "max":
            allowed = allowed & (row != other)
            scores = torch.where(
                allowed, scores - self.settings.distance_penalty * batch["pair_distance"], NEVER
            )
        if pooling == "nearest":
            allowed = allowed & batch["pair_near"]
        weights = context_weights(scores, row, rows, pooling, batch["pair_near"]).exp() * allowed
        starts = torch.searchsorted(row, torch.arange(rows, device=row.device))
        looks = functional.embedding_bag(
            batch["row_box"][other], objects, starts, mode="sum", per_sample_weights=weights
        )
        return looks, scatter(weights[:, None] * batch["pair_offsets"], row, dim_size=rows)

    def filtered(
        self, logits: Tensor, cue_weights: Tensor, subject_scores: Tensor, named: Tensor, phrase: Tensor
    ) -> Tensor:
        """S after the subject filter, which leaves alone a phrase that names no subject."""
        count = cue_weights.size(0)
        if self.settings.filter == "hard":
            best = grouped_max(subject_scores, phrase, count).index_select(0, phrase)
            dropped = named & (best > 0) & (subject_scores <= self.settings.threshold * best)
            logits = logits.masked_fill(dropped[:, None], -torch.inf)
        scores = combine(logits, cue_weights, phrase)
        if self.settings.filter != "soft":
            return scores
        scores = scores * torch.where(named, subject_scores.clamp(min=1e-3), 1)
        return scores / scatter(scores, phrase, dim_size=count).index_select(0, phrase)


def combine(logits: Tensor, cue_weights: Tensor, phrase: Tensor) -> Tensor:
    """S = sum_x w_x softmax(s_x) (equations 7 and 8)."""
    chances = softmax(logits, phrase, num_nodes=cue_weights.size(0))
    return (chances * cue_weights.index_select(0, phrase)).sum(1)
