"""What users and datasets hand in: boxes, phrases and cases."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    field_validator,
    model_validator,
)

from ..kg.errors import InputError, LimitError

MAX_BOXES = 1000
MAX_PHRASE_LENGTH = 1000
MAX_BOXES_BYTES = 4 * 2**20

Coordinate = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-1e7, le=1e7)]
Xyxy = tuple[float, float, float, float]

_BOXES_FORM = 'a JSON list of {"xyxy": [x1, y1, x2, y2], "label": optional}'


def check_phrase(phrase: str) -> str:
    """Return the phrase, or refuse one that cannot be grounded."""
    if not isinstance(phrase, str):
        raise InputError(f"the phrase must be text, not {type(phrase).__name__}")
    if len(phrase) > MAX_PHRASE_LENGTH:
        raise LimitError(f"the phrase has {len(phrase):,} characters; the limit is {MAX_PHRASE_LENGTH:,}")
    if not any(character.isprintable() and not character.isspace() for character in phrase):
        raise InputError("the phrase is empty")
    try:
        phrase.encode()
    except UnicodeEncodeError:
        raise InputError("the phrase is not valid Unicode text") from None
    return phrase


class Box(BaseModel):
    """A region in pixels of the photo as it is displayed."""

    model_config = ConfigDict(frozen=True)

    xyxy: tuple[Coordinate, Coordinate, Coordinate, Coordinate]
    label: Annotated[str, Field(max_length=200)] | None = None

    def __init__(self, xyxy: Sequence[float], label: str | None = None) -> None:
        super().__init__(xyxy=xyxy, label=label)

    # Lets pydantic validate records itself, without calling the positional constructor above.
    __init__.__pydantic_base_init__ = True  # pyright: ignore[reportFunctionMemberAccess]

    @field_validator("xyxy")
    @classmethod
    def _has_area(cls, xyxy: Xyxy) -> Xyxy:
        x1, y1, x2, y2 = xyxy
        if x2 <= x1 or y2 <= y1:
            raise ValueError(f"needs x1 < x2 and y1 < y2, but is {list(xyxy)}")
        return xyxy

    @field_validator("label")
    @classmethod
    def _blank_is_no_label(cls, label: str | None) -> str | None:
        return " ".join((label or "").split()) or None


class Case(BaseModel):
    """One phrase about one photo. `targets`, `target_boxes`, `fact` and `kind` are labels."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    id: str
    expression: Annotated[str, AfterValidator(check_phrase)]
    image: Path | bytes | None = Field(default=None, repr=False)
    photo_id: str | None = None
    """"collection:id", such as "coco:42": the ids of different collections collide."""
    width: PositiveInt | None = None
    height: PositiveInt | None = None
    candidates: list[Box] = Field(default_factory=list, max_length=MAX_BOXES)
    targets: list[NonNegativeInt] | None = None
    """The candidates that are right. None when unlabelled; empty when none of them is."""
    target_boxes: list[Xyxy] = Field(default_factory=list)
    """Where the right answers are. By default, the boxes of `targets`."""
    fact: str | None = None
    kind: str | None = None
    source: str | None = None
    split: str | None = None

    @field_validator("image", mode="before")
    @classmethod
    def _text_is_a_path(cls, image: Any) -> Any:
        return Path(image) if isinstance(image, str) else image

    @model_validator(mode="after")
    def _locate_targets(self) -> Self:
        if self.targets and max(self.targets) >= len(self.candidates):
            raise ValueError(f"target {max(self.targets)} is not among the {len(self.candidates)} candidates")
        if self.targets and not self.target_boxes:
            object.__setattr__(self, "target_boxes", [self.candidates[index].xyxy for index in self.targets])
        return self

    @property
    def size(self) -> tuple[int, int] | None:
        """The (width, height) that the boxes refer to, where the data gives it."""
        return (self.width, self.height) if self.width and self.height else None

    @property
    def absent(self) -> bool:
        """The phrase describes nothing in the photo."""
        return self.targets == [] and not self.target_boxes


class BadCase(BaseModel):
    """A record that could not be used. `error` names its place and the cause."""

    model_config = ConfigDict(frozen=True)

    id: str
    error: str
    photo_id: str | None = None
    split: str | None = None


def first_problem(error: ValidationError) -> str:
    """A pydantic error in one line."""
    problem = error.errors(include_url=False, include_input=False)[0]
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in problem["loc"])
    message = problem["msg"].removeprefix("Value error, ")
    return f"{place.lstrip('.')}: {message}" if place else message


def parse_boxes(boxes: str | bytes | Sequence[Any], name: str = "boxes") -> list[Box]:
    """Check a user's boxes: JSON text, or a list of `Box`, of dicts or of four numbers each."""
    items: Any = _listed(boxes)
    if isinstance(items, str | bytes):
        if len(items) > MAX_BOXES_BYTES:
            raise LimitError(f"{name}: over the limit of {MAX_BOXES_BYTES >> 20} MB")
        try:
            items = json.loads(items)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name}: not valid JSON ({error}); expected {_BOXES_FORM}") from error
    if not isinstance(items, list | tuple):
        raise InputError(f"{name}: expected {_BOXES_FORM}")
    if not items:
        raise InputError(f"{name}: the list of boxes is empty")
    if len(items) > MAX_BOXES:
        raise LimitError(f"{name}: {len(items):,} boxes; the limit is {MAX_BOXES:,}")
    return [_parse_box(_listed(item), f"{name}: box {index}") for index, item in enumerate(items)]


def read_boxes(path: str | Path) -> list[Box]:
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_BOXES_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read the boxes ({error.strerror})") from error
    return parse_boxes(content, str(path))


def _listed(value: Any) -> Any:
    """Arrays and tensors, as detectors return them."""
    return value.tolist() if hasattr(value, "tolist") else value


def _parse_box(item: Any, place: str) -> Box:
    if isinstance(item, Box):
        return item
    if isinstance(item, list | tuple):
        item = {"xyxy": item}
    fields = (
        {str(key).lower(): _listed(value) for key, value in item.items()} if isinstance(item, dict) else {}
    )
    corners = fields.get("xyxy")
    if not isinstance(corners, list | tuple) or len(corners) != 4:
        raise InputError(f'{place}: needs "xyxy" with four numbers, [x1, y1, x2, y2] in pixels')
    if isinstance(fields.get("category"), str):  # A detector's class number is no label.
        fields.setdefault("label", fields["category"])
    try:
        return Box.model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{place}: {first_problem(error)}") from error
