"""The training loop. It is seeded, resumes from its own checkpoint, and runs under `torchrun` as it does alone."""

import math
import os
import pickle
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, distributed, nn
from torch.optim.swa_utils import AveragedModel
from torch.utils.data import DataLoader
from tqdm import tqdm

from model.config import ModelConfig
from model.encoder.estimate import Estimate
from model.encoder.loading import build_encoder, load_encoder
from model.errors import InputError
from model.files import replacing
from training.data.batches import Batches, stacked
from training.data.sources import gather
from training.export import export_onnx, save_weights
from training.losses import PAPER_WEIGHTS, paper_losses
from training.objective import paper_objective, production_objective
from training.progress import write_curves, write_samples

CHECKPOINT_FORMAT = 1
TRUNK_REPOSITORY = "timm/resnet18.a1_in1k"
PHOTO_PER_CROP = 1.45  # cached examples are this much larger than the crop, since views trim them
LEAST_SIDE = 208  # so that the smaller presets share a cache
WARM_UP_STEPS = 100
TEST_PHOTOS = 64


@dataclass(frozen=True)
class Run:
    config: ModelConfig
    out: Path
    photos: tuple[Path, ...]
    renders: tuple[Path, ...] = ()
    feedback: tuple[Path, ...] = ()
    start_from: Path | None = None  # a model folder to fine-tune
    cache: Path | None = None
    steps: int = 4000
    batch: int = 16
    learning_rate: float = 1e-3
    seed: int = 0
    save_every: int = 200
    workers: int = 0
    bfloat16: bool = False  # on the CPU; CUDA uses it wherever it has it


def first_encoder(run: Run) -> nn.Module:
    if run.start_from:
        return load_encoder(run.start_from)
    encoder = build_encoder(run.config)
    if run.config.encoder == "trunk":
        trunk, weights = (
            encoder.get_submodule("trunk"),
            load_file(hf_hub_download(TRUNK_REPOSITORY, "model.safetensors")),
        )
        trunk.load_state_dict({name: weights[name] for name in trunk.state_dict()})
    return encoder


def learning_rate(run: Run, step: int) -> float:
    """A short ramp, then half a cosine."""
    return run.learning_rate * min(1, (step + 1) / WARM_UP_STEPS) * (1 + math.cos(math.pi * step / run.steps)) / 2


def running_mean(mean: Tensor, latest: Tensor, count: Tensor | int) -> Tensor:
    """Averages over about the last tenth of the steps so far, and at most the last 200."""
    return mean.lerp(latest, max(0.005, 10 / (10 + int(count)))) if mean.is_floating_point() else latest


def read_checkpoint(path: Path, run: Run) -> dict:
    try:
        checkpoint = torch.load(path, map_location="cpu")
    except (RuntimeError, EOFError, pickle.UnpicklingError) as error:
        raise InputError(f"{path} is damaged; delete it to start again") from error
    if checkpoint["format"] > CHECKPOINT_FORMAT:
        raise InputError(f"{path} was written by a newer BioFaceNet")
    if checkpoint["shape"] != [run.config.encoder, run.config.widths, run.config.size]:
        raise InputError(f"{path} belongs to a run with another preset; choose another --out")
    return checkpoint


