"""espeak-ng's languages, and how it says their words. Being under the GPL, it runs as a program."""

import re
import shutil
import subprocess
from collections.abc import Sequence
from functools import cache

from gru_kws.errors import KwsError

_MANDARIN = "cmn-latn-pinyin"
"""The voice `cmn` reads Chinese characters as if their pinyin were English."""
_ALIASES = {"zh": _MANDARIN, "cmn": _MANDARIN, "zh-hk": "yue", "en": "en-gb"}
_SWITCH = re.compile(r"\([\w-]+\)")
"""Marks where espeak-ng goes over to another language."""


def run(program: str, *arguments: object, text: str) -> str:
    """Text goes to a synthesizer on standard input, where it cannot be taken for an option."""
    command = [program, *map(str, arguments)]
    try:
        done = subprocess.run(
            command,
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=900,
        )
    except subprocess.TimeoutExpired:
        raise KwsError(f"{program} hung") from None
    if done.returncode:
        raise KwsError(f"{program} failed: {(done.stderr.strip() or '?').splitlines()[-1]}")
    return done.stdout


@cache
def _voice_files() -> dict[str, str]:
    """By the code of their language, or else by another code that they say they serve."""
    rows = run("espeak-ng", "--voices", text="").splitlines()[1:]
    voices = [(row.split()[1].lower(), row.split()[4], row) for row in rows]
    served = [
        (-int(rank), code, file)
        for _, file, row in voices
        for code, rank in re.findall(r"\(([a-z-]+) (\d+)\)", row)
    ]
    own = {code: file for code, file, _ in reversed(voices)}
    return {code: file for _, code, file in sorted(served)} | own


def voice(code: str) -> str:
    """The file of a language's voice, by which alone espeak-ng heeds a variant such as `+f3`.

    A region that has no voice of its own gets its language's.
    """
    if not shutil.which("espeak-ng"):
        raise KwsError(
            f"the language {code!r} needs espeak-ng, which is not on the PATH: "
            "install it (on Debian or Ubuntu: apt install espeak-ng)"
        )
    parts = code.split("-")
    for name in ("-".join(parts[:count]) for count in range(len(parts), 0, -1)):
        if file := _voice_files().get(_ALIASES.get(name, name)) or _voice_files().get(name):
            return file
    raise KwsError(f"espeak-ng has no language {code!r}: see `espeak-ng --voices`")


def _transcribed(text: str, code: str) -> str:
    return run("espeak-ng", "-q", "-b", 1, "--ipa", "--sep=_", "-v", voice(code), text=text)


@cache
def has_word_for(sign: str, code: str) -> bool:
    """Where a language has none, espeak-ng says nothing, or the English word."""
    said = _transcribed(sign, code).strip()
    return bool(said) and not _SWITCH.search(said)


def ipa(lines: Sequence[str], code: str) -> list[str]:
    """Each line in IPA, with `_` between phonemes and a space between words.

    A word that espeak-ng reads in another language comes without the marks of that switch.
    """
    said = _SWITCH.sub("", _transcribed("".join(f"{line}\n" for line in lines), code))
    if len(lines) == 1:
        return [" ".join(said.split())]
    if len(found := said.splitlines()) == len(lines):
        return [each.strip() for each in found]
    # Some line was broken into clauses.
    return ipa(lines[: len(lines) // 2], code) + ipa(lines[len(lines) // 2 :], code)
