"""A reconstruction's folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from app.tables import write_table
from model.files import replacing
from model.image_output import write_image
from model.photo import Photo
from model.result_files import WHITE_16
from model.shape.gltf import to_glb
from model.shape.obj import save_obj
from model.shape.portrait import Portrait
from model.shape.portrait_meshes import as_photographed, head_mesh, motion
from model.shape.portrait_report import overview, portrait_report
from model.shape.texture.skin import SKIN_TEXTURES, Skin

RELIEF_SPAN_MM = 10  # from black to white


def write_head(portrait: Portrait, skin: Skin, folder: Path, maps: bool = True, obj: bool = True) -> dict[str, Any]:
    """Returns the report. Each file is written whole and report.json comes last, so a folder with it is complete."""
    photographed, neutral = as_photographed(portrait, skin), head_mesh(portrait, skin, neutral=True)
    _write(folder / "face.glb", to_glb(photographed))
    _write(folder / "neutral.glb", to_glb([neutral]))
    if moving := portrait.performance:
        _write(folder / "animation.glb", to_glb([neutral], motion(moving)))
        write_table(folder / "curves.csv", moving.rows(), moving.columns)
    if obj:
        save_obj(photographed, folder / "face.obj")
    if maps:
        write_textures(portrait, skin, folder)
    Photo(overview(portrait, skin)).save(folder / "overview.png")
    report = portrait_report(portrait)
    _write(folder / "report.json", f"{json.dumps(report, allow_nan=False)}\n".encode())
    return report


def write_textures(portrait: Portrait, skin: Skin, folder: Path) -> None:
    """The albedo in sRGB; the rest as linear 16-bit grey, in which white is 1."""
    skin.albedo.save(folder / "albedo.png")
    maps = {name: getattr(skin, name) for name in (SKIN_TEXTURES if portrait.has_colour else ("seen",))}
    for name, values in (maps | {"relief": 0.5 + portrait.relief / RELIEF_SPAN_MM}).items():
        write_image(np.rint(values.astype(np.float32).clip(0, 1) * WHITE_16).astype(np.uint16), folder / f"{name}.png")


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(content)
