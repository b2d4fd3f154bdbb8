"""Where one file's drawing and crops go, and which earlier files they replace."""

import errno
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from hashlib import sha256
from itertools import count
from pathlib import Path
from uuid import uuid4

import numpy as np
from PIL import Image

from ..formats.crops import cut_out, with_profile
from ..formats.drawing import draw_detections
from ..formats.results import Detection
from ..formats.seals import DIGEST_LENGTH, Source, is_marked, read_seal, save_picture
from .library import Job
from .options import Options

CropLister = Callable[[Path], Mapping[str, Sequence[str]]]

_WRITABLE_SUFFIXES = {".jpg", ".jpeg", ".png", ".mp4", ".m4v", ".mov", ".mkv", ".webm"}
_CROP_NAME = re.compile(r"(.*)-\d+\.(?:jpg|png)", re.DOTALL)
# A larger file is known by this many blocks, spread over its length.
_SAMPLED_BLOCKS, _BLOCK = 64, 1 << 20


def list_crops(folder: Path) -> dict[str, list[str]]:
    """The files in a folder that are named like crops, by the name of their source."""
    crops = defaultdict(list)
    for name in os.listdir(folder) if folder.is_dir() else ():
        if match := _CROP_NAME.fullmatch(name):
            crops[match[1]].append(name)
    return dict(crops)


class Outputs:
    """The drawing and the crops of one photo or video.

    They replace only unedited outputs of the same source. If another source's output or an edited
    one has their name, they get a tag in theirs. A file that was never ours stops the run.

    taken: when the source was recorded, which tells apart two photos that had the same path.
    lister: `list_crops`, or a cached version that serves a whole run.
    renamed: an output that got a tag, once there is one.
    """

    def __init__(
        self, job: Job, options: Options, taken: str = "", lister: CropLister = list_crops
    ) -> None:
        self._job, self._options, self._taken, self._lister = job, options, taken, lister
        self._saved: set[Path] = set()
        self.renamed: str | None = None

    @cached_property
    def source(self) -> Source:
        job = self._job
        if job.content is not None or not os.path.isfile(job.path):
            # A stream is known only by its content, and one that is not kept is always new.
            content = _digest(uuid4().bytes if job.content is None else job.content)
            return Source(content, content)
        with open(job.path, "rb") as file:
            size = file.seek(0, os.SEEK_END)
            digest = sha256(b"%d" % size)
            for start in range(0, size, max(_BLOCK, size // _SAMPLED_BLOCKS)):
                file.seek(start)
                digest.update(file.read(_BLOCK))
        return Source(_digest(ascii((job.path, self._taken)).encode()), _digest(digest.digest()))

    def drawing_path(self) -> Path:
        """Make way for the annotated copy. A format that we do not write gains a second suffix."""
        assert self._options.draw
        job, extra = self._job, ""
        if Path(job.place).suffix.lower() not in _WRITABLE_SUFFIXES:
            suffix = extra = ".mkv" if job.is_video else ".png"
            while os.path.lexists(job.path + extra):  # That name is another input's.
                extra += suffix
        for number, place in enumerate(self._places()):
            path = self._options.draw / (place + extra)
            if not self._is_kept(path):
                self.renamed = str(path) if number else self.renamed
                return self._claim(path)
        raise AssertionError("there is no end to the names")

    def save_drawing(
        self, pixels: np.ndarray, detections: Sequence[Detection], profile: bytes | None = None
    ) -> None:
        """Draw on grey or RGB pixels, in place if they are RGB, and save them."""
        canvas = np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels
        draw_detections(canvas, detections)
        picture = with_profile(Image.fromarray(canvas), profile)
        save_picture(picture, self.drawing_path(), self.source)

    def save_crop(
        self, number: int, pixels: np.ndarray, detection: Detection, profile: bytes | None = None
    ) -> None:
        """Save one crop of grey or RGB pixels: as PNG, unless the source has lost detail."""
        picture = with_profile(cut_out(pixels, detection, self._options.framing), profile)
        lossy = self._job.is_video or Path(self._job.place).suffix.lower() in (".jpg", ".jpeg")
        suffix = ".jpg" if lossy and not picture.has_transparency_data else ".png"
        path = Path(f"{self._crop_stems[-1]}-{number}{suffix}")
        if len(self._crop_stems) > 1:
            self.renamed = self.renamed or str(path)
        save_picture(picture, self._claim(path), self.source)
        self._saved.add(path)

    def remove_stale_crops(self) -> None:
        """Delete this source's unedited crops from earlier runs that were not made again."""
        assert self._options.crop
        places = self._places()
        usual, tagged = (self._options.crop / next(places) for _ in range(2))
        for stem in {usual, tagged, *self._crop_stems}:
            for path in self._earlier_crops(stem):
                if path not in self._saved and self._is_own(path):
                    path.unlink(missing_ok=True)

    @cached_property
    def _crop_stems(self) -> list[Path]:
        """The names tried for the crops, up to the first that no kept file shares."""
        assert self._options.crop
        stems = []
        for place in self._places():
            stems.append(self._options.crop / place)
            if not any(map(self._is_kept, self._earlier_crops(stems[-1]))):
                break
        return stems

    def _earlier_crops(self, stem: Path) -> list[Path]:
        return [stem.parent / name for name in self._lister(stem.parent).get(stem.name, ())]

    def _places(self) -> Iterator[str]:
        """`a.jpg`, then `a.3fa9c2.jpg`, `a.3fa9c2-2.jpg` and so on."""
        yield self._job.place
        stem, suffix = os.path.splitext(self._job.place)
        for number in count(1):
            yield f"{stem}.{self.source.origin[:6]}{f'-{number}' * (number > 1)}{suffix}"

    def _is_own(self, path: Path) -> bool:
        if not path.is_file():
            return False
        if seal := read_seal(path):
            return seal.matches(self.source)
        times = self._job.unsealed
        return bool(times and times[0] <= path.stat().st_mtime <= times[1] and is_marked(path))

    def _is_kept(self, path: Path) -> bool:
        """Whether this is another source's output, or one that somebody has edited."""
        return is_marked(path) and not self._is_own(path)

    def _claim(self, path: Path) -> Path:
        if os.path.lexists(path) and not self._is_own(path):
            cause = "not replaced, since vjdetect did not write it; choose another folder"
            raise FileExistsError(errno.EEXIST, cause, str(path))
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


def _digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:DIGEST_LENGTH]
