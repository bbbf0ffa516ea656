"""Grounding over HTTP. Photos come only as uploads: no path or URL in a request is ever opened."""

import base64
import io
from collections.abc import Callable
from typing import Annotated, Any, Self, TypeVar

from fastapi import APIRouter, Form, HTTPException, Request, UploadFile
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_validator, model_validator
from starlette.datastructures import UploadFile as Uploaded
from starlette.formparsers import MultiPartParser

from ...grounding import Result, Scene
from ...grounding.cases import MAX_BOXES_BYTES, MAX_PHRASE_LENGTH, check_phrase, parse_boxes
from ...grounding.grounder import DEFAULT_TOP
from ...grounding.photos import Photo
from ...kg.errors import InputError
from . import limits
from .engine import Engine, Shared
from .errors import Problem

T = TypeVar("T")

# A phone's photo fits. Past this size, each piece of an upload goes through a thread to a temporary file.
MultiPartParser.spool_max_size = limits.UPLOAD_BYTES_IN_MEMORY

router = APIRouter(
    prefix="/v1",
    tags=["ground"],
    form_limits={"max_files": 2, "max_fields": 4 * limits.MAX_BATCH},
    responses={404: {"model": Problem, "description": "The photo_id is unknown: send the photo again."}},
)

Phrase = Annotated[
    str,
    Field(min_length=1, max_length=MAX_PHRASE_LENGTH, examples=["something to stir with"]),
    AfterValidator(check_phrase),
]
_MULTIPART = "multipart/form-data"


class _PhotoForm(BaseModel):
    model_config = ConfigDict(extra="forbid")

    @field_validator("photo", mode="before", check_fields=False)
    @classmethod
    def _is_a_file(cls, photo: Any) -> Any:
        if not isinstance(photo, Uploaded | None):
            raise ValueError(
                "upload the file itself (with curl: -F photo=@FILE); paths and URLs are not opened"
            )
        return photo


class UploadForm(_PhotoForm):
    photo: UploadFile
    preview: bool = Field(False, description="Also return the photo as an upright, reduced JPEG.")


class _QuestionForm(_PhotoForm):
    photo: UploadFile | None = None
    photo_id: str | None = Field(None, description="From /v1/photos, in place of the photo.")
    boxes: str | UploadFile | None = Field(
        None, description='Your own candidates: a JSON list of {"xyxy": [...], "label": optional}.'
    )
    top: int = Field(DEFAULT_TOP, ge=1, le=limits.MAX_RESULTS)
    all: bool = Field(False, description="Every object that fits the phrase, in place of the top ones.")

    @model_validator(mode="after")
    def _one_photo(self) -> Self:
        if (self.photo is None) == (self.photo_id is None):
            raise ValueError("give either photo or photo_id")
        return self


class GroundForm(_QuestionForm):
    phrase: Phrase


class GroundManyForm(_QuestionForm):
    phrase: list[Phrase] = Field(min_length=1, max_length=limits.MAX_BATCH, description="One field each.")


class SeenPhoto(BaseModel):
    """Boxes refer to `width` and `height`: the full photo, after EXIF rotation. `preview` is a data: URL."""

    photo_id: str
    width: int
    height: int
    preview: str | None


@router.post("/ground")
async def ground(
    form: Annotated[GroundForm, Form(media_type=_MULTIPART)], engine: Shared, request: Request
) -> Result:
    """Find what a phrase means in a photo."""
    await _refuse_repeats(request, "phrase", "give one here, or several to /v1/ground/many")
    return (await _results(engine, request, form, [form.phrase]))[0]


@router.post(
    "/ground/many",
    openapi_extra={"requestBody": {"content": {_MULTIPART: {"encoding": {"phrase": {"explode": True}}}}}},
)
async def ground_many(
    form: Annotated[GroundManyForm, Form(media_type=_MULTIPART)], engine: Shared, request: Request
) -> list[Result]:
    """One result for each phrase, in their order."""
    return await _results(engine, request, form, form.phrase)


@router.post("/photos")
async def upload_photo(
    form: Annotated[UploadForm, Form(media_type=_MULTIPART)], engine: Shared, request: Request
) -> SeenPhoto:
    """Send a photo once, then ask about it by `photo_id` for as long as it stays in the cache."""

    def described(scene: Scene) -> SeenPhoto:
        assert scene.photo is not None
        preview = _data_url(scene.photo) if form.preview else None
        return SeenPhoto(
            photo_id=scene.photo.digest, width=scene.size[0], height=scene.size[1], preview=preview
        )

    return await _with_scene(engine, request, form.photo, None, described)


async def _refuse_repeats(request: Request, field: str, advice: str) -> None:
    """FastAPI would take the last one, and drop the others unsaid."""
    if len((await request.form()).getlist(field)) > 1:
        raise InputError(f"{field}: {advice}")


async def _results(engine: Engine, request: Request, form: _QuestionForm, phrases: list[str]) -> list[Result]:
    def answers(scene: Scene) -> list[Result]:
        return [engine.grounder.ground(scene, phrase, top=form.top, every=form.all) for phrase in phrases]

    boxes = await form.boxes.read(MAX_BOXES_BYTES + 1) if isinstance(form.boxes, Uploaded) else form.boxes
    return await _with_scene(engine, request, form.photo or form.photo_id or "", boxes, answers)


async def _with_scene(
    engine: Engine,
    request: Request,
    photo: UploadFile | str,
    boxes_json: str | bytes | None,
    use: Callable[[Scene], T],
) -> T:
    """A known photo and a bad one are answered without queueing behind new photos."""
    await _refuse_repeats(request, "photo", "send one in each request")
    scenes = engine.scenes

    def opened() -> Photo:
        if not isinstance(photo, str):
            photo.file.seek(0)
            return scenes.open(photo.file.read())
        if (scene := scenes.get(photo)) and scene.photo:
            return scene.photo
        raise HTTPException(404, "the photo_id is unknown or has left the cache; send the photo again")

    def answer_if_seen() -> T | None:
        scene = scenes.get(opened().digest, boxes)
        return use(scene) if scene else None

    boxes = None if boxes_json is None else parse_boxes(boxes_json)
    answer = await engine.grounding.run(request, answer_if_seen)
    if answer is None:
        # Opened anew, so that a large upload waits on disk and not in memory.
        answer = await engine.looking.run(request, lambda: use(scenes.look(opened(), boxes)))
    return answer


def _data_url(photo: Photo) -> str:
    jpeg = io.BytesIO()
    photo.image.save(jpeg, "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
