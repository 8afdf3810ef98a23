"""The recordings of a job: the user's, and public ones of the kinds that the user lacks."""

import sys
from collections.abc import Sequence

from gru_kws.data import corpus, download, selection
from gru_kws.data.selection import Selection
from gru_kws.errors import KwsError
from gru_kws.training.job import Folders

PUBLIC_SETS = {
    "speech": ("librispeech-dev", "librispeech-dev-other/validation", "common-voice"),
    "noise": ("household", "laughs-and-sighs", "effects"),
    "music": ("music", "more-music"),
}
"""What fine-tuning downloads for a user who brings no speech, and which part of it is used."""


def select(folders: Folders, keywords: Sequence[str]) -> dict[str, Selection]:
    clips = Selection("")
    if folders.clips:
        clips = selection.clips(folders.clips, keywords)
        clips.train += corpus.background(folders.clips)
    return {
        "clips": clips,
        "speech": selection.speech(folders.speech),
        "noise": selection.noise(folders.noise),
        "music": selection.music(folders.music),
        "rooms": selection.rooms(folders.rooms),
    }


def public(folders: Folders) -> dict[str, Selection]:
    """Each kind that the user has not brought. A set that cannot be had is left out."""
    found, faults = {}, {}
    for kind, names in PUBLIC_SETS.items():
        paths = []
        for name, _, part in (each.partition("/") for each in names if not getattr(folders, kind)):
            try:
                paths.append(download.cached(name) / part)
            except KwsError as error:
                faults[name] = error
        if paths:
            found[kind] = getattr(selection, kind)(paths)
    if faults:
        print(
            f"Going on without {'' if 'speech' in found else 'real speech, and without '}"
            f"{', '.join(faults)}, since {next(iter(faults.values()))}. The model will raise more "
            "false alarms: give --speech, --noise and --music, or train again when online.",
            file=sys.stderr,
        )
    return found
