"""The peer to beat: YuNet (Wu, Peng and Yu 2023) on ONNX Runtime, its fastest engine on a CPU."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnx
import onnxruntime

STRIDES = 8, 16, 32


class YuNet:
    """Searches a picture that it first shrinks by `scale`. It finds faces from 12 / scale px."""

    def __init__(self, data: Path, scale: float, threshold: float, threads: int = 1) -> None:
        # The published file is for one size of picture. Without those shapes it takes any.
        network = onnx.load(data / "yunet" / "yunet_n.onnx")
        network.graph.ClearField("value_info")
        for index, side in enumerate(network.graph.input[0].type.tensor_type.shape.dim[2:]):
            side.dim_param = f"side{index}"
        for port in network.graph.output:
            port.type.tensor_type.ClearField("shape")
        onnxruntime.disable_telemetry_events()
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = threads
        if threads > 1:  # Or its idle threads would slow down whatever is timed next.
            settings.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(network.SerializeToString(), settings)
        self._ports = [port.name for port in network.graph.output]
        self._scale, self._threshold = scale, threshold

    def __call__(self, bgr: Any) -> Any:
        """(n, 15) x, y, width, height, score, and x and y of five landmarks."""
        small = bgr if self._scale == 1 else cv2.resize(bgr, None, None, self._scale, self._scale)
        rows, columns = (-(-side // STRIDES[-1]) * STRIDES[-1] for side in small.shape[:2])
        planes = np.zeros((1, 3, rows, columns), np.float32)
        planes[0, :, : small.shape[0], : small.shape[1]] = np.moveaxis(small, 2, 0)
        heads = dict(zip(self._ports, self._session.run(None, {"input": planes}), strict=True))
        found: Any = np.vstack([self._decoded(heads, s, columns // s) for s in STRIDES])
        return found[list(cv2.dnn.NMSBoxes(found[:, :4], found[:, 4], self._threshold, 0.3))]

    def _decoded(self, heads: dict[str, Any], stride: int, across: int) -> Any:
        squares = (heads[f"cls_{stride}"] * heads[f"obj_{stride}"]).ravel()
        cells = np.flatnonzero(squares >= self._threshold**2)
        if not len(cells):
            return np.zeros((0, 15))
        origins = np.stack([cells % across, cells // across], 1)
        boxes, pixel = heads[f"bbox_{stride}"][0, cells], stride / self._scale
        sides = np.exp(boxes[:, 2:]) * pixel
        corners = (origins + boxes[:, :2]) * pixel - sides / 2
        points = (heads[f"kps_{stride}"][0, cells] + np.tile(origins, 5)) * pixel
        return np.column_stack([corners, sides, np.sqrt(squares[cells]), points])
