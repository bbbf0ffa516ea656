"""Paraphrases as examples for tuning the sentence encoder."""

import random
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from ...retrieval.encoder import TUNABLE_ENCODER, SentenceEncoder
from ..practice.paraphrases import ANYTHING, Paraphrase, cluttered
from ..presets.base import Arrays, Example
from ..things import spoken

_MAX_TOKENS = 48
_CLUTTERED_SHARE = 0.6
_CLUTTERED_SHARE_OF_CONTRASTS = 0.25
_NEAREST_FACTS = 3
_SURROUNDINGS = ("man", "woman", "boy", "girl", "table", "wall", "window", "floor", "shelf", "road", "grass")


def encoder_examples(pairs: Sequence[Paraphrase], seed: int) -> list[Example]:
    """An example is two facts of one thing, so that each batch shows which belong together, or a contrast."""
    by_thing: defaultdict[str, list[Paraphrase]] = defaultdict(list)
    contrasts: defaultdict[str, list[Paraphrase]] = defaultdict(list)
    for pair in random.Random(seed).sample(pairs, len(pairs)):
        (by_thing[pair.thing] if pair.contrast is None else contrasts[pair.contrast]).append(pair)
    encoder = SentenceEncoder(TUNABLE_ENCODER)
    numbers = {thing: number for number, thing in enumerate(dict.fromkeys(pair.thing for pair in pairs))}
    numbers[ANYTHING] = -1
    named = [spoken(pair.thing) for pair in pairs if pair.thing != ANYTHING and pair.contrast is None]
    landmarks = named + [*_SURROUNDINGS] * (1 + len(named) // (4 * len(_SURROUNDINGS)))

    every_text = list(dict.fromkeys(text for p in pairs for text in (p.fact, p.request, spoken(p.thing))))
    untuned = dict(zip(every_text, encoder.encode_cached(every_text), strict=True))

    def tokens(texts: Sequence[str]) -> np.ndarray:
        rows = [encoder.tokenizer.encode(text).ids[:_MAX_TOKENS] for text in texts]
        return np.array([row + [0] * (_MAX_TOKENS - len(row)) for row in rows], np.int64)

    def example(some: list[Paraphrase], decoys: list[list[Paraphrase]]) -> Arrays:
        """Its texts are the facts that the requests paraphrase, then the decoys, then the names."""
        rng, contrast = random.Random(np.random.randint(2**31)), some[0].contrast is not None
        share = _CLUTTERED_SHARE_OF_CONTRASTS if contrast else _CLUTTERED_SHARE
        requests = [cluttered(p.request, landmarks, rng) if rng.random() < share else p.request for p in some]
        texts = [(pair.thing, pair.fact) for pair in (*some, *map(rng.choice, decoys))]
        things = dict.fromkeys(pair.thing for pair in some if pair.thing != ANYTHING)
        texts += [(thing, spoken(thing)) for thing in things]
        return {
            "requests": tokens(requests),
            "untuned_requests": np.stack([untuned[pair.request] for pair in some]),
            "untuned_texts": np.stack([untuned[text] for _, text in texts]),
            "in_contrast": np.full(len(some), contrast),
            "texts": tokens([text for _, text in texts]),
            "things": np.array([numbers[thing] for thing, _ in texts]),
            "paraphrased": np.arange(len(texts)) < len(some),
            "starts_example": np.arange(len(texts)) == 0,
        }

    twos = [own[start : start + 2] for own in by_thing.values() for start in range(0, len(own), 2)]
    examples: list[Example] = [partial(example, two, []) for two in twos]
    return examples + [
        partial(example, some, _decoys(some, by_thing, untuned)) for some in contrasts.values()
    ]


def _decoys(
    contrast: list[Paraphrase], by_thing: dict[str, list[Paraphrase]], vectors: dict[str, np.ndarray]
) -> list[list[Paraphrase]]:
    """Each thing's other facts on the topic: the whisk's "a thing beats eggs" for "something to beat"."""
    topic = np.sum([vectors[pair.request] for pair in contrast], axis=0)
    owned = (by_thing[pair.thing] for pair in contrast if pair.thing in by_thing)
    return [sorted(own, key=lambda pair: -vectors[pair.fact] @ topic)[:_NEAREST_FACTS] for own in owned]
