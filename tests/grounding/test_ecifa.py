"""Each equation of ECIFA against a small worked example, or a plain loop."""

import math

import numpy as np
import pytest
import torch
from PIL import Image

from kbground.grounding import Ablation
from kbground.grounding.photos import load_photo
from kbground.grounding.presets.ecifa.network import Ecifa, GatedMemory, TextEncoder, TopDownAttention
from kbground.grounding.presets.ecifa.settings import EcifaSettings
from kbground.grounding.presets.ecifa.vgg import Convolutions, Vgg
from kbground.grounding.presets.vocabulary import Vocabulary, common_words

TINY = EcifaSettings(width=4, attention=3, appearance=3, geometry=2, vocabulary=("a", "b", "c"))


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def test_words_keep_their_order_and_unknown_is_not_padding():
    known = common_words(["Red cup", "the red, red plate", "cup"], min_count=2)
    assert known == ("red", "cup")
    numbers = Vocabulary(known, max_words=3).encode(["cup is red now", "red", "?!"])
    assert numbers.tolist() == [[4, 1, 3], [3, 0, 0], [1, 0, 0]]


@pytest.mark.parametrize("mean", [False, True])
def test_a_text_is_the_sum_or_mean_of_its_states_without_padding(mean):
    encoder, words = TextEncoder(4, mean).eval(), torch.randn(1, 5, 4)
    states = encoder.lstm(words[:, :3])[0][0]
    encoded = encoder(words, torch.tensor([[True, True, True, False, False]]))
    torch.testing.assert_close(encoded[0], states.mean(0) if mean else states.sum(0))


def test_top_down_attention():
    attention = TopDownAttention(1, 1, 1)
    for name, parameter in attention.named_parameters():
        parameter.data.fill_("weight" in name)
    # Cells 1 and 3 with the query -1 score tanh(0) and tanh(2).
    second = 1 / (1 + math.exp(-math.tanh(2)))
    attended = attention(torch.tensor([[[1.0], [3.0]]]), torch.tensor([[-1.0]]))
    assert attended.item() == pytest.approx(1 * (1 - second) + 3 * second)


def plain_memory(module, facts, q, hops):
    memory = q
    for _ in range(hops):
        z = [torch.cat([s * q, s * memory, (s - q).abs(), (s - memory).abs()]) for s in facts]
        attention = module.attention.gate(torch.stack(z))[:, 0].softmax(0)
        h = c = torch.zeros(len(q))
        for s, a in zip(facts, attention, strict=True):
            g, c = module.read(s, (h, c))
            h = a * g + (1 - a) * h
        memory = module.update(h, (memory, c))[0]
    return memory, attention


@pytest.mark.parametrize("hops", [1, 5])
def test_ragged_memory_equals_a_loop_over_things_and_facts(hops):
    module, facts, queries = GatedMemory(4, 3), torch.randn(5, 4), torch.randn(3, 4)
    memory, attention = module(facts, torch.tensor([0, 0, 0, 2, 2]), queries, hops)
    for thing, rows in ((0, slice(0, 3)), (2, slice(3, 5))):
        expected = plain_memory(module, facts[rows], queries[thing], hops)
        torch.testing.assert_close((memory[thing], attention[rows]), expected)
    assert not memory[1].any()


def one_case():
    return {
        "phrases": torch.tensor([[3, 4, 0]]),
        "cells": torch.rand(1, 4, 512),
        "sentences": torch.tensor([[5, 3, 0], [4, 0, 0]]),
        "fact_sentence": torch.tensor([0, 1, 1]),
        "fact_thing": torch.tensor([0, 0, 1]),
        "thing_case": torch.tensor([0, 0]),
        "box_case": torch.tensor([0, 0, 0]),
        "box_thing": torch.tensor([1, 0, 1]),
        "crops": torch.rand(3, 512),
        "places": torch.rand(3, 5),
        "right": torch.tensor([False, False, True]),
    }


def test_matching_is_one_softmax_of_inner_products_and_the_loss_its_cross_entropy():
    network, batch = Ecifa(TINY, Ablation(hops=2)).eval(), one_case()

    def encode(encoder, words):
        return encoder(network.embed(torch.tensor([words])), torch.ones(1, len(words)))[0]

    q = encode(network.phrase_encoder, [3, 4])
    facts = [encode(network.fact_encoder, words) for words in ([5, 3], [4])]
    memories = [plain_memory(network.memory, some, q, 2)[0] for some in (facts, facts[1:])]
    v = network.top_down(batch["cells"], q[None])[0]
    boxes = zip(
        batch["box_thing"], network.appearance(batch["crops"]), network.geometry(batch["places"]), strict=True
    )
    logits = torch.stack([q @ network.join(torch.cat([memories[thing], v, *own])) for thing, *own in boxes])
    torch.testing.assert_close(network.predict(batch)[0], logits.log_softmax(0))
    torch.testing.assert_close(network(batch)["box"], -logits.log_softmax(0)[2])


def test_trains_on_a_batch_of_one_case():
    network = Ecifa(TINY, Ablation())
    network(one_case())["box"].backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())
    assert network.fact_encoder.lstm.weight_ih_l0.grad.any()


def test_the_papers_sizes():
    with torch.device("meta"):
        network = Ecifa(EcifaSettings(), Ablation())
    assert network.join.weight.shape == (2048, 3200) and network.hops == 5
    assert network.memory.attention.gate[0].weight.shape == (512, 8192)


def test_cached_vgg_features_equal_plain_torch(coffee):
    photo, vgg = load_photo(coffee), Vgg("cpu")
    width, height = photo.image.size
    right_half = photo.image.resize((64, 64), Image.Resampling.BILINEAR, (width / 2, 0, width, height))
    with torch.inference_mode():
        expected = Convolutions()(torch.tensor(np.asarray(right_half))[None])[0][0].mean(0)
    crops = vgg.crops(photo, np.array([[0, 0, 1, 1], [0.5, 0, 1, 1], [0, 0, 1, 1]]), 64)
    np.testing.assert_allclose(crops[1], expected, rtol=0.01, atol=0.01)
    np.testing.assert_allclose(crops[2], vgg.cells(photo, 64).mean(0), rtol=0.01, atol=0.01)
