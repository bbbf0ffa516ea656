"""Each equation of EARN against a small worked example, or a plain loop. Numbers are the paper's."""

import math

import numpy as np
import pytest
import torch
from gensim.models import KeyedVectors

from kbground.grounding import geometry
from kbground.grounding.presets.earn.grounding import Grounding, Match, PhraseEncoder, Scale, combine
from kbground.grounding.presets.earn.inputs import COLOUR_WIDTH, REGION_WIDTH, Questions
from kbground.grounding.presets.earn.losses import Decoder, Earn, adaptive_visual_loss, attribute_loss
from kbground.grounding.presets.earn.settings import EarnSettings
from kbground.grounding.presets.earn.similarity import WordSpace, similarity
from kbground.grounding.presets.vocabulary import START
from kbground.kg.errors import InputError

BOXES = np.array([[0, 0, 10, 10], [10, 0, 20, 10], [40, 0, 50, 10], [90, 0, 100, 10]], np.float32)
ONE_PHRASE = torch.zeros(3, dtype=torch.long)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def tiny(**changes):
    return EarnSettings(
        width=4, word_width=2, vocabulary=("a", "b", "c"), attributes={"a": 1, "b": 3}, **changes
    )


def batch_of_two_phrases():
    """The first two boxes share a category. The second phrase names no related object."""
    rng = np.random.default_rng(0)
    shapes = {
        "colours": (4, COLOUR_WIDTH),
        "regions": (4, REGION_WIDTH),
        "names": (4, 2),
        "subject_words": (2, 2),
    }
    shapes |= {"subject_similarity": 8, "object_similarity": 8}
    arrays = {name: rng.random(shape, np.float32) for name, shape in shapes.items()} | {
        "words": np.array([[3, 4, 5], [4, 0, 0]]),
        "object_words": np.array([[1, 0], [0, 0]], np.float32),
        "attributes": np.array([[True, False], [False, False]]),
    }
    arrays = Questions(BOXES, (100, 10), np.array([0, 0, 1, 2]), arrays)()
    return {name: torch.tensor(array) for name, array in arrays.items()}


def test_parts_of_a_feature_are_scaled_to_one_length():
    scaled = Scale(4, 20.0)(torch.tensor([[3.0, 4.0]]), torch.zeros(1, 2))
    assert scaled[0].tolist() == pytest.approx([12, 16, 0, 0])


def test_1_and_2_language_attention_pools_embeddings_and_the_final_states_weigh_the_cues():
    encoder = PhraseEncoder(tiny()).eval()
    queries, weights = encoder(torch.tensor([[3, 5, 0], [4, 4, 5]]))
    embedded = encoder.embed(torch.tensor([3, 5]))
    states = encoder.lstm(embedded)[0]
    torch.testing.assert_close(queries[0], encoder.attention.scores(states).softmax(0).T @ embedded)
    torch.testing.assert_close(
        weights[0], encoder.weigh(torch.cat([states[-1, :4], states[0, 4:]])).softmax(0)
    )
    assert PhraseEncoder(tiny(context=False))(torch.tensor([[3]]))[1][0, 2] < 1e-12


def test_3_and_6_a_two_layer_perceptron_on_the_query_and_the_feature():
    match = Match(1, 1, 2)
    weights = {"query.weight": [[1], [-1]], "query.bias": [0, 0], "feature.weight": [[1], [1]]}
    weights |= {"score.weight": [[1, 10]], "score.bias": [0]}
    match.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    scores = match(torch.tensor([[2.0]]), ONE_PHRASE, torch.tensor([[1.0], [3.0]]), torch.tensor([0, 1, 0]))
    assert scores.tolist() == [3, 5 + 10, 3]


def test_4_similarity_is_the_best_cosine_of_any_two_words_and_never_negative():
    slot = np.array([[1, 0], [0, 1]])
    assert similarity(slot, np.array([[0.6, 0.8], [-1, 0]])) == 0.8
    assert similarity(slot, np.array([[-0.6, -0.8]])) == similarity(slot[:0], slot) == 0


@pytest.mark.parametrize("name", ["glove.txt", "word2vec.txt", "word2vec.bin"])
def test_word_vectors_from_a_file(tmp_path, name):
    vectors = KeyedVectors(2)
    vectors.add_vectors(["cup", "café"], np.array([[3, 4], [0, 2]]))
    vectors.save_word2vec_format(
        str(tmp_path / name), binary=name.endswith("bin"), write_header="glove" not in name
    )
    found = WordSpace(tmp_path / name, None, ()).vectors(["café", "unknown", "cup"])
    np.testing.assert_allclose(found, [[0, 1], [0, 0], [0.6, 0.8]], atol=1e-6)


@pytest.mark.parametrize(
    "content", [None, b"", b"these are words\nbut no numbers\n", b"\xff\xd8\xff 1 2", b"cup\n"]
)
def test_a_bad_file_of_word_vectors_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "bad.txt").write_bytes(content)
    with pytest.raises(InputError, match=r"bad\.txt"):
        WordSpace(tmp_path / "bad.txt", None, ())


@pytest.mark.parametrize(
    ("changes", "weights"),
    [
        ({"pooling": "soft"}, [0.5, 0.25, 0.1, 0.15]),
        ({"pooling": "max"}, [0, 1, 0, 0]),
        ({"pooling": "nearest"}, [0, 0, 0, 1]),
    ],
)
def test_5_context_pooling_for_the_first_box(changes, weights):
    scores = torch.tensor([0.5, 0.25, 0.1, 0.15]).log().repeat(2)
    looks, offsets = Grounding(tiny(**changes)).pool_context(batch_of_two_phrases(), torch.eye(4), scores)
    assert looks[0].tolist() == pytest.approx(weights)
    assert offsets[0].tolist() == pytest.approx(weights @ geometry.relative_offsets(BOXES)[0])
    assert not looks[4:].any() and not offsets[4:].any()


