"""The loop, on a small regression with dropout and noisy examples."""

import atexit
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from tensorboardX.proto.event_pb2 import Event

from kbground.grounding.training import TrainingConfig, fit, read_config
from kbground.grounding.training.checkpoint import CHECKPOINT
from kbground.grounding.training.config import overlay, parse_option
from kbground.kg.errors import InputError, KbgroundError

POINTS = np.random.default_rng(0).normal(size=(41, 1, 3)).astype(np.float32)


class Regression(torch.nn.Module):
    def __init__(self, dropout=0.0, seed=0):
        super().__init__()
        torch.manual_seed(seed)
        self.line, self.spare = torch.nn.Linear(3, 1), torch.nn.Linear(3, 1)
        self.dropout = torch.nn.Dropout(dropout)

    def forward(self, batch):
        error = self.line(self.dropout(batch["x"])) - batch["y"]
        return {"error": error.square().mean(), "spare": self.spare(batch["x"]).square().mean()}


def examples(sign=1.0, noise=0.0):
    return [lambda x=x: {"x": x, "y": sign * x[:, :1] + noise * np.random.normal()} for x in POINTS]


def collate(cases):
    return {key: np.concatenate([case[key] for case in cases]) for key in cases[0]}


def config(**options):
    return TrainingConfig(**{"epochs": 4, "batch_size": 8, "learning_rate": 0.05} | options)


def same_weights(first, second):
    return all(torch.equal(a, b) for a, b in zip(first.parameters(), second.parameters(), strict=True))


def killed_after(batches):
    remaining = iter(range(batches))

    def collate_until_killed(cases):
        if next(remaining, None) is None:
            raise KeyboardInterrupt
        return collate(cases)

    return collate_until_killed


def test_learns_and_a_weight_of_zero_only_logs_its_loss():
    network = Regression()
    progress = fit(network, examples(), collate, config(epochs=12, loss_weights={"spare": 0}))
    last = progress.reports[-1].training
    assert network.line.weight[0].tolist() == pytest.approx([1, 0, 0], abs=0.05)
    assert same_weights(network.spare, Regression().spare)
    assert last["spare"] > 0.01 and last["total"] == last["error"] and progress.step == 12 * 6


@pytest.mark.parametrize("optimizer", ["adamw", "adam", "sgd"])
@pytest.mark.parametrize("batches", [3, 14, 29])
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(tmp_path, optimizer, batches):
    options = config(optimizer=optimizer, schedule="cosine", warmup=0.1, clip_norm=1, checkpoint_seconds=0)
    data, validation = examples(noise=0.1), examples()[:16]
    unbroken, resumed = Regression(0.3), Regression(0.3, seed=5)
    expected = fit(unbroken, data, collate, options, validation)
    with pytest.raises(KeyboardInterrupt):
        fit(Regression(0.3), data, killed_after(batches), options, validation, folder=tmp_path)
    progress = fit(resumed, data, collate, options, validation, folder=tmp_path)
    assert same_weights(resumed, unbroken) and progress.best_loss == expected.best_loss


def test_the_seed_decides_the_run():
    networks = [Regression(0.3) for _ in range(3)]
    for network, seed in zip(networks, (1, 1, 2), strict=True):
        fit(network, examples(), collate, config(seed=seed))
    assert same_weights(networks[0], networks[1]) and not same_weights(networks[0], networks[2])


def test_checkpoints_of_other_runs_newer_versions_and_damaged_ones_are_refused(tmp_path):
    def resume(run):
        fit(Regression(), examples(), collate, config(checkpoint_seconds=0), folder=tmp_path, run=run)

    resume("first")
    with pytest.raises(InputError, match="other data, facts or options"):
        resume("second")
    save_file({}, tmp_path / CHECKPOINT, {"format": "99"})
    with pytest.raises(InputError, match="newer kbground"):
        resume("first")
    (tmp_path / CHECKPOINT).write_bytes(b"half a file")
    with pytest.raises(InputError, match="damaged"):
        resume("first")


def test_stops_early_with_the_best_weights_and_halves_the_rate_on_a_plateau():
    options = config(epochs=30, patience=3, schedule="plateau", decay=0.5, learning_rate=0.02)
    network, after_one_epoch = Regression(), Regression()
    progress = fit(network, examples(), collate, options, validation=examples(sign=-9))
    fit(after_one_epoch, examples(), collate, options.model_copy(update={"epochs": 1}))
    assert [report.learning_rate for report in progress.reports] == [0.02, 0.02, 0.02, 0.01]
    assert progress.best_step == 6 and same_weights(network, after_one_epoch)


