"""OWL-ViT's image and text sides as torch modules, with array inputs and outputs for export."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..retrieval.pretrained import pretrained_folder, quiet_transformers

_START_TOKEN = 49406
_PIXEL_MEAN = (0.48145466, 0.4578275, 0.40821073)
_PIXEL_DEVIATION = (0.26862954, 0.26130258, 0.27577711)


def _pretrained(name: str) -> Any:
    from transformers import OwlViTForObjectDetection

    quiet_transformers()
    return OwlViTForObjectDetection.from_pretrained(pretrained_folder(name)).eval().requires_grad_(False)


class TextSide(nn.Module):
    """Token ids of several texts end to end, each one's position in its text, and each text's last row
    -> unit queries. Packed so, a long phrase and its short parts need no padding.

    Texts come without their start token. It sees only itself, so its keys and values are worked out once.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        model = _pretrained(name).owlvit
        self.transformer, self.projection = model.text_model, model.text_projection
        self.heads = model.config.text_config.num_attention_heads
        layers = self.transformer.encoder.layers
        self.projections = nn.ModuleList(_queries_keys_and_values(layer.self_attn) for layer in layers)
        start, projected = self.transformer.embeddings(input_ids=torch.tensor([[_START_TOKEN]])), []
        for layer, project in zip(layers, self.projections, strict=True):
            projected.append(project(layer.layer_norm1(start)))
            start = layer(start, attention_mask=None)
        self.starts = nn.Buffer(torch.stack(projected))

    def forward(self, ids: Tensor, positions: Tensor, last: Tensor) -> tuple[Tensor]:
        rows = torch.arange(ids.shape[0], device=ids.device)
        earlier_in_text = (rows <= rows[:, None]) & (rows > (rows - positions)[:, None])
        mask = functional.pad(torch.where(earlier_in_text, 0.0, -1e4), (1, 0))
        tokens = self.transformer.embeddings(input_ids=ids[None], position_ids=positions[None])
        layers, width = self.transformer.encoder.layers, self.starts.size(-1) // 3
        for layer, project, start in zip(layers, self.projections, self.starts.unbind(), strict=True):
            projected = torch.cat([start, project(layer.layer_norm1(tokens))], dim=1)
            by_head = projected.view(-1, 3 * self.heads, width // self.heads).transpose(0, 1)
            queries, keys, values = by_head.split(self.heads)
            attention = (queries[:, 1:] @ keys.transpose(1, 2) + mask).softmax(dim=-1)
            attended = (attention @ values).transpose(0, 1).reshape(1, -1, width)
            if layer is layers[-1]:
                tokens, attended = tokens[:, last], attended[:, last]
            tokens = tokens + layer.self_attn.out_proj(attended)
            tokens = tokens + layer.mlp(layer.layer_norm2(tokens))
        ends = self.transformer.final_layer_norm(tokens[0])
        return (functional.normalize(self.projection(ends), dim=-1),)


def _queries_keys_and_values(attention: Any) -> nn.Linear:
    """The three projections as one, with the queries scaled: short texts pay for each product's set-up."""
    parts = [(attention.q_proj, attention.head_dim**-0.5), (attention.k_proj, 1), (attention.v_proj, 1)]
    joined = nn.Linear(attention.embed_dim, 3 * attention.embed_dim).requires_grad_(False)
    joined.weight.copy_(torch.cat([scale * part.weight for part, scale in parts]))
    joined.bias.copy_(torch.cat([scale * part.bias for part, scale in parts]))
    return joined


class ImageSide(nn.Module):
    """Patches of uint8 pixels and their cells in the square grid -> a box and a region vector per patch.

    A photo need not fill the grid: the model was trained on padded ones, and absent patches cost no time.
    A region's logit for a query is (region . query + shift) * scale.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        model = _pretrained(name)
        self.vision, self.norm = model.owlvit.vision_model, model.layer_norm
        self.box_head, self.class_head = model.box_head, model.class_head
        self.box_bias = nn.Buffer(model.box_bias.clone())
        self.mean = nn.Buffer(255 * torch.tensor(_PIXEL_MEAN))
        self.deviation = nn.Buffer(255 * torch.tensor(_PIXEL_DEVIATION))
        kernel = self.vision.embeddings.patch_embedding.weight
        self.patch_weights = nn.Buffer(kernel.permute(2, 3, 1, 0).flatten(0, 2).contiguous())

    def forward(self, patches: Tensor, cells: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        embeddings = self.vision.embeddings
        positions = embeddings.position_embedding.weight
        pixels = ((patches.float() - self.mean) / self.deviation).flatten(1)
        first = embeddings.class_embedding + positions[:1]
        tokens = torch.cat([first, pixels @ self.patch_weights + positions[1:][cells]])[None]
        tokens = self.vision.pre_layernorm(tokens)
        for layer in self.vision.encoder.layers:
            tokens = layer(tokens, attention_mask=None)
        tokens = self.vision.post_layernorm(tokens)[0]
        tokens = self.norm(tokens[1:] * tokens[:1])
        head = self.class_head
        return (
            torch.sigmoid(self.box_head(tokens) + self.box_bias[cells]),
            functional.normalize(head.dense0(tokens), dim=-1),
            head.logit_shift(tokens)[:, 0],
            functional.elu(head.logit_scale(tokens))[:, 0] + 1,
        )
