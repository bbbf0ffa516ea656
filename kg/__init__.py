"""Facts, concepts and the stores that hold them."""
