"""`vjdetect detect`: find faces in photos, in videos or in front of a camera."""

import math
import os
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option

from .options import (
    MODEL_HELP,
    Angles,
    MaxSize,
    MinSize,
    ScaleFactor,
    Threads,
    Threshold,
    parse_angles,
)


class Form(StrEnum):
    table = "table"
    csv = "csv"
    jsonl = "jsonl"


def command(
    paths: Annotated[
        list[str] | None,
        Argument(
            metavar="PATH",
            help="Photos, videos, folders, rtsp:// or http(s):// addresses, or - for a pipe.",
        ),
    ] = None,
    model: Annotated[
        list[str] | None,
        Option(metavar="NAME|FILE", help=f"{MODEL_HELP} Repeat it to search with several."),
    ] = None,
    min_size: MinSize = None,
    max_size: MaxSize = None,
    scale_factor: ScaleFactor = None,
    threshold: Threshold = None,
    angles: Angles = None,
    roi: Annotated[
        list[str] | None,
        Option(metavar="X,Y,W,H", help="Search only this region, in pixels. It can be repeated."),
    ] = None,
    largest: Annotated[
        bool, Option("--largest", help="Keep only the largest face of each picture.")
    ] = False,
    landmarks: Annotated[
        bool, Option("--landmarks", help="Add columns for the eyes, the nose and the mouth.")
    ] = False,
    threads: Threads = None,
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    form: Annotated[
        Form | None, Option("--format", help="Default: table, or by --output's name.")
    ] = None,
    output: Annotated[
        Path | None, Option(metavar="FILE", help="Write the rows here, with a status.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="Bring an earlier --output up to date.")
    ] = False,
    draw: Annotated[
        Path | None, Option(metavar="DIR", help="Save copies with the boxes drawn.")
    ] = None,
    crop: Annotated[Path | None, Option(metavar="DIR", help="Save each face.")] = None,
    crop_margin: Annotated[
        float | None,
        Option(
            metavar="F", help="Room on each side of a crop, as a share of the box. Default: 0.4."
        ),
    ] = None,
    crop_size: Annotated[
        str | None, Option(metavar="WxH", help="Give every crop this size, such as 256x256.")
    ] = None,
    align: Annotated[
        bool, Option("--align", help="Turn crops so that the eyes are level.")
    ] = False,
    start: Annotated[
        str | None, Option(metavar="TIME", help="Begin at these seconds, or at H:MM:SS.")
    ] = None,
    end: Annotated[str | None, Option(metavar="TIME", help="Stop before this time.")] = None,
    every: Annotated[int, Option(metavar="N", help="Search every Nth frame.", min=1)] = 1,
    tracks: Annotated[
        Path | None, Option(metavar="FILE", help="Write one row for each track here.")
    ] = None,
    min_track: Annotated[
        float, Option(metavar="SECONDS", min=0, help="Leave out the tracks that are briefer.")
    ] = 0,
    timeout: Annotated[
        float,
        Option(metavar="SECONDS", min=0.1, max=86_400, help="How long a server may be silent."),
    ] = 10,
    reconnect: Annotated[
        float, Option(metavar="SECONDS|inf", min=0, help="How long to retry a lost live stream.")
    ] = 60,
    no_video: Annotated[
        bool, Option("--no-video", help="Leave out the videos in folders.")
    ] = False,
    webcam: Annotated[
        bool, Option("--webcam", help="Watch camera 0, or with --webcam N another.")
    ] = False,
    no_show: Annotated[
        bool, Option("--no-show", help="With --webcam: give rows and open no window.")
    ] = False,
) -> None:
    """Find faces in photos, in videos or in front of a camera."""
    paths = paths or []
    if webcam:
        for_files = {"--resume": resume, "--start": start}
        for name, given in (for_files | {"--scheduler": scheduler, "--every": every > 1}).items():
            _require(not given, f"{name} is for files, not for --webcam")
        _require(len(paths) <= 1, "--webcam takes one camera")
    _require(paths or webcam, "give a photo, a video, a folder, or --webcam")
    for name, seconds in {
        "--min-track": min_track,
        "--timeout": timeout,
        "--reconnect": reconnect,
    }.items():
        _require(not math.isnan(seconds), f"{name} takes a number of seconds")
    same = tracks and output and os.path.realpath(tracks) == os.path.realpath(output)
    _require(not same, "--tracks and --output need a file each")
    _require(output or not resume, "--resume needs --output")
    for name, value in {
        "--crop-margin": crop_margin,
        "--crop-size": crop_size,
        "--align": align or None,
    }.items():
        _require(crop or value is None, f"{name} needs --crop")
    _require(not output or form != Form.table, "--output takes --format csv or jsonl")
    first, last = _seconds("--start", start or "0"), end and _seconds("--end", end)
    _require(not end or (last or 0) > first, "--end must come after --start")

    from ..batch.options import Options
    from ..batch.searcher import Searcher
    from ..batch.streams import StreamOptions
    from ..batch.tracks import JSON_SUFFIXES
    from ..detection.detector import Detector
    from ..formats.crops import DEFAULT_MARGIN
    from .detect_runs import Run, search_inputs

    if output and not form:
        form = Form.jsonl if output.suffix.lower() in JSON_SUFFIXES else Form.csv
    options = Options(
        min_size=min_size,
        max_size=max_size,
        scale_factor=scale_factor,
        threshold=threshold,
        angles=parse_angles(angles),
        start=first,
        end=last or None,
        every=every,
        min_track=min_track,
        draw=draw and Path(os.path.realpath(draw)),
        crop=crop and Path(os.path.realpath(crop)),
        crop_margin=DEFAULT_MARGIN if crop_margin is None else crop_margin,
        crop_size=None if crop_size is None else _size(crop_size),
        align=align,
        largest=largest,
        landmarks=landmarks,
        roi=[_region(text) for text in roi] if roi else None,
    )
    models: Any = list(dict.fromkeys(model or ["default"]))
    searcher = Searcher(Detector(models if len(models) > 1 else models[0], threads), options)
    run = Run(
        paths=paths or ["0"],
        models=models,
        form=form or Form.table,
        output=output,
        tracks=tracks,
        resume=resume,
        scheduler=scheduler,
        videos=not no_video,
        streams=StreamOptions(timeout, reconnect, webcam, show=webcam and not no_show),
    )
    if search_inputs(run, searcher):
        raise Exit(1)


def _require(holds: object, complaint: str) -> None:
    if not holds:
        raise BadParameter(complaint)


def _size(text: str) -> tuple[int, int]:
    sides = text.lower().split("x")
    whole = len(sides) <= 2 and all(side.isdecimal() for side in sides)
    _require(whole, f"--crop-size takes a width and a height, such as 256x256, not {text!r}")
    return int(sides[0]), int(sides[-1])


def _region(text: str) -> tuple[float, ...]:
    try:
        box = tuple(map(float, text.split(",")))
    except ValueError:
        box = ()
    valid = len(box) == 4 and all(map(math.isfinite, box)) and min(box[2:]) > 0
    _require(valid, f"--roi takes x,y,width,height in pixels, such as 0,0,640,360, not {text!r}")
    return box


def _seconds(option: str, text: str) -> float:
    parts = text.split(":")
    digits = all(part.replace(".", "", 1).isdecimal() for part in parts)
    _require(digits and len(parts) <= 3, f"{option} takes seconds or H:MM:SS, not {text!r}")
    return sum(float(part) * 60**place for place, part in enumerate(reversed(parts)))
