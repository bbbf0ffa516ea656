"""ECIFA's second stage (Wang et al. 2020, section 4).

A *thing* is one category in one case. Boxes of the same category have the same facts, so they share a memory.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.utils import to_dense_batch

from ....retrieval.fine_stage import FactAttention
from ....retrieval.grouped import grouped_log_softmax, grouped_logsumexp
from ...ablation import Ablation
from ..vocabulary import PADDING, RESERVED
from .settings import EcifaSettings
from .vgg import CHANNELS


class Normalisation(nn.BatchNorm1d):
    """Batch normalisation that takes its running statistics for a batch too small to have its own."""

    def forward(self, input: Tensor) -> Tensor:
        if input.size(0) > 1:
            return super().forward(input)
        return functional.batch_norm(input, self.running_mean, self.running_var, self.weight, self.bias)


class TextEncoder(nn.Module):
    """BN of the sum of an LSTM's states over the words of a text, or of their mean."""

    def __init__(self, width: int, mean: bool) -> None:
        super().__init__()
        self.mean = mean
        self.lstm = nn.LSTM(width, width, batch_first=True)
        self.normalise = Normalisation(width)

    def forward(self, embedded: Tensor, real: Tensor) -> Tensor:
        total = (self.lstm(embedded)[0] * real[..., None]).sum(1)
        return self.normalise(total / real.sum(1, keepdim=True) if self.mean else total)


class TopDownAttention(nn.Module):
    """b_i = softmax_i(w . tanh(W_v V_i + W_q q)),   v = sum_i b_i V_i"""

    def __init__(self, channels: int, width: int, hidden: int) -> None:
        super().__init__()
        self.cell, self.query = nn.Linear(channels, hidden), nn.Linear(width, hidden)
        self.score = nn.Linear(hidden, 1)

    def forward(self, cells: Tensor, query: Tensor) -> Tensor:
        weights = self.score(torch.tanh(self.cell(cells) + self.query(query)[:, None])).softmax(dim=1)
        return (weights * cells).sum(1)


class GatedMemory(nn.Module):
    """Each pass reads a thing's facts with an LSTM that attention gates, then updates the memory.

    (g, c_k) = LSTM_a(s_k, (h_k-1, c_k-1)),   h_k = a_k g + (1 - a_k) h_k-1,   m <- LSTM_m(h_L, (m, c_L))

    A thing with no facts has the memory zero.
    """

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.attention = FactAttention(width, hidden)
        self.read, self.update = nn.LSTMCell(width, width), nn.LSTMCell(width, width)

    def forward(self, facts: Tensor, thing: Tensor, query: Tensor, hops: int) -> tuple[Tensor, Tensor]:
        """Each thing's memory, and the last pass's attention. `thing` is ascending."""
        in_order, real = to_dense_batch(facts, thing, batch_size=query.size(0))
        steps = list(zip(in_order.unbind(1), real[..., None].unbind(1), strict=True))
        memory, attention = query, facts[:, 0]
        for _ in range(hops):
            attention = self.attention.attend(facts, thing, query, memory)
            gates = attention.new_zeros(real.shape).masked_scatter(real, attention)[..., None].unbind(1)
            state = cell = torch.zeros_like(query)
            for (fact, is_real), gate in zip(steps, gates, strict=True):
                proposed, next_cell = self.read(fact, (state, cell))
                state, cell = gate * proposed + (1 - gate) * state, torch.where(is_real, next_cell, cell)
            memory = self.update(state, (memory, cell))[0]
        return memory * real[:, :1], attention


class Ecifa(nn.Module):
    """f_n = W [m_T; v; f_a; f_g],   p_n = softmax_n(q . f_n),   loss = -log p_target"""

    def __init__(self, settings: EcifaSettings, ablation: Ablation) -> None:
        super().__init__()
        width, self.hops = settings.width, ablation.hops or settings.hops
        self.embed = nn.Sequential(
            nn.Embedding(RESERVED + len(settings.vocabulary), width, PADDING), nn.Dropout(settings.dropout)
        )
        self.phrase_encoder, self.fact_encoder = TextEncoder(width, mean=False), TextEncoder(width, mean=True)
        self.top_down = TopDownAttention(CHANNELS, width, settings.attention)
        self.memory = GatedMemory(width, settings.attention)
        self.appearance, self.geometry = (
            nn.Sequential(nn.Linear(inputs, outputs), Normalisation(outputs), nn.ReLU())
            for inputs, outputs in ((CHANNELS, settings.appearance), (5, settings.geometry))
        )
        self.drop_crops = nn.Dropout(settings.crop_dropout)
        self.join = nn.Linear(width + CHANNELS + settings.appearance + settings.geometry, width)

    def start_words(self, encodings: Tensor) -> None:
        """Set the vocabulary's embeddings to the principal components of `encodings`, at the usual scale."""
        table = self.embed.get_parameter("0.weight").data[RESERVED:]
        left, strengths, _ = torch.linalg.svd(encodings - encodings.mean(0), full_matrices=False)
        components = (left * strengths)[:, : table.size(1)]
        table[:, : components.size(1)] = functional.normalize(components) * components.size(1) ** 0.5

    def predict(self, batch: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        """The log chance of each box, and the attention of each fact."""
        case = batch["box_case"]
        query = self._encode(self.phrase_encoder, batch["phrases"])
        memory, attention = self._remember(batch, query.index_select(0, batch["thing_case"]))
        parts = [
            memory.index_select(0, batch["box_thing"]),
            self.top_down(batch["cells"].float(), query).index_select(0, case),
            self.drop_crops(self.appearance(self.drop_crops(batch["crops"].float()))),
            self.geometry(batch["places"]),
        ]
        logits = (self.join(torch.cat(parts, dim=1)).float() * query.index_select(0, case)).sum(1)
        return grouped_log_softmax(logits, case, query.size(0)), attention

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        chances, right, cases = self.predict(batch)[0], batch["right"], batch["phrases"].size(0)
        return {"box": -grouped_logsumexp(chances[right], batch["box_case"][right], cases).mean()}

    def _remember(self, batch: dict[str, Tensor], query: Tensor) -> tuple[Tensor, Tensor]:
        if not batch["sentences"].size(0):
            return torch.zeros_like(query), query.new_zeros(0)
        facts = self._encode(self.fact_encoder, batch["sentences"]).index_select(0, batch["fact_sentence"])
        return self.memory(facts, batch["fact_thing"], query, self.hops)

    def _encode(self, encoder: TextEncoder, words: Tensor) -> Tensor:
        words = words[:, : int((words != PADDING).sum(1).max())]
        return encoder(self.embed(words), words != PADDING)
