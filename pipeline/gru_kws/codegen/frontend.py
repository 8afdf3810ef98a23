"""The C of the front end. It compiles alone, but its assembly takes the kernel's kws_core.h."""

from dataclasses import dataclass

import numpy as np

from gru_kws.codegen import kernels
from gru_kws.codegen.templates import Templates
from gru_kws.data.audio import SAMPLE_RATE
from gru_kws.fixed import frontend
from gru_kws.fixed.settings import FrontEnd

_MEL_GROUP = 4
_FILES = (
    *("kws_frontend_config.h.j2", "kws_frontend_tables.h", "kws_frontend_tables.c.j2"),
    *("kws_frontend.h", "kws_frontend.c", "kws_frontend_stages.h", "kws_pairs.h.j2"),
)
_STAGES_IN_C = "kws_frontend_spectrum.c", "kws_frontend_mel.c"
_VECTOR_VALUES = {"plain": 2, "dsp": 2, "helium": 8}
"""By the header of pair operations: the 16-bit values that one operation takes."""


@dataclass(frozen=True)
class _Band:
    first_bin: int
    groups: int
    shift: int
    place: int  # of its logarithm, in the DCT's input
    weights: frontend.Integers


def _band(weights: frontend.Integers, shift: int, place: int) -> _Band:
    """A band's bins, padded with zero weights to whole groups inside the spectrum."""
    used = np.flatnonzero(weights)
    groups = int(used[-1] - used[0]) // _MEL_GROUP + 1
    first = min(int(used[0]), frontend.POINTS - groups * _MEL_GROUP)
    return _Band(first, groups, shift, place, weights[first : first + groups * _MEL_GROUP])


def _log2_pieces() -> frontend.Integers:
    """The intercept and the slope of each piece, with the centring and the rounding folded in."""
    slopes, starts = np.diff(frontend.LOG2), np.arange(32, 64) << 10
    constant = (1 << 15) - (frontend.LOG_CENTRE << 16)
    return np.column_stack([(frontend.LOG2[:-1] << 10) - slopes * starts + constant, slopes])


def sources(front_end: FrontEnd, look_back: int, templates: Templates, cpu: str) -> dict[str, str]:
    """The text of each file, by name. `look_back` is in samples."""
    kernel = kernels.for_cpu(cpu)
    # The portable library may meet any core, so there the compiler's macros choose.
    pairs = list(_VECTOR_VALUES) if cpu == "portable" else [kernel.pairs]
    vectors = [_VECTOR_VALUES[name] for name in pairs]
    headers = [f"kws_pairs_{name}.h" for name in pairs + ["single"] * (min(vectors) == 2)]
    tables = frontend.tables(front_end)
    half = tables.dct.shape[1]
    columns = half + -half % max(vectors)
    places = [*range(half), *reversed(range(columns, columns + front_end.bands - half))]
    names = *_FILES, *headers, *(() if kernel.front_end else _STAGES_IN_C)
    return templates.files(
        [f"library/frontend/{name}" for name in names]
        + [f"library/kernels/{name}" for name in kernel.front_end],
        assembly=bool(kernel.front_end),
        pairs=pairs,
        sample_rate=SAMPLE_RATE,
        front_end=front_end,
        look_back=look_back,
        hann=frontend.HANN[: frontend.WINDOW // 2],
        fft_twiddles=frontend.FFT_TWIDDLES[0].ravel(),
        split_twiddles=frontend.SPLIT_TWIDDLES.ravel(),
        fft_places=frontend.BIN_PLACES[: frontend.POINTS // 4],
        bands=list(map(_band, tables.mel, tables.mel_shifts, places)),
        max_band_weight=tables.mel.sum(axis=1).max(),
        log2_pieces=_log2_pieces(),
        dct=np.pad(tables.dct, [(0, 0), (0, columns - half)]),
        dct_shifts=tables.dct_shifts,
    )
