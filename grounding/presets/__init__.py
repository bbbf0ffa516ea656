"""The models that kbground can train and run, built from one set of parts."""

from .base import Preset, Tools, Verdict

__all__ = ["Preset", "Tools", "Verdict", "preset_class"]


def preset_class(name: str) -> type[Preset]:
    from ...kg.errors import InputError

    if name == "default":
        from .default import DefaultPreset

        return DefaultPreset
    raise InputError(f"unknown preset {name!r}")
