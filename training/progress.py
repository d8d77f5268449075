"""What one can look at while a model trains: curves of its losses, and its maps for a few test photos."""

import csv
from pathlib import Path

import numpy as np
import plotly.graph_objects as go
import torch
from torch.nn import functional

from model.encoder.estimate import Estimate
from model.photo import Photo, to_srgb
from model.physics.decoder import look_up
from training.data.packs import Batch

SHOWN = 10


def write_curves(history: list[dict[str, float]], folder: Path) -> None:
    """curves.csv, and curves.html, which needs no network."""
    columns = list(dict.fromkeys(name for row in history for name in row))
    with (folder / "curves.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, columns)
        writer.writeheader()
        writer.writerows(history)
    shown = [name for name in columns if name not in ("step", "seconds")]
    steps = [row["step"] for row in history]
    lines = [go.Scatter(x=steps, y=[row.get(name) for row in history], name=name) for name in shown]
    figure = go.Figure(lines, {"xaxis_title": "step", "yaxis_title": "weighted loss", "yaxis_type": "log"})
    figure.write_html(folder / "curves.html", include_plotlyjs="directory")


def write_samples(batch: Batch, estimate: Estimate, path: Path) -> None:
    """A column per photo: the crop, albedo, melanin, haemoglobin, diffuse, specular and the mask, before the solve."""
    state = estimate.state
    melanin, blood, log_diffuse, specular = state.split(1, 1)
    mask = batch["mask"] if estimate.mask_logit is None else estimate.mask_logit.sigmoid()
    rows = [
        batch["crop"],
        look_up(estimate.table(), melanin, blood).exp(),
        ((1 - melanin) / 2) ** 2,
        ((1 - blood) / 2) ** 2,
        log_diffuse.exp() / 2,
        specular * 4,
        mask,
    ]
    size = batch["crop"].shape[2:]
    pictures = [functional.interpolate(row[:SHOWN], size, mode="bilinear").expand(-1, 3, -1, -1) for row in rows]
    sheet = torch.cat([torch.cat(row.unbind(), 2) for row in pictures], 1)
    Photo(to_srgb(np.ascontiguousarray(sheet.permute(1, 2, 0).cpu()))).save(path)
