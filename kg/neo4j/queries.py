"""The store's Cypher. Values travel only as parameters.

Each query returns one value: the driver reads one long list many times faster than as many rows.
"""

SCHEMA = (
    "CREATE CONSTRAINT kbground_store IF NOT EXISTS FOR (s:KbgroundStore) REQUIRE s.key IS UNIQUE",
    "CREATE CONSTRAINT kbground_concept IF NOT EXISTS FOR (c:Concept) REQUIRE c.name IS UNIQUE",
    "CREATE CONSTRAINT kbground_fact IF NOT EXISTS FOR (f:Fact) REQUIRE f.id IS UNIQUE",
    "CREATE INDEX kbground_added IF NOT EXISTS FOR (f:Fact) ON (f.added)",
    "CREATE INDEX kbground_visible IF NOT EXISTS FOR (c:Concept) ON (c.visible)",
    "CREATE INDEX kbground_alias IF NOT EXISTS FOR (a:KbgroundAlias) ON (a.name)",
    "CALL db.awaitIndexes(300)",
)

HEADER = "MATCH (s:KbgroundStore) RETURN properties(s)"
# Setting a property takes the node's lock until the transaction ends, so writers take turns.
LOCK = """
MERGE (s:KbgroundStore {key: 'store'}) ON CREATE SET s.format = $format, s.identity = randomUUID()
SET s.locked = true REMOVE s.locked
RETURN properties(s)
"""
SET_REVISION = "MATCH (s:KbgroundStore) SET s += $revision"

_FACTS = """
RETURN collect([f.id, f.concept, f.sentence, f.source, f.weight, f.url, f.license, f.relation, f.object,
                [(f)-[:MENTIONS]->(m) | m.name]])
"""
FACTS_ABOUT = "UNWIND $names AS name MATCH (:Concept {name: name})<-[:ABOUT]-(f)" + _FACTS
FACTS_BY_ID = "UNWIND $ids AS id MATCH (f:Fact {id: id})" + _FACTS
FACTS_ADDED = "MATCH (f:Fact) WHERE $after < f.added <= $until" + _FACTS
FACTS_PER_WRITE = """
MATCH (f:Fact) WHERE $after < f.added <= $until
WITH f.added AS added, count(*) AS facts ORDER BY added
RETURN collect([added, facts])
"""

_CONCEPTS = " RETURN collect([c.name, c.visible, c.aliases])"
CONCEPTS_NAMED = "UNWIND $names AS name MATCH (c:Concept {name: name})" + _CONCEPTS
CONCEPTS_CALLED = (
    """
CALL () {
  UNWIND $names AS name RETURN name
  UNION UNWIND $names AS alias MATCH (a:KbgroundAlias {name: alias}) RETURN a.concept AS name
}
MATCH (c:Concept {name: name})
"""
    + _CONCEPTS
)
VISIBLE_CONCEPTS = "MATCH (c:Concept {visible: true})" + _CONCEPTS
CONCEPTS_AFTER = "MATCH (c:Concept) WHERE c.name > $after WITH c ORDER BY c.name LIMIT $limit" + _CONCEPTS

LINKS = """
UNWIND $names AS name MATCH (c:Concept {name: name})
CALL (c) {
  MATCH (c)-[r:RELATED]-() MATCH (f:Fact {id: r.fact_id})
  RETURN [f.concept, f.relation, f.object, f.id, f.weight] AS link
  UNION ALL MATCH (c)<-[:ABOUT]-(f)-[:MENTIONS]->(m)
  RETURN [c.name, 'MENTIONS', m.name, f.id, f.weight] AS link
  UNION ALL MATCH (c)<-[:MENTIONS]-(f) WHERE f.concept IS NOT NULL
  RETURN [f.concept, 'MENTIONS', c.name, f.id, f.weight] AS link
}
RETURN collect(DISTINCT link)
"""

STATS = """
RETURN {
  concepts: COUNT { (:Concept) },
  visible: COUNT { (:Concept {visible: true}) },
  mentions: COUNT { ()-[:MENTIONS]->() },
  related: COUNT { ()-[:RELATED]->() },
  sources: COLLECT { MATCH (f:Fact) WITH f.source AS source, count(*) AS facts RETURN [source, facts] }
}
"""

KNOWN_IDS = "MATCH (f:Fact) WHERE f.id IN $ids RETURN collect(f.id)"
PUT_CONCEPTS = """
UNWIND $rows AS row
MERGE (c:Concept {name: row[0]}) SET c.visible = row[1], c.aliases = row[2]
FOREACH (alias IN row[3] | CREATE (:KbgroundAlias {name: alias, concept: row[0]}))
"""
# Each concept is looked up once, and rows name concepts by their place in $names. The lock makes CREATE safe.
CREATE_FACTS = """
UNWIND $names AS name
MERGE (c:Concept {name: name}) ON CREATE SET c.visible = false, c.aliases = []
WITH collect(c) AS concepts
FOREACH (row IN $rows |
  CREATE (f:Fact {id: row[0], concept: $names[row[1]], sentence: row[2], source: row[3], weight: row[4],
                  url: row[5], license: row[6], relation: row[7], object: $names[row[8]], added: $added})
  FOREACH (c IN concepts[row[1]..row[1] + 1] |
    CREATE (f)-[:ABOUT]->(c)
    FOREACH (o IN CASE WHEN row[7] IS NOT NULL THEN concepts[row[8]..row[8] + 1] END |
      CREATE (c)-[:RELATED {relation: row[7], fact_id: row[0]}]->(o)))
  FOREACH (m IN [place IN row[9] | concepts[place]] | CREATE (f)-[:MENTIONS]->(m)))
"""

IDS_OF_SOURCE = "MATCH (f:Fact) WHERE $after < f.added <= $until AND f.source = $source RETURN collect(f.id)"
DELETE_RELATED = """
UNWIND $ids AS id MATCH (f:Fact {id: id})
MATCH (c:Concept {name: f.concept}), (o:Concept {name: f.object})
WITH c, o, id MATCH (c)-[r:RELATED {fact_id: id}]->(o) DELETE r
"""
DELETE_FACTS = "UNWIND $ids AS id MATCH (f:Fact {id: id}) DETACH DELETE f"
UNUSED_CONCEPTS = (
    "UNWIND $names AS name MATCH (c:Concept {name: name}) WHERE NOT EXISTS { (c)--() }" + _CONCEPTS
)
DELETE_CONCEPTS = """
UNWIND $names AS name MATCH (c:Concept {name: name})
CALL (c) { UNWIND c.aliases AS alias MATCH (a:KbgroundAlias {name: alias, concept: c.name}) DELETE a }
DELETE c
"""
