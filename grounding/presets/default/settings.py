"""The default model's sizes and thresholds."""

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt


class DefaultSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    encoding_width: PositiveInt = 384
    hidden: PositiveInt = 96
    adapter_rank: PositiveInt = 4
    """Directions in which training may bend a phrase. With dozens, it learns its categories by heart."""
    memory: PositiveInt = 16
    top_k: PositiveInt = 8
    hops: PositiveInt = 2
    refuse_above: float = Field(0.5, gt=0, le=1)
    """`found` is false when the chance that nothing is meant exceeds this."""
    refuse_labelled_above: float = Field(0.12, gt=0, le=1)
    """The same where every box has a label, and the detector's misses are no cause for doubt."""
    own_fact_bonus: float = Field(0.6, ge=0)
    """Extra weight for the coarse score of a user's own facts. Their subjects are unlike training's."""
    temperature: PositiveFloat = 1.25
    """Softens the scores of detected boxes, which training leaves too sure."""
    practice: float = Field(1.0, ge=0)
    """Scales the number of generated training cases."""
    photo_repeats: PositiveInt = 2
    """How often an epoch shows each case that has a photo, when most cases have none."""
    held_out: tuple[str, ...] = ()
    """Things that no generated case may be about."""