def test_a_loss_that_is_not_finite_stops_the_run_and_names_every_term():
    with pytest.raises(KbgroundError, match=r"not finite \(total nan, error nan, spare 0\."):
        fit(Regression(), examples(sign=float("nan")), collate, config())


def test_logs_each_loss_for_tensorboard(tmp_path):
    progress = fit(Regression(), examples(), collate, config(), examples(), folder=tmp_path)
    logged = {}
    for path in (tmp_path / "logs").iterdir():
        records = path.read_bytes()
        while records:
            (length,) = struct.unpack_from("<Q", records)
            event, records = Event.FromString(records[12 : 12 + length]), records[16 + length :]
            logged |= {(value.tag, event.step): value.simple_value for value in event.summary.value}
    for report in progress.reports:
        assert logged["training/error", report.step] == pytest.approx(report.training["error"])
        assert logged["validation/total", report.step] == pytest.approx(report.validation["total"])


def test_runs_of_one_process_may_differ_in_precision():
    networks = [Regression() for _ in range(3)]
    for network, precision in zip(networks, ("float32", "bf16", "float32"), strict=True):
        fit(network, examples(), collate, config(precision=precision))
    assert same_weights(networks[0], networks[2]) and not same_weights(networks[0], networks[1])


def test_schedules():
    paper = TrainingConfig(learning_rate=4e-4, schedule="steps")
    rates = [paper.rate(step, 30_000, 0) for step in (0, 7999, 8000, 16_000, 29_999)]
    assert rates == pytest.approx([4e-4, 4e-4, 4e-5, 4e-6, 4e-7])
    cosine = TrainingConfig(learning_rate=1, schedule="cosine", warmup=0.2)
    assert [cosine.rate(step, 10, 0) for step in (0, 1, 2, 6)] == pytest.approx([0.5, 1, 1, 0.5])


def test_a_configuration_file_is_checked_and_laid_over_the_defaults(tmp_path):
    path = tmp_path / "run.toml"
    path.write_bytes(b"\xef\xbb\xbfepochs = 2\r\n[loss_weights]\r\nlanguage = 0\r\n")
    flags = map(parse_option, ["ablation.filter=soft", "learning_rate = 1e-2"])
    assert overlay({"epochs": 9, "loss_weights": {"box": 2}}, read_config(path), *flags) == {
        "epochs": 2,
        "loss_weights": {"box": 2, "language": 0},
        "ablation": {"filter": "soft"},
        "learning_rate": 0.01,
    }
    assert TrainingConfig.model_validate(parse_option("optimizer=AdamW")).optimizer == "adamw"
    problems = {
        "epoch = 2": "epoch: unknown; the options are seed, epochs",
        "epochs = 0": "greater than 0",
        "a =": "line 1",
        "warmup = nan": "warmup",
    }
    for text, problem in problems.items():
        path.write_text(text + "\n")
        with pytest.raises(InputError, match=f"run.toml.*{problem}"):
            read_config(path)


def shared_run():
    """41 examples in batches of 8 leave a last batch that is too small to share."""
    network = Regression()
    progress = fit(network, examples(), collate, config(optimizer="sgd", clip_norm=1), examples()[:20])
    return network.state_dict() | {"loss": torch.tensor(progress.best_loss)}


def test_two_processes_train_as_one_does(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    launch = [Path(sys.executable).with_name("accelerate"), "launch", "--multi_gpu", "--num_processes=2"]
    options = ["--main_process_ip=127.0.0.1", f"--main_process_port={port}"]
    subprocess.run([*launch, *options, __file__, tmp_path], check=True, timeout=300)
    for process in range(2):
        torch.testing.assert_close(load_file(tmp_path / f"{process} of 2"), dict(shared_run()))
        # A Gloo thread that is left aborts only one exit in very many, so the threads are what is checked.
        assert "gloo" not in (tmp_path / f"threads of {process}").read_text()


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_mixed_precision_learns(precision):
    fit(network := Regression(), examples(), collate, config(epochs=12, precision=precision))
    assert network.line.weight.is_cuda and abs(network.line.weight[0, 0].item() - 1) < 0.1


def write_thread_names(path):
    path.write_text("".join(name.read_text() for name in Path("/proc/self/task").glob("*/comm")))


if __name__ == "__main__":
    atexit.register(write_thread_names, Path(sys.argv[1], f"threads of {os.environ['RANK']}"))
    shared_run()  # A second run must find the process group still there.
    weights = shared_run()
    save_file(
        weights, f"{sys.argv[1]}/{torch.distributed.get_rank()} of {torch.distributed.get_world_size()}"
    )
