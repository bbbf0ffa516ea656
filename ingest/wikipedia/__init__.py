"""Wikipedia: articles from dumps, datasets and the live API, and the facts in them."""
