"""The verifier's part of a model file. Its weights are bytes in base64, and the rest is plain."""

import base64
from dataclasses import asdict
from typing import Any

import numpy as np

from ..errors import InputError
from ..verifier import Layer, Network, Step, Verifier


def verifier_document(verifier: Verifier) -> dict[str, Any]:
    """The verifier as JSON values, under the names of its fields."""
    document = asdict(verifier)
    for network in document["networks"]:
        for layer in network["layers"]:
            weights = layer["weights"]
            layer |= {"shape": weights.shape, "weights": base64.b64encode(weights).decode()}
            layer |= {name: [float(str(v)) for v in layer[name]] for name in ("scales", "biases")}
    return document


def read_verifier(document: dict[str, Any]) -> Verifier:
    """The reverse of `verifier_document`, for a document that may be damaged."""
    try:
        return _verifier(**document)
    except InputError as error:
        raise InputError(f'"verifier": {error}') from None
    except (TypeError, ValueError, OverflowError):
        raise InputError('"verifier" has a part that is missing, unknown or damaged') from None


def _verifier(networks: Any, steps: Any, classes: Any, **settings: Any) -> Verifier:
    if not isinstance(classes, list | tuple):
        raise InputError("classes must be a list of names")
    return Verifier(
        tuple(_network(**network) for network in networks),
        tuple(Step(**step) for step in steps),
        classes=tuple(classes),
        **settings,
    )


def _network(layers: Any, **settings: Any) -> Network:
    return Network(layers=tuple(_layer(**layer) for layer in layers), **settings)


def _layer(shape: Any, weights: Any, **settings: Any) -> Layer:
    values = np.frombuffer(base64.b64decode(weights, validate=True), np.int8)
    return Layer(values.reshape(shape), **settings)
