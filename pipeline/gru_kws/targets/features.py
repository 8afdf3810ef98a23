"""The generated front end compiled for this computer, for the features of many clips at once."""

import ctypes
import functools
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gru_kws.codegen import frontend
from gru_kws.codegen.templates import Templates
from gru_kws.data.audio import Pcm
from gru_kws.fixed.settings import FrontEnd
from gru_kws.targets import native


@functools.cache
def compiled_features(front_end: FrontEnd) -> Callable[[Pcm], NDArray[np.int16]]:
    """A function from clips [N, samples] to features [N, T, C].

    Each clip starts from a fresh state. The function releases the GIL while it runs.
    """
    templates = Templates()
    files = frontend.sources(front_end, 0, templates, "host")
    run = native.load(files | templates.files(["apps/features/features.c"])).features_of_rows
    array = np.ctypeslib.ndpointer(np.int16, flags=("C_CONTIGUOUS", "ALIGNED"))
    run.argtypes, run.restype = [array, ctypes.c_size_t, ctypes.c_size_t, array], None

    def features(clips: Pcm) -> NDArray[np.int16]:
        rows, samples = clips.shape
        result = np.empty((rows, samples // front_end.hop, front_end.coefficients), np.int16)
        run(np.ascontiguousarray(clips), rows, samples, result)
        return result

    return features