@pytest.mark.parametrize(("penalty", "chosen"), [(0, 3), (0.5, 2), (5, 1)])
def test_the_distance_penalty_favours_near_objects(penalty, chosen):
    """From the first box, the others are 0.1, 0.4 and 0.9 diagonals away."""
    grounding = Grounding(tiny(pooling="max", distance_penalty=penalty))
    scores = torch.tensor([1, 0.1, 0.7, 0.9]).repeat(2)
    assert grounding.pool_context(batch_of_two_phrases(), torch.eye(4), scores)[0][0].argmax() == chosen


def test_7_and_8_the_cues_softmaxes_are_mixed_by_their_weights():
    logits = torch.tensor([[2.0, 1, 1], [1, 1, 8], [1, 2, 1]]).log()
    scores = combine(logits, torch.tensor([[0.5, 0.3, 0.2]]), ONE_PHRASE)
    assert scores.tolist() == pytest.approx([0.25 + 0.075 + 0.02, 0.125 + 0.075 + 0.16, 0.125 + 0.15 + 0.02])


@pytest.mark.parametrize(
    ("kind", "subject", "named", "expected"),
    [
        ("none", [0.9, 0.6, 0.5], True, [1 / 3] * 3),
        ("hard", [0.9, 0.6, 0.5], True, [0.5, 0.5, 0]),
        ("soft", [0.9, 0.6, 0.5], True, [0.45, 0.3, 0.25]),
        ("hard", [-0.1, -0.2, -0.3], True, [1 / 3] * 3),
        ("hard", [0.9, 0.6, 0.5], False, [1 / 3] * 3),
        ("soft", [0.9, 0.6, 0.5], False, [1 / 3] * 3),
    ],
)
def test_subject_filters(kind, subject, named, expected):
    scores = Grounding(tiny(filter=kind)).filtered(
        torch.zeros(3, 3),
        torch.full((1, 3), 1 / 3),
        torch.tensor(subject),
        torch.tensor([named] * 3),
        ONE_PHRASE,
    )
    assert scores.tolist() == pytest.approx(expected)


def test_11_and_12_adaptive_visual_reconstruction():
    rebuilt = [torch.tensor([[1.0, 2.0]]), torch.tensor([[0.0, 3.0]]), torch.zeros(1, 2)]
    loss = adaptive_visual_loss(rebuilt, [torch.zeros(1, 2)] * 3, torch.tensor([[0.5, 0.2, 0.3]]))
    assert loss.item() == pytest.approx(0.5 * 5 + 0.2 * 9)


def test_14_and_15_each_phrase_is_decoded_from_its_own_condition_given_at_the_first_step():
    decoder, conditions, surprises = Decoder(tiny()).eval(), torch.randn(2, 4), []
    for condition, words in zip(conditions, ([4], [3, 5, 4]), strict=True):
        state, before = None, START
        for word in words:
            output, state = decoder.lstm(
                torch.cat([decoder.embed(torch.tensor(before)), condition])[None], state
            )
            surprises.append(-decoder.next_word(output[0]).log_softmax(0)[word])
            condition, before = torch.zeros(4), word
    loss = decoder(conditions, torch.tensor([[4, 0, 0], [3, 5, 4]]))
    torch.testing.assert_close(loss, torch.stack(surprises).mean())


def test_21_rare_attributes_weigh_more_and_phrases_without_any_do_not_count():
    logits = torch.tensor([[0.8, 0.4], [0.9, 0.9]]).logit()
    loss = attribute_loss(logits, torch.tensor([[True, False], [False, False]]), torch.tensor([1.0, 3.0]))
    assert loss.item() == pytest.approx(-0.75 * math.log(0.8) - 0.25 * math.log(0.6))


def test_4_9_10_13_and_17_to_20_the_losses_read_the_features_that_the_scores_pool():
    network, batch = Earn(tiny(filter="none")).eval(), batch_of_two_phrases()
    for parameter in network.grounding.cues.parameters():
        parameter.data.normal_(std=0.05)
    grounded, losses, words = network.grounding(batch), network(batch), batch["words"]
    scores = torch.block_diag(*grounded.scores.view(2, 1, 4))
    rebuilt = [
        layer(scores @ rows) for layer, rows in zip(network.to_queries, grounded.features, strict=True)
    ]
    fused = network.fuse_features(torch.cat(grounded.features, dim=1))
    attributes = network.classify(scores @ grounded.features[0])
    expected = {
        "subject": (grounded.subject_scores - batch["subject_similarity"]).square().mean(),
        "object": (grounded.object_scores - batch["object_similarity"]).square().mean(),
        "adaptive_visual": adaptive_visual_loss(rebuilt, grounded.queries, grounded.cue_weights),
        "adaptive_language": network.query_decoder(
            network.fuse_queries(torch.cat(grounded.queries, 1)), words
        ),
        "language": network.feature_decoder(scores @ fused, words),
        "attributes": attribute_loss(attributes, batch["attributes"], torch.tensor([1.0, 3.0])),
    }
    torch.testing.assert_close(losses, expected)
    assert scores.sum(1).tolist() == pytest.approx([1, 1]) and grounded.scores.std() > 0.001
