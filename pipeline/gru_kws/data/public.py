"""The public recordings that stand in for those which a user has not brought."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from gru_kws.data import download, selection
from gru_kws.data.selection import Selection
from gru_kws.errors import KwsError

SETS = {
    "speech": ("librispeech-dev", "librispeech-dev-other/validation", "common-voice"),
    "noise": ("household", "laughs-and-sighs", "effects"),
    "music": ("music", "more-music"),
}
"""What is downloaded of each kind, and which part of it is used."""


def _folder(kind: str, entry: str) -> Path:
    """Without any one set, the thresholds would be too low for sounds of its sort."""
    name, _, part = entry.partition("/")
    try:
        return download.cached(name) / part
    except KwsError as error:
        raise KwsError(
            f"the false-alarm budget needs real {kind} to set thresholds on, and {name} cannot be "
            f"had ({error}): give your own with --{kind}, or set {download.OWN_FOLDER} to a folder "
            "that `gru-kws download` has filled"
        ) from None


def lacking(own: Mapping[str, Sequence[Path]]) -> dict[str, Selection]:
    """Each kind of which the user has no folders."""
    return {
        kind: replace(getattr(selection, kind)([_folder(kind, e) for e in entries]), public=True)
        for kind, entries in SETS.items()
        if not own[kind]
    }
