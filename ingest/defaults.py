"""Defaults that the command line shows without loading the jobs."""

CONCEPTNET_URL = "https://s3.amazonaws.com/conceptnet/downloads/2019/edges/conceptnet-assertions-5.7.0.csv.gz"
MAX_SENTENCES = 50
