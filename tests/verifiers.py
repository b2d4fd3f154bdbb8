"""Verifiers whose answers are known, for testing what is done with them."""

from dataclasses import replace

import numpy as np

from vjdetect import load_model
from vjdetect.verifier import Layer, Network, Step, Verifier


def constant_network(*outputs):
    """A network that gives these first outputs for every patch, and 0 for the rest."""
    biases = np.zeros(32)
    biases[: len(outputs)] = outputs
    return Network(8, 1.5, (Layer(np.zeros((32, 8, 8, 3)), np.ones(32), biases),))


def with_verifier(*outputs, step=None, **settings):
    """The pure cascade, with one step that looks with a constant network."""
    verifier = Verifier((constant_network(*outputs),), (step or Step(network=0),), **settings)
    return replace(load_model("cascade"), verifier=verifier)