def train(run: Run) -> None:
    """Train, and leave a model folder in `run.out`. Its `training` folder holds the checkpoint, curves and samples."""
    if run.config.encoder == "trunk" and not run.renders:
        raise InputError("the production recipe needs --renders, a folder made by `synth`")
    if run.config.encoder == "paper" and (run.renders or run.feedback):
        raise InputError(
            "the paper's recipe learns from photos alone; renders and feedback are for --preset production"
        )
    cuda = torch.cuda.is_available()
    device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0))) if cuda else torch.device("cpu")
    if distributed.is_torchelastic_launched():
        distributed.init_process_group("nccl" if cuda else "gloo", device_id=device if cuda else None)
    rank = distributed.get_rank() if distributed.is_initialized() else 0
    folder = run.out / "training"
    folder.mkdir(parents=True, exist_ok=True)
    side = max(LEAST_SIDE, int(PHOTO_PER_CROP * max(run.config.size)))
    examples, test = gather(run.photos, run.renders, run.feedback, side, run.cache or folder / "examples")

    torch.manual_seed(run.seed)
    encoder = first_encoder(run).train().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    average = AveragedModel(encoder, avg_fn=running_mean, use_buffers=True).eval()
    optimiser = torch.optim.AdamW(encoder.parameters(), weight_decay=0.02, betas=(0.9, 0.99), fused=True)
    parts: dict[str, nn.Module | torch.optim.Optimizer] = {
        "encoder": encoder,
        "average": average,
        "optimiser": optimiser,
    }
    history: list[dict[str, float]] = []
    if (folder / "checkpoint.pt").exists():
        checkpoint = read_checkpoint(folder / "checkpoint.pt", run)
        history = checkpoint["history"]
        for name, part in parts.items():
            part.load_state_dict(checkpoint[name])
    network = nn.parallel.DistributedDataParallel(encoder) if distributed.is_initialized() else encoder
    mixed = torch.cuda.is_bf16_supported(including_emulation=False) if cuda else run.bfloat16

    def encode(module: nn.Module, crop: Tensor, scene: Tensor) -> Estimate:
        with torch.autocast(device.type, torch.bfloat16, enabled=mixed):
            return module(crop.contiguous(memory_format=torch.channels_last), scene)

    def save() -> None:
        if test:
            batch = stacked(test[:: 1 + len(test) // TEST_PHOTOS], run.config.size)
            batch = {name: values.to(device) for name, values in batch.items()}
            with torch.no_grad():
                estimate = average(batch["crop"], batch["scene"])
                losses = paper_losses(estimate, batch)
                write_samples(batch, estimate, folder / "samples.png")
            history[-1]["test_paper_loss"] = sum(PAPER_WEIGHTS[name] * loss.item() for name, loss in losses.items())
        shape = [run.config.encoder, run.config.widths, run.config.size]
        states = {name: part.state_dict() for name, part in parts.items()}
        with replacing(folder / "checkpoint.pt") as scratch:
            torch.save({"format": CHECKPOINT_FORMAT, "shape": shape, "history": history, **states}, scratch)
        write_curves(history, folder)

    objective = paper_objective if run.config.encoder == "paper" else production_objective
    steps = range(int(history[-1]["step"]) if history else 0, run.steps)
    batches = Batches(examples, run.config.size, run.batch, (run.seed, rank))
    loader = DataLoader(batches, None, sampler=steps, num_workers=run.workers, pin_memory=cuda)
    recent = defaultdict(list)
    for step, loaded in zip(tqdm(steps, "training", disable=bool(rank) or None), loader, strict=True):
        torch.manual_seed(np.random.default_rng((run.seed, rank, step, 1)).integers(2**63))
        on_device = {kind: {name: x.to(device) for name, x in batch.items()} for kind, batch in loaded.items()}
        losses = objective(partial(encode, network), partial(encode, average), on_device)
        optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        optimiser.param_groups[0]["lr"] = learning_rate(run, step)
        if nn.utils.clip_grad_norm_(encoder.parameters(), 1.0).isfinite():
            optimiser.step()
            average.update_parameters(encoder)
        for name, loss in losses.items():
            recent[name].append(loss.item())
        if (step + 1) % run.save_every == 0 or step + 1 == run.steps:
            history.append({"step": step + 1} | {name: float(np.mean(values)) for name, values in recent.items()})
            recent.clear()
            if rank == 0:
                save()
    if rank == 0:
        save_weights(average.module, run.config, run.out)
        export_onnx(run.out)
    if distributed.is_initialized():
        distributed.destroy_process_group()
