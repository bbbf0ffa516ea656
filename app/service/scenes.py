"""The photos seen lately, so that another phrase on one of them skips decoding and detection."""

from collections.abc import Sequence
from threading import Lock

from cachetools import LRUCache

from ...grounding import Box, Grounder, Scene
from ...grounding.photos import Photo, load_photo
from .metrics import Metrics

_BYTES_PER_SCENE = 3 << 20
_BYTES_PER_BOX = 16 << 10
_BYTES_PER_PIXEL = 4

Boxes = Sequence[Box] | None


class SceneCache:
    """Scenes by the photo's digest and the user's boxes. The least recently used go first."""

    def __init__(self, grounder: Grounder, max_bytes: int, metrics: Metrics) -> None:
        self._grounder = grounder
        self._scenes: LRUCache[tuple[str, tuple[Box, ...]], Scene] = LRUCache(max_bytes, _estimated_bytes)
        self._lock = Lock()
        self._looks = metrics.looks
        metrics.cache_bytes.set_function(lambda: self._scenes.currsize)

    def open(self, content: bytes) -> Photo:
        """Checks the header and takes the digest, without decoding."""
        return load_photo(content, self._grounder.tools.observer.detector.longest_side)

    def get(self, digest: str, boxes: Boxes = None) -> Scene | None:
        with self._lock:
            scene = self._scenes.get((digest, tuple(boxes or ())))
        if scene is None or (fresh := self._grounder.refreshed(scene)) is scene:
            return scene
        # In place of the old scene, which would keep the old facts in memory.
        return self._kept(digest, boxes, fresh)

    def look(self, photo: Photo, boxes: Boxes = None) -> Scene:
        if scene := self.get(photo.digest, boxes):  # A request ahead in the queue had the same photo.
            return scene
        self._looks.inc()
        return self._kept(photo.digest, boxes, self._grounder.look(photo, boxes))

    def _kept(self, digest: str, boxes: Boxes, scene: Scene) -> Scene:
        _estimated_bytes(scene)  # Decodes the photo, which must not happen under the lock.
        with self._lock:
            self._scenes[digest, tuple(boxes or ())] = scene
        return scene


def _estimated_bytes(scene: Scene) -> int:
    """Once decoded, a photo holds its reduced pixels and lets go of the file's bytes."""
    width, height = scene.photo.image.size if scene.photo else (0, 0)
    return _BYTES_PER_SCENE + _BYTES_PER_BOX * len(scene.boxes) + _BYTES_PER_PIXEL * width * height
