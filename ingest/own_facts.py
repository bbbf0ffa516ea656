"""Loading a user's own facts: all of them are checked before any is stored."""

import tempfile
from collections.abc import Iterable, Iterator

import pyarrow as pa

from ..kg import FACT_SCHEMA, Concept, Fact, Store, bare_name, fact_table
from .batches import BATCH_FACTS, Batch, Skipped, batched
from .job import Kb, Report, load, opened

# Sentences are searched for this many of the input's own concepts, which bounds memory.
_MAX_NAMED = 100_000


def load_checked(facts: Iterable[Fact], kb: Kb, *, visible: bool, exact_names: bool) -> Report:
    with tempfile.TemporaryFile() as spool:
        names: set[str] = set()
        with pa.ipc.new_stream(spool, FACT_SCHEMA) as writer:
            for group in batched(facts, BATCH_FACTS):
                writer.write_table(fact_table(group))
                if len(names) < _MAX_NAMED:
                    names.update(fact.concept for fact in group if fact.concept)
        spool.seek(0)

        with opened(kb) as store:
            owners = {} if exact_names else _alias_owners(store)
            renamed: dict[str, str] = {}

            def batches() -> Iterator[Batch]:
                for rows in pa.ipc.open_stream(spool):
                    about: set[str] = set(rows["concept"].drop_null().to_pylist())
                    table = pa.table(rows)
                    if aliases := about & owners.keys():
                        renamed.update((alias, owners[alias]) for alias in sorted(aliases))
                        table = fact_table(
                            Fact.from_row(row | {"concept": owners.get(row["concept"], row["concept"])})
                            for row in rows.to_pylist()
                        )
                    yield Batch(
                        table,
                        [Concept(name=owners.get(name, name), visible=True) for name in about if visible],
                    )

            named = [Concept(name=name) for name in names - owners.keys()]
            report = load(batches(), store, Skipped(), named=named, mark=visible)
    return report.model_copy(update={"renamed": renamed})


def _alias_owners(store: Store) -> dict[str, str]:
    """Each alias that can only mean one visible concept. A bare word may mean a sense not stored yet."""
    concepts = store.concepts(visible=True)
    meanings: dict[str, list[str]] = {}
    for concept in concepts:
        for spelling in (concept.name, *concept.aliases):
            meanings.setdefault(spelling, []).append(concept.name)
    return {
        spelling: name
        for spelling, (name, *others) in meanings.items()
        if not others and spelling not in (name, bare_name(name))
    }
