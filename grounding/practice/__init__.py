"""Training cases that are generated from boxes and from the graph, and need no labelled target."""
