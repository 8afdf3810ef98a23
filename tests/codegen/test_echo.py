"""The example that puts SpeexDSP's echo canceller in front of the input stage."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy.signal import oaconvolve

import gru_kws
from gru_kws.data import audio
from gru_kws.targets import demo

RATE = audio.SAMPLE_RATE


@pytest.mark.slow
def test_the_user_is_heard_under_louder_playback_whose_own_words_are_not(shipped, tmp_path):
    if not Path("/usr/include/speex/speex_echo.h").exists():
        pytest.skip("needs libspeexdsp-dev")
    gru_kws.generate(shipped, tmp_path, prefix="lamp")
    sources = [*tmp_path.glob("examples/speexdsp/*.c"), *tmp_path.glob("src/*.c")]
    flags = "-std=c99 -Wall -Wextra -Wconversion -Werror -fsanitize=address,undefined"
    command = ["cc", *flags.split(), "-fno-sanitize-recover", "-Isrc", *sources, "-lspeexdsp"]
    subprocess.run(command, cwd=tmp_path, check=True)

    generator, said = np.random.default_rng(0), demo.recording()
    room = generator.normal(0, 0.03, 1500) * np.exp(-np.arange(1500) / 300)
    room[:64], room[64] = 0, 0.5
    # Noise lets the canceller adapt. Then the device says the words, and then the user, in noise.
    noise = generator.normal(0, 3000, (2, len(said)))
    played = audio.to_pcm(np.concatenate([noise[0], said, noise[1]]))
    user = np.pad(said // 8, (2 * len(said), 0)) + generator.normal(0, 5, len(played))
    heard = audio.to_pcm(user + oaconvolve(played, room)[: len(played)])

    def words(reference):
        """While the device speaks, and while the user does."""
        capture = np.column_stack([heard, reference]).tobytes()
        lines = subprocess.check_output([tmp_path / "a.out"], input=capture).decode().splitlines()
        events = [(float(time) * RATE // len(said), word) for time, word in map(str.split, lines)]
        return [[word for third, word in events if third == part] for part in (1, 2)]

    expected = [event.word for event in gru_kws.detect(shipped, said)]
    assert expected and words(played) == [[], expected]
    own, users = words(0 * played)
    assert own and users != expected  # with no reference, the playback wins
