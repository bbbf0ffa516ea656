"""Runs a frozen torch module on arrays: as it is on a GPU, and through ONNX Runtime on a CPU.

The export is made once and cached, so later processes on a CPU never import torch.
"""

import logging
import os
import re
import tempfile
import warnings
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from ctypes import CDLL
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from filelock import FileLock

from ..kg.errors import InputError
from ..kg.paths import cache_dir
from ..kg.progress import announce

if TYPE_CHECKING:
    import torch

Arrays = Mapping[str, np.ndarray]
Runner = Callable[[Arrays], list[np.ndarray]]

# int8 scales each activation tensor as a whole: quickest, but a row's result depends on its batch.
# int8-blocks scales short runs of each row: closer to float32, and nearly independent of the batch.
Precision = Literal["float32", "int8", "int8-blocks"]

_OPSET = 20
_exporting = Lock()  # torch's exporter keeps global state.


@dataclass(frozen=True)
class Exportable:
    """A module that returns a tuple of tensors, with example inputs in the order that it takes them."""

    module: "torch.nn.Module"
    example: Arrays
    dynamic_axes: Mapping[str, list[int]]


def choose_device(device: str | None = None) -> str:
    """Check the user's choice of device, or pick the best one present."""
    if device is None:
        return "cuda" if _cuda_devices() else "cpu"
    cuda = re.fullmatch(r"cuda(?::(\d+))?", device)
    if device != "cpu" and not cuda:
        raise InputError(f"unknown device {device!r}: use cpu, cuda or cuda:N")
    if cuda and int(cuda[1] or 0) >= _cuda_devices():
        raise InputError(f"device {device} is not present")
    return device


@cache
def _cuda_devices() -> int:
    try:  # Importing torch costs seconds, so first ask whether there is a driver at all.
        CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count()


def load_runner(
    name: str, build: Callable[[], Exportable], device: str, precision: Precision = "float32"
) -> Runner:
    """`name` identifies the export in the cache: it must change whenever the module's weights or code do."""
    if device != "cpu":
        return torch_runner(build(), device, half=precision != "float32")
    import onnxruntime

    path = built_once(f"{name}.{precision}.onnx", lambda path: _export(name, build, precision, path))
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS") or 0)
    # Several sessions take turns in one request; idle threads that spin would starve the next one.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    slower = ["SkipLayerNormFusion"]  # The fused kernel takes several times as long as its two parts.
    session = onnxruntime.InferenceSession(
        path, options, ["CPUExecutionProvider"], disabled_optimizers=slower
    )
    inputs = [declared.name for declared in session.get_inputs()]
    return lambda arrays: [np.asarray(out) for out in session.run(None, {key: arrays[key] for key in inputs})]


def torch_runner(exportable: Exportable, device: str, half: bool = False) -> Runner:
    import torch

    module = exportable.module.to(device).eval()

    def run(arrays: Arrays) -> list[np.ndarray]:
        tensors = [torch.tensor(arrays[key], device=device) for key in exportable.example]
        with torch.inference_mode(), torch.autocast(torch.device(device).type, enabled=half):
            return [output.float().cpu().numpy() for output in module(*tensors)]

    return run


def built_once(name: str, build: Callable[[Path], None]) -> Path:
    """A file in the cache, built by one process only and never seen half written."""
    path = cache_dir() / "models" / re.sub(r"[^\w.-]+", "--", name)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{path}.lock"), tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            if not path.exists():
                build(Path(scratch, path.name))
                Path(scratch, path.name).replace(path)
    return path


def _export(name: str, build: Callable[[], Exportable], precision: Precision, path: Path) -> None:
    with _exporting, warnings.catch_warnings(action="ignore"), ExitStack() as undo:
        import torch

        exporter: Any = torch.onnx
        exporter.register_custom_op_symbolic("aten::scatter_reduce", _scatter_maximum, _OPSET)
        undo.callback(exporter.unregister_custom_op_symbolic, "aten::scatter_reduce", _OPSET)
        exportable = build()
        announce(f"Preparing {name} for this CPU (once).")
        torch.onnx.export(
            exportable.module.eval(),
            tuple(torch.tensor(array) for array in exportable.example.values()),
            str(path),
            input_names=list(exportable.example),
            dynamic_axes={
                key: {axis: f"{key}_{axis}" for axis in axes} for key, axes in exportable.dynamic_axes.items()
            },
            opset_version=_OPSET,
            dynamo=False,
        )
    del exportable
    if precision != "float32":
        _quantize(path, precision)


def _scatter_maximum(graph: Any, start: Any, _axis: Any, index: Any, values: Any, *_: Any) -> Any:
    """For `grouped_max`. torch's own translation adds two branches, which cost more than the operation."""
    return graph.op("ScatterElements", start, index, values, axis_i=0, reduction_s="max")


def _quantize(path: Path, precision: Precision) -> None:
    # The quantizers chatter, and configure the root logger if it has no handler.
    silenced, placeholder = logging.root.manager.disable, logging.NullHandler()
    logging.disable(logging.WARNING)
    logging.root.addHandler(placeholder)
    try:
        import onnx
        from onnxruntime.quantization import quantize_dynamic

        if precision == "int8":
            # Layers on flat rows are the output heads: cheap, and the most hurt by rounding.
            heads = [f"{node.name}_MatMul" for node in onnx.load(path).graph.node if node.op_type == "Gemm"]
            # Seven-bit weights: eight overflow the 16-bit sums of CPUs without VNNI.
            quantize_dynamic(
                path, path, ["MatMul"], per_channel=True, reduce_range=True, nodes_to_exclude=heads
            )
            return
        from onnxruntime.quantization import matmul_nbits_quantizer as blocks

        settings = blocks.DefaultWeightOnlyQuantConfig(128, is_symmetric=True, accuracy_level=4, bits=8)
        quantizer = blocks.MatMulNBitsQuantizer(onnx.load(path), algo_config=settings)
        quantizer.process()
        onnx.save(quantizer.model.model, path)  # pyright: ignore[reportAttributeAccessIssue]
    finally:
        logging.root.removeHandler(placeholder)
        logging.disable(silenced)
