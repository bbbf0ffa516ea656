"""What all requests share: the store, the loaded models and the threads that run them."""

import os
from contextlib import suppress
from typing import Annotated

import numpy as np
from fastapi import Depends, Request

from ...grounding import Grounder
from ...kg.errors import InputError
from ...retrieval import FactRetriever
from ...retrieval.modes import Mode
from . import limits
from .metrics import Metrics
from .queueing import Lane
from .scenes import SceneCache


class Engine:
    def __init__(self, grounder: Grounder, search_mode: Mode) -> None:
        self.grounder = grounder
        self.store = grounder.store
        self.retriever = FactRetriever(self.store, grounder.tools.device)
        self.search_mode: Mode = search_mode
        self.metrics = Metrics()
        self.scenes = SceneCache(grounder, limits.SCENE_CACHE_BYTES, self.metrics)
        # Past a few threads the interpreter's lock decides, and the models use all cores anyway.
        threads = min(4, max(2, os.cpu_count() or 1))
        # One photo at a time also bounds the memory that decoding takes.
        self.looking = Lane("looking", 1)
        self.grounding = Lane("grounding", threads)
        self.searching = Lane("searching", threads)
        self.exploring = Lane("exploring", threads)
        self.querying = Lane("querying", 2)
        self.probing = Lane("probing", 1)

    def warm_up(self) -> None:
        """Models and indexes load on first use: be that first use, so that no request waits for them."""
        # Noise, because a photo in the feature cache would not load the detector.
        noise = np.random.default_rng().integers(256, size=(16, 256, 3), dtype=np.uint8)
        with suppress(InputError):  # A knowledge base with nothing visible can still be searched.
            self.grounder.ground(noise, "the red thing to drink from")
        self.retriever.search("what holds water", mode=self.search_mode)


async def _engine(request: Request) -> Engine:
    return request.app.state.engine


Shared = Annotated[Engine, Depends(_engine)]
