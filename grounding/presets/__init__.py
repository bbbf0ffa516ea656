"""The models that kbground can train and run, built from one set of parts."""

from ...kg.errors import InputError
from .base import Preset, Tools, Verdict

__all__ = ["Preset", "Tools", "Verdict", "preset_class"]


def preset_class(name: str) -> type[Preset]:
    """Imported on demand: the papers' presets need torch."""
    if name == "default":
        from .default import DefaultPreset

        return DefaultPreset
    if name in ("ecifa", "ecifa-small"):
        from .ecifa import EcifaPreset, SmallEcifaPreset

        return EcifaPreset if name == "ecifa" else SmallEcifaPreset
    if name in ("earn", "earn-small"):
        from .earn import EarnPreset, SmallEarnPreset

        return EarnPreset if name == "earn" else SmallEarnPreset
    raise InputError(f"unknown preset {name!r}: use default, ecifa, ecifa-small, earn or earn-small")
