"""The terms that each source's facts come under."""

CONCEPTNET = "CC BY-SA 4.0"
# Text from before June 2023 is under version 3.0, later text under 4.0, and a dump does not say which.
WIKIPEDIA = "CC BY-SA 3.0/4.0"
WEBCHILD = "WebChild terms (MPI Informatics)"
