"""Phrases that single out a box by a colour that its pixels have, or lack."""

import random

import numpy as np

from ..colours import NAMES
from .cases import Clue


def colour_clue(shares: np.ndarray, peers: list[int], person: bool, rng: random.Random) -> Clue | None:
    """`shares` (boxes, zones, colours) comes from `ColourMap`. A person goes by the colour of their top."""
    own = shares[peers, 3 if person else 1]
    has, lacks = own > 0.4, own < 0.12
    options = [
        (name, affirmed, peers[chosen[:, colour].argmax()])
        for colour, name in enumerate(NAMES)
        for affirmed, chosen, rest in ((True, has, lacks), (False, lacks, has))
        if chosen[:, colour].sum() == 1 and rest[:, colour].sum() == len(peers) - 1 > 0
    ]
    if not options:
        return None
    name, affirmed, target = rng.choice(options)
    if person:
        wearing = rng.choice([f"in {name}", f"wearing {name}", f"in a {name} shirt", f"wearing a {name} top"])
        return Clue("", wearing if affirmed else f"{rng.choice(['not', 'who is not'])} {wearing}", target)
    if affirmed:
        return Clue(name, "", target) if rng.random() < 0.7 else Clue("", f"that is {name}", target)
    return Clue(
        "", rng.choice([f"that is not {name}", f"that isn't {name}", f"but not the {name} one"]), target
    )
