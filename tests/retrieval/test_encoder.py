import numpy as np
import pytest

from kbground.kg.errors import InputError
from kbground.retrieval.encoder import TUNABLE_ENCODER, SentenceEncoder
from kbground.retrieval.feature_cache import FeatureCache
from kbground.retrieval.pretrained import pretrained_folder
from kbground.retrieval.runtime import choose_device
from kbground.retrieval.tuning import make_tunable

TEXTS = ["A spoon stirs tea.", "", "Un café, s'il vous plaît", "A fridge keeps food cold.", "word " * 100]


def test_the_fast_encoder_agrees_with_sentence_transformers_whatever_the_batch():
    from sentence_transformers import SentenceTransformer

    encoder = SentenceEncoder(device="cpu")
    plain = SentenceTransformer(str(pretrained_folder(encoder.name)), device="cpu").encode(TEXTS)
    vectors = encoder.encode(TEXTS)
    assert ((vectors * plain).sum(axis=1) > 0.99).all()
    np.testing.assert_allclose(vectors, np.vstack([encoder.encode([text]) for text in TEXTS]), atol=1e-5)
    np.testing.assert_allclose(vectors, encoder.encode_cached(TEXTS), atol=1e-3)


def test_the_cache_computes_once_stays_bounded_and_may_be_deleted(tmp_path, monkeypatch):
    monkeypatch.setenv("KBGROUND_CACHE", str(tmp_path))
    cache, asked = FeatureCache("test", max_bytes=200_000), []

    def compute(texts):
        asked.extend(texts)
        return [text.encode() * 10_000 for text in texts]

    assert cache.values(["a", "b", "a"], compute) == [b"a" * 10_000, b"b" * 10_000, b"a" * 10_000]
    cache.values(["b"], compute)
    assert asked == ["a", "b"]
    for number in range(100):
        cache.values([str(number)], compute)
    assert (tmp_path / "features.sqlite").stat().st_size < 300_000
    assert [value is not None for value in cache.get_many([b"a", b"99"])] == [False, True]
    (tmp_path / "features.sqlite").unlink()
    assert cache.values(["a"], compute) == [b"a" * 10_000]


@pytest.mark.parametrize("device", ["tpu", "cuda:99"])
def test_a_device_that_is_not_there_is_refused(device):
    with pytest.raises(InputError, match=device):
        choose_device(device)


def test_a_merged_tuning_encodes_as_it_did_in_training(tmp_path):
    import torch
    from safetensors.torch import save_file
    from transformers import AutoModel

    torch.manual_seed(0)
    plain, text = SentenceEncoder(TUNABLE_ENCODER, "cpu"), "something to stir with"
    transformer = AutoModel.from_pretrained(pretrained_folder(plain.name)).eval()
    update = make_tunable(transformer, 4)
    for name, weights in update.items():
        if name.endswith("up"):
            weights.data.normal_(std=0.25)
    save_file({name: weights.detach() for name, weights in update.items()}, file := tmp_path / "tuning")
    states = transformer(torch.tensor([plain.tokenizer.encode(text).ids])).last_hidden_state[0].detach()
    expected = torch.nn.functional.normalize(states.mean(dim=0), dim=0).numpy()
    # The plain encoding is cached first, and must not be handed to the tuned encoder.
    assert plain.encode_cached([text])[0] @ expected < 0.95
    assert SentenceEncoder(device="cpu", tuning=file).encode_cached([text])[0] @ expected > 0.995
