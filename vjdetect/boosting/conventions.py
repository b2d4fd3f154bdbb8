"""scikit-learn's checks of an estimator's input, raising this package's error."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..errors import InputError


class _WrongType(InputError, TypeError):
    """scikit-learn requires that its `TypeError` stays one."""


@contextmanager
def as_input_errors() -> Iterator[None]:
    """Raise what scikit-learn or NumPy refuses in the block as an `InputError`."""
    try:
        yield
    except TypeError as error:
        raise _WrongType(error) from None
    except ValueError as error:
        raise InputError(error) from None
