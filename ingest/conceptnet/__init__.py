"""ConceptNet: its dump of assertions, and their wording."""
