"""Users' Cypher on either store: read-only, with a deadline and a row cap. See `run.run_cypher`."""
