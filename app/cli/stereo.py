"""`stereo`: disparity, depth and a mesh from a stereo pair or video."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from model.errors import InputError
from model.shape.stereo.options import ADAPT_STEPS, METHODS, StereoOptions

if TYPE_CHECKING:
    from model.video import Video

commands = typer.Typer()
COLUMNS = ("frame", "time_s", "result", "error", "face", "measured_share", "unit", "warnings")


@commands.command()
def stereo(
    left: Annotated[Path, typer.Argument(help="The left view; or an MPO, or a side-by-side photo or video.")],
    out: Annotated[Path, typer.Option(file_okay=False, help="The folder to write.")],
    right: Annotated[Path | None, typer.Argument(help="The right view, a photo or a video.")] = None,
    method: Annotated[str, typer.Option(help=f"{' or '.join(METHODS)}.")] = METHODS[0],
    baseline_mm: Annotated[float | None, typer.Option(help="The distance between the lenses.")] = None,
    focal_px: Annotated[float | None, typer.Option(help="One view's focal length.", show_default="from EXIF")] = None,
    offset_px: Annotated[
        float, typer.Option(help="The right view's principal point less the left's, for shifted views.")
    ] = 0,
    squeezed: Annotated[bool, typer.Option("--squeezed", help="The side-by-side views are at half width.")] = False,
    keep_order: Annotated[bool, typer.Option("--keep-order", help="Never swap the views.")] = False,
    whole_scene: Annotated[bool, typer.Option("--whole-scene", help="Mesh everything, not just a head.")] = False,
    every: Annotated[int, typer.Option(min=1, help="Of a video, take one frame in so many.")] = 1,
    adapt_steps: Annotated[int, typer.Option(help="How long madnet adapts to the first pair; 0: never.")] = ADAPT_STEPS,
    weights: Annotated[str | None, typer.Option(help="For madnet, a folder from train.")] = None,
) -> None:
    """Measure depth from a stereo pair: in millimetres, given the baseline and the focal length."""
    options = StereoOptions(
        method, baseline_mm, focal_px, offset_px, squeezed, keep_order, whole_scene, adapt_steps, weights
    )

    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # PyTorch's spinning threads crawl on a busy machine
    from model.shape.stereo.pairs import are_videos, check_photos, open_videos

    paths = [left, right] if right else [left]
    if are_videos(paths):
        _video(open_videos(paths), out, options, every)
        return
    check_photos(paths, squeezed)  # before the slow imports
    from model.shape.stereo.files import save_stereo
    from model.shape.stereo.measure import measure_stereo

    result = measure_stereo(left, right, options)
    save_stereo(result, out)
    for warning in result.warnings:
        typer.echo(f"warning: {warning}", err=True)
    typer.echo(f"{out}: {result.measured.mean():.0%} of the view measured; depth's unit: {result.scale.unit}")


def _video(videos: "list[Video]", out: Path, options: StereoOptions, every: int) -> None:
    """A folder for each frame, and a summary. What was done is kept if the video breaks off."""
    from tqdm import tqdm

    from app.batch.summary import SUMMARY
    from app.tables import read_text, write_table
    from model.shape.stereo.files import save_stereo, stereo_report
    from model.shape.stereo.measure import measure_frames

    if (out / SUMMARY).is_file() and "measured_share" not in read_text(out / SUMMARY).partition("\n")[0]:
        raise InputError(f"{out} holds another kind of result: choose another folder")
    total = len(range(0, videos[0].frame_count or 0, every))
    rows: list[dict[str, object]] = []
    try:
        for frame, outcome in tqdm(measure_frames(videos, options, every), total=total, unit="frame", disable=None):
            row: dict[str, object] = {"frame": frame.index, "time_s": round(frame.time_s, 4)}
            if isinstance(outcome, InputError):
                rows.append(row | {"error": str(outcome)})
                continue
            name = f"{frame.index:06}"
            save_stereo(outcome, out / name)
            row |= {key: value for key, value in stereo_report(outcome).items() if key in COLUMNS}
            rows.append(row | {"result": name, "warnings": " ".join(outcome.warnings)})
    finally:
        if any("result" in row for row in rows):
            write_table(out / SUMMARY, rows, COLUMNS)
    if warned := [row for row in rows if row.get("warnings")]:
        first = warned[0]
        typer.echo(f"warning on {len(warned)} frames, first on frame {first['frame']}: {first['warnings']}", err=True)
    if stale := {path.parent.name for path in out.glob("[0-9]*/disparity.npy")} - {row.get("result") for row in rows}:
        typer.echo(f"warning: {len(stale)} frame folders, such as {min(stale)}, are from an earlier run", err=True)
    refused = sum("error" in row for row in rows)
    typer.echo(f"{out}: {len(rows) - refused} of {len(rows)} frames measured")
    if refused:
        raise InputError(f"{refused} of the frames are not stereo pairs: see {out / SUMMARY}")
