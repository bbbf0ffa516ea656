import pytest

from kbground.kg import Concept, Fact, fact_table, open_store
from kbground.kg.mentions import MentionFinder

CONCEPTS = [
    Concept(name="spoon", visible=True, aliases=["teaspoon"]),
    Concept(name="knife", visible=True),
    Concept(name="bowl", visible=True),
    Concept(name="ladle", visible=True),
    Concept(name="mouse (computer)", visible=True),
    Concept(name="mouse (animal)", visible=True),
    Concept(name="soup"),
    Concept(name="island"),
]
FACTS = [
    Fact(concept=concept, relation=relation, object=target, sentence=sentence, source=source, weight=weight)
    for concept, relation, target, sentence, source, weight in [
        ("spoon", "UsedFor", "stir", "A spoon is used for stirring soup.", "notes", 1),
        ("spoon", "IsA", "utensil", "A spoon is a utensil.", "notes", 0.9),
        ("spoon", "MadeOf", "steel", "Spoons are made of steel.", "web", 0.5),
        ("knife", "IsA", "utensil", "A knife is a utensil.", "notes", 1),
        ("knife", "MadeOf", "steel", "Knives are made of steel.", "web", 0.5),
        ("knife", "UsedFor", "cut", "A knife cuts bread.", "notes", 1),
        ("utensil", "IsA", "tool", "A utensil is a tool.", "notes", 1),
        ("bowl", None, None, "A bowl holds soup and a teaspoon.", "notes", 1),
        ("mouse (computer)", "UsedFor", "click", "A mouse clicks.", "notes", 1),
        ("mouse (animal)", "Desires", "cheese", "Mice like cheese.", "web", 0.7),
        (None, None, None, "=1+1 is not soup, \x1b[31m'\"[bold]naïve 日本.", "odd", 0.1),
    ]
]


@pytest.fixture
def store(any_kb):
    with open_store(any_kb) as opened:
        yield opened


@pytest.fixture(scope="session")
def kitchen_facts():
    return MentionFinder(CONCEPTS).annotate(fact_table(FACTS))


@pytest.fixture(scope="session")
def kitchen_folder(tmp_path_factory, kitchen_facts):
    """Shared by the tests that only read, so that its Ladybug file is built once."""
    folder = tmp_path_factory.mktemp("kitchen")
    open_store(folder).add(kitchen_facts, CONCEPTS)
    return folder


@pytest.fixture
def kitchen(any_kb, kitchen_folder, kitchen_facts):
    """A small graph on each store in turn. Do not change it."""
    with open_store(any_kb if "://" in any_kb else kitchen_folder) as opened:
        opened.add(kitchen_facts, CONCEPTS)
        yield opened
