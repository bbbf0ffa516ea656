"""Pretrained models from the Hugging Face hub: downloaded once, then used without the network."""

from pathlib import Path

from ..kg.errors import UnavailableError
from ..kg.progress import announce

_FILES = ["*.json", "*.txt", "model.safetensors"]
_MEGABYTES = {
    "google/owlvit-base-patch32": 615,
    "sentence-transformers/all-MiniLM-L6-v2": 92,
    "sentence-transformers/all-MiniLM-L12-v2": 134,
    "sentence-transformers/all-mpnet-base-v2": 439,
    "cross-encoder/ms-marco-MiniLM-L6-v2": 92,
    "timm/vgg16.tv_in1k": 553,
}


def pretrained_folder(name: str) -> Path:
    """The local folder of a hub model. Only safetensors weights are fetched, never a pickle."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    if Path(name).is_dir():
        return Path(name)
    weights = try_to_load_from_cache(name, "model.safetensors")
    if isinstance(weights, str):
        return Path(weights).parent
    size = f" ({_MEGABYTES[name]} MB)" if name in _MEGABYTES else ""
    announce(f"Downloading {name}{size} from huggingface.co. Later runs need no network.")
    try:
        # Weights come last, so that their presence means that the folder is whole.
        snapshot_download(name, allow_patterns=_FILES[:-1])
        return Path(snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:
        raise UnavailableError(f"cannot download {name} from huggingface.co: {error}") from error


def quiet_transformers() -> None:
    """Keep loading reports and bars of transformers off the user's terminal."""
    from transformers.utils import logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()


def tokenizer_file(name: str) -> Path:
    """The model's tokenizer as one file of the `tokenizers` library, which loads without transformers."""
    from .runtime import built_once

    def build(path: Path) -> None:
        from transformers import AutoTokenizer

        AutoTokenizer.from_pretrained(pretrained_folder(name)).backend_tokenizer.save(str(path))

    return built_once(f"{name}.tokenizer.json", build)
