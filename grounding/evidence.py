"""From the facts that a model attended to, to the evidence that a user reads."""

from collections.abc import Iterable

from .results import Evidence
from .scene import Guess


def evidence_of(attended: Iterable[tuple[float, Guess, int]], limit: int | None) -> list[Evidence]:
    """Items are a weight, the guess whose thing owns the fact, and its row. No sentence comes twice."""
    found: dict[str, Evidence] = {}
    for weight, guess, row in sorted(attended, key=lambda item: -item[0]):
        if len(found) == limit:
            break
        fact = guess.thing.table.fact(row)
        path = [guess.via.name, "IsA", guess.thing.name] if guess.via else [guess.thing.name]
        if fact["object"]:
            path += [fact["relation"] or "RelatedTo", fact["object"]]
        elif others := [name for name in fact["mentions"] if name != fact["concept"]]:
            path += ["MENTIONS", max(others, key=len)]
        fields = {key: fact[key] for key in ("sentence", "source", "id", "url")}
        found.setdefault(fact["sentence"], Evidence(weight=round(weight, 4), path=path, **fields))
    return list(found.values())
