"""EARN's losses (Liu et al. 2022, equations 4 and 9 to 23). Only "box" needs a target."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.utils import scatter

from ..vocabulary import PADDING, RESERVED, START
from .grounding import Batch, Grounding, word_embedding
from .settings import EarnSettings


class Decoder(nn.Module):
    """-log P(phrase | condition), per word. The LSTM is given the condition at its first step only."""

    def __init__(self, settings: EarnSettings) -> None:
        super().__init__()
        self.embed = word_embedding(settings)
        self.lstm = nn.LSTM(2 * settings.width, settings.width, batch_first=True)
        self.next_word = nn.Linear(settings.width, RESERVED + len(settings.vocabulary))

    def forward(self, condition: Tensor, words: Tensor) -> Tensor:
        words = words[:, : int((words != PADDING).sum(1).max())].long()
        real, before = words != PADDING, functional.pad(words[:, :-1], (1, 0), value=START)
        conditions = functional.pad(condition[:, None], (0, 0, 0, words.size(1) - 1))
        states = self.lstm(torch.cat([self.embed(before), conditions], dim=2))[0]
        return functional.cross_entropy(self.next_word(states[real]), words[real])


def adaptive_visual_loss(rebuilt: list[Tensor], queries: list[Tensor], cue_weights: Tensor) -> Tensor:
    """sum_x w_x |v_x - q_x|^2 (equations 11 and 12). The paper's weight suits a sum over the dimensions.

    q and w are held fixed. Otherwise the cheapest way down is to make q constant and to weigh one cue alone.
    """
    errors = [(v.float() - q.detach()).square().sum(1) for v, q in zip(rebuilt, queries, strict=True)]
    return (cue_weights.detach() * torch.stack(errors, dim=1)).sum(1).mean()


def attribute_loss(logits: Tensor, labels: Tensor, counts: Tensor) -> Tensor:
    """Binary cross-entropy of the phrases that have an attribute, by reciprocal frequency (equation 21)."""
    errors = functional.binary_cross_entropy_with_logits(logits.float(), labels.float(), reduction="none")
    labelled, weights = labels.any(dim=1), (1 / counts) / (1 / counts).sum()
    return ((errors * weights).sum(1) * labelled).sum() / labelled.sum().clamp(min=1)


class Earn(nn.Module):
    def __init__(self, settings: EarnSettings) -> None:
        super().__init__()
        self.grounding = Grounding(settings)
        width, feature_widths = settings.width, self.grounding.feature_widths
        self.to_queries = nn.ModuleList(nn.Linear(feature_width, width) for feature_width in feature_widths)
        self.fuse_queries = nn.Sequential(nn.Linear(3 * width, width), nn.ReLU())
        self.fuse_features = nn.Sequential(nn.Linear(sum(feature_widths), width), nn.ReLU())
        self.query_decoder, self.feature_decoder = Decoder(settings), Decoder(settings)
        counts = torch.tensor(list(settings.attributes.values()), dtype=torch.float32)
        self.attribute_counts = nn.Buffer(counts, persistent=False)
        self.classify = nn.Sequential(nn.Dropout(0.2), nn.Linear(feature_widths[0], max(1, len(counts))))

    def predict(self, batch: Batch) -> tuple[Tensor, Tensor]:
        grounded = self.grounding(batch)
        return grounded.scores, grounded.cue_weights

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        grounded, words, phrase = self.grounding(batch), batch["words"], batch["row_phrase"]

        def attended(rows: Tensor, scores: Tensor = grounded.scores) -> Tensor:
            """Equations 9 and 18."""
            return scatter(scores[:, None] * rows, phrase, dim_size=words.size(0))

        pooled = [attended(features) for features in grounded.features]
        rebuilt = [layer(features) for layer, features in zip(self.to_queries, pooled, strict=True)]
        seen = attended(self.fuse_features(torch.cat(grounded.features, dim=1)))
        attributes = self.classify(pooled[0])[:, : self.attribute_counts.size(0)]
        losses = {
            "subject": functional.mse_loss(grounded.subject_scores, batch["subject_similarity"]),
            "object": functional.mse_loss(grounded.object_scores, batch["object_similarity"]),
            "adaptive_visual": adaptive_visual_loss(rebuilt, grounded.queries, grounded.cue_weights),
            "adaptive_language": self.query_decoder(
                self.fuse_queries(torch.cat(grounded.queries, dim=1)), words
            ),
            "language": self.feature_decoder(seen, words),
            "attributes": attribute_loss(attributes, batch["attributes"], self.attribute_counts),
        }
        if "right" in batch:
            losses["box"] = (
                -attended(batch["right"][:, None], grounded.unfiltered).clamp(min=1e-9).log().mean()
            )
        return losses
