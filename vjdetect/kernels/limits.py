"""What the verifier's kernels ask of a model. Checking a model file does not import Numba."""

# The kernel makes this many channels at a time.
BLOCK = 16
# No activation is larger, so that the sum of MOST_INPUTS products with int8 fits 32 bits.
LARGEST, MOST_INPUTS = 8191, 2048
# The input is (pixel - mean) / (deviation + SOFTENING), counted in 1 / INPUT_UNITS. The mean and
# the deviation are those of the middle of the patch. Stored models depend on both numbers.
INPUT_UNITS, SOFTENING = 512, 4.0
# A network's outputs: the logit; the shift of the centre, as shares of the box; the logs of the
# change in size and in aspect ratio; and the turn, in radians. Landmarks and classes follow.
LOGIT, SHIFT_X, SHIFT_Y, SIZE, ASPECT, TURN, LANDMARKS = range(7)
SHIFT = slice(SHIFT_X, SHIFT_Y + 1)
