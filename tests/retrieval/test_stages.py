"""The parts of a search, each against a plain version or its reference library."""

import subprocess
import sys

import bm25s
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from Stemmer import Stemmer

from kbground.retrieval import estimates
from kbground.retrieval.arrays import best, unit
from kbground.retrieval.encoder import SentenceEncoder
from kbground.retrieval.lexical import STOP_WORDS, Lexicon, bm25
from kbground.retrieval.modes import PLANS
from kbground.retrieval.pretrained import pretrained_folder
from kbground.retrieval.rerankers import CrossEncoder, TokenMatcher
from kbground.retrieval.word_match import word_match
from kbground.retrieval.word_vectors import WordVectors
from kbground.retrieval.words import WordCounts, words

encoder = SentenceEncoder()


@pytest.fixture
def texts(facts):
    return [fact.sentence for fact in facts]


@given(st.lists(st.integers(0, 5)), st.integers(0, 12))
def test_best_is_a_stable_sort(scores, count):
    expected = sorted(range(len(scores)), key=lambda place: -scores[place])[:count]
    assert best(np.array(scores), count).tolist() == expected


@given(st.lists(st.text(), min_size=1, max_size=5))
def test_word_counts_count_the_words(texts):
    vocabulary, counts = WordCounts.of(texts)
    assert counts.toarray().tolist() == [[words(text).count(word) for word in vocabulary] for text in texts]


def test_words_ignore_case_accents_and_punctuation():
    assert words("Crème-BRÛLÉE, wine_glass: 筷子!") == ["creme", "brulee", "wine", "glass", "筷", "子"]


def test_bm25_over_two_segments_is_that_of_bm25s_over_one(tmp_path, texts):
    def stems(text):
        return Stemmer("english").stemWords([word for word in words(text) if word not in STOP_WORDS])

    for name, part in (("a", texts[:3]), ("b", texts[3:])):
        Lexicon.write(tmp_path / name, WordCounts.of(part))
    query = "Which compressors keep the bread cold?"
    ours = np.concatenate(bm25(query, [Lexicon(tmp_path / "a"), Lexicon(tmp_path / "b")]))
    peer = bm25s.BM25(k1=1.2)
    peer.index([stems(text) for text in texts], show_progress=False)
    assert unit(ours) == pytest.approx(unit(peer.get_scores(stems(query))), abs=1e-5)


def test_word_vectors_depend_only_on_the_set_of_sentences(tmp_path, texts):
    trained = WordVectors.train(texts, encoder)
    WordVectors.train(texts[::-1] * 2, encoder).save(tmp_path)
    assert np.array_equal(WordVectors.load(tmp_path).embed(texts), trained.embed(texts))
    script = (
        "import pathlib, sys; from kbground.retrieval.word_vectors import WordVectors;"
        "WordVectors.load(pathlib.Path(sys.argv[1])).embed(['oven']); assert 'gensim' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def test_the_encoder_stands_in_for_unknown_words(texts):
    trained = WordVectors.train(texts, encoder)
    assert not trained.embed(["fridge", ""]).any()
    assert "refrigerator" in texts[np.argmax(trained.embed(texts) @ trained.embed(["fridge"], encoder)[0])]


def test_word_match_ranks_the_same_word_over_a_near_one_over_none(texts):
    table = WordVectors.train(texts, encoder, epochs=0)
    same, near, other, empty = word_match(
        "fridge", ["my fridge", "a refrigerator", "rain", "?"], [table], encoder
    )
    assert same == pytest.approx(1)
    assert same > near > other >= empty == 0


def test_estimates_of_unseen_facts_beat_mean_word_vectors(large_store, monkeypatch):
    texts = [text for facts in large_store.scan() for text in facts.sort_by("id")["sentence"].to_pylist()]
    trained, unseen = WordVectors.train(texts, encoder), np.arange(estimates.SAMPLE, len(texts))
    estimated = estimates.estimator(texts, WordCounts.of(texts), trained, encoder)(unseen)
    truth = encoder.encode_cached(texts)[unseen]
    assert (
        (unit(estimated) * truth).sum(axis=1).mean()
        > 0.95
        > (trained.embed(texts)[unseen] * truth).sum(axis=1).mean()
    )


def test_padded_int8_token_matching_is_near_the_plain_computation(texts):
    def states(text):
        return encoder.token_states([text])[0]

    query = "what keeps food cold"
    late = np.array([(unit(states(query)) @ unit(states(text)).T).max(axis=1).mean() for text in texts])
    expected = 0.7 * late + 0.3 * encoder.encode(texts) @ encoder.encode([query])[0]
    matcher = TokenMatcher(encoder.name, "cpu")
    assert matcher.scores(query, texts, 10_000) == pytest.approx(expected, abs=0.05)
    assert len(matcher.scores(query, texts, 6 + 8 + 9)) == 2


def test_padded_int8_cross_encoding_is_near_sentence_transformers(texts):
    from sentence_transformers import CrossEncoder as Reference

    name, query = PLANS["balanced"].stages[-1].model, "what keeps food cold"
    logits = Reference(str(pretrained_folder(name)), device="cpu").predict([(query, text) for text in texts])
    assert CrossEncoder(name, "cpu").scores(query, texts, 10_000) == pytest.approx(
        0.5 + logits / 24, abs=0.05
    )
