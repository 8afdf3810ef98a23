"""The Cortex-M0+ library on a second emulator, rp2040js."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from gru_kws.engines import open_engine
from gru_kws.files import cache_folder
from gru_kws.targets import demo, probe
from gru_kws.targets.boards import load_board
from gru_kws.targets.image import build_image

BOARD = Path(__file__).with_name("rp2040")


@pytest.mark.slow
def test_an_rp2040_gives_the_hosts_scores_and_events(shipped, tmp_path):
    modules = cache_folder("npm") / "node_modules"
    if not (modules / "rp2040js").is_dir():
        pytest.skip("needs rp2040js, which `scripts/setup test` installs")
    host = open_engine("host", shipped)
    first_word = host.run(demo.recording()).events[0].sample
    frames = probe.whole_frames(shipped, demo.recording()[:first_word])
    for name, content in (probe.inputs(frames, probe.Settings()) | {"record.in": b""}).items():
        (tmp_path / name).write_bytes(content)
    command = ["node", BOARD / "run.cjs", build_image(shipped, load_board(BOARD)).bin]
    variables = os.environ | {"NODE_PATH": str(modules)}
    subprocess.run(command, cwd=tmp_path, env=variables, check=True, timeout=300)

    records = np.frombuffer((tmp_path / "records.out").read_bytes(), probe.record_type(shipped))
    expected = host.run(frames.ravel())
    np.testing.assert_array_equal(records["features"], expected.features)
    np.testing.assert_array_equal(records["scores"], expected.scores)
    fired = records[records["events"] > 0][["event_sample", "event_label", "event_score"]]
    assert fired.tolist() == [(e.sample, e.label, e.score) for e in expected.events] != []
