"""OWL-ViT's image and text sides as torch modules, with array inputs and outputs for export."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..retrieval.pretrained import pretrained_folder, quiet_transformers

_PIXEL_MEAN = (0.48145466, 0.4578275, 0.40821073)
_PIXEL_DEVIATION = (0.26862954, 0.26130258, 0.27577711)


def _pretrained(name: str) -> Any:
    from transformers import OwlViTForObjectDetection

    quiet_transformers()
    return OwlViTForObjectDetection.from_pretrained(pretrained_folder(name)).eval().requires_grad_(False)


class TextSide(nn.Module):
    """Token ids of several texts end to end, each one's position in its text, and each text's last row
    -> unit queries. Packed so, a long phrase and its short parts need no padding.
    """

    def __init__(self, name: str) -> None:
        super().__init__()
        model = _pretrained(name).owlvit
        self.transformer, self.projection = model.text_model, model.text_projection

    def forward(self, ids: Tensor, positions: Tensor, last: Tensor) -> tuple[Tensor]:
        rows = torch.arange(ids.shape[0], device=ids.device)
        earlier_in_text = (rows <= rows[:, None]) & (rows >= (rows - positions)[:, None])
        mask = torch.where(earlier_in_text, 0.0, -1e4)[None, None]
        tokens = self.transformer.embeddings(input_ids=ids[None], position_ids=positions[None])
        for layer in self.transformer.encoder.layers:
            tokens = layer(tokens, attention_mask=mask.to(tokens.dtype))
        ends = self.transformer.final_layer_norm(tokens[0][last])
        return (functional.normalize(self.projection(ends), dim=-1),)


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
