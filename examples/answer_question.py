"""Answer a multiple-choice question from a knowledge base, and show the fact behind the answer.

python examples/answer_question.py "What keeps food cold?" oven refrigerator sofa
"""

import argparse

from kbground.retrieval import FactRetriever, Hit


def answer(retriever: FactRetriever, question: str, choices: list[str]) -> tuple[str, Hit] | None:
    """The choice that, together with the question, a fact supports best."""
    results = retriever.search_many([f"{question} {choice}" for choice in choices], k=1)
    supported = [(choice, hits[0]) for choice, hits in zip(choices, results, strict=True) if hits]
    return max(supported, key=lambda pair: pair[1].score, default=None)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("question")
    parser.add_argument("choices", nargs="+")
    parser.add_argument("--kb", help="default: your own knowledge base, which has the starter facts")
    arguments = parser.parse_args()

    found = answer(FactRetriever.open(arguments.kb), arguments.question, arguments.choices)
    if not found:
        raise SystemExit("The knowledge base holds no facts.")
    choice, fact = found
    print(f"{choice}\nbecause: {fact.sentence} ({fact.source})")
