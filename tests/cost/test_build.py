import dataclasses
import json
import re
import shutil
from pathlib import Path

import pytest

from gru_kws.cost import budget, memory, profile
from gru_kws.engines import open_engine
from gru_kws.errors import KwsError
from gru_kws.model.folder import load, save
from gru_kws.model.recipe import Budget
from gru_kws.targets import cache, demo, probe, qemu, symbols, tools
from gru_kws.targets.boards import TEMPLATES, load_board
from gru_kws.targets.image import FILES, Image, build_image, build_program
from models import random_feature_model, random_model

M4 = "mps2-an386"


def with_budget(model, folder, **limits):
    recipe = model.recipe.model_copy(update={"budget": Budget(**limits)})
    figures = {"accuracy": 0.9, "hit_rate": 0.8}
    save(dataclasses.replace(model, recipe=recipe).with_metrics(figures, "validation data"), folder)
    return folder


def own_board(folder, **changes):
    described = json.loads((TEMPLATES / "boards" / M4 / "board.json").read_text())
    folder.mkdir()
    (folder / "board.json").write_text(json.dumps(described | changes), encoding="utf-8-sig")
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def verdicts(done):
    assert done.status == 0, done.err
    return {check["name"]: check["verdict"] for check in json.loads(done.out)["budgets"]}


@pytest.mark.slow
def test_the_image_runs_by_itself_and_cmake_makes_the_same(cli, shipped, tmp_path):
    out = tmp_path / "out [1]"
    checked = verdicts(cli("build", "--board", M4, "--out", out, "--json"))
    assert set(checked.values()) == {"pass"}, "the shipped recipe sets every budget, and keeps it"
    assert all((out / name).stat().st_size for name in FILES)

    (out / "input.raw").write_bytes(demo.recording().tobytes())
    command = [qemu.PROGRAM, "-M", M4, "-nographic", "-nic", "none", "-semihosting"]
    printed = tools.run([*command, "-kernel", "kws.elf"], cwd=out, timeout=60)
    heard = open_engine("host", shipped).run(demo.recording()).events
    assert heard
    assert re.findall(r"([\d.]+) s  (.+)", printed) == [(f"{e.time:.3f}", e.word) for e in heard]

    library = shutil.copytree(out / "library", tmp_path / "the library")
    tools.run(["cmake", "-S", TEMPLATES.parent, "-B", tmp_path / "ide", f"-DKWS_LIBRARY={library}"])
    tools.run(["cmake", "--build", tmp_path / "ide"])
    by_cmake = tmp_path / "ide" / "firmware_templates" / "kws.bin"
    assert by_cmake.read_bytes() == (out / "kws.bin").read_bytes()


@pytest.mark.slow
def test_broken_budgets_fail_with_figures_and_leave_earlier_output(cli, tmp_path):
    model, out = random_model(), tmp_path / "out"
    got = profile.of_model(model)
    exact = {"cycles": got.most_cycles, "flash_kb": got.flash / 1024, "ram_kb": got.ram / 1024}
    fits = with_budget(model, tmp_path / "fits", accuracy=0.9, hit_rate=0.8, **exact)
    done = cli("build", "--model", fits, "--board", M4, "--out", out, "--json")
    assert set(verdicts(done).values()) == {"pass"}
    before = contents(out)

    less = {"cycles": got.most_cycles - 1, "flash_kb": 1.0, "ram_kb": (got.ram - 1) / 1024}
    tight = with_budget(
        model, tmp_path / "tight", accuracy=0.95, hit_rate=0.85, clock_mhz=0.5, **less
    )
    done = cli("build", "--model", tight, "--board", M4, "--out", out)
    assert (done.status, done.err.count("\n")) == (1, 1)
    for figures in (
        f"{got.most_cycles:,} against a limit of {got.most_cycles - 1:,}",
        f"{got.most_cycles / 500:.2f} ms against a limit of 20.00 ms",
        f"{got.flash:,} B against a limit of 1,024 B",
        f"{got.ram:,} B against a limit of {got.ram - 1:,} B",
        "accuracy on validation data is 90.00% against a limit of 95.00%",
        "hit_rate on validation data is 80.00% against a limit of 85.00%",
    ):
        assert figures in done.err
    assert contents(out) == before


@pytest.mark.slow
def test_a_core_with_no_timing_model_fails_on_its_instructions_and_never_passes(cli, tmp_path):
    model = random_model()
    count = profile.of_model(model, "microbit").instructions

    def build(cycles_per_hop):
        folder = with_budget(model, tmp_path / "model", clock_mhz=cycles_per_hop / 20_000)
        return cli("build", "--model", folder, "--board", "microbit", "--out", out, "--json")

    out = tmp_path / "out"
    done = build(count - 10)
    assert done.status == 1 and f"least time for {count:,} instructions" in done.err
    assert not out.exists()
    checked = verdicts(build(count + 10))
    assert [v for name, v in checked.items() if "least time" in name] == ["not checked"]


@pytest.mark.slow
def test_stored_figures_are_stale_once_a_threshold_was_edited(cli, tmp_path):
    folder = with_budget(random_model(), tmp_path / "model", accuracy=0.5, hit_rate=0.5)
    save(dataclasses.replace(load(folder), thresholds=(0.9, 0.9)), folder)
    done = cli("build", "--model", folder, "--board", M4, "--out", tmp_path / "out", "--json")
    assert [v for name, v in verdicts(done).items() if "stored" in name] == ["stale", "stale"]


@pytest.mark.slow
def test_a_recipe_cannot_make_the_part_faster_than_it_is(cli, tmp_path):
    model = with_budget(random_model(), tmp_path / "model", clock_mhz=200.0)
    board = own_board(tmp_path / "slow", clock_mhz=0.5)
    done = cli("build", "--model", model, "--board", board, "--out", tmp_path / "out")
    assert done.status == 1 and "modelled frame at 0.5 MHz" in done.err


@pytest.mark.parametrize(
    ("unit", "measured", "unchecked", "verdict"),
    [
        ("per hour", 0, None, "pass"),
        ("per hour", 2, None, "fail"),
        ("per hour", 0, "not enough data", "not enough data"),
        ("false share", 0, None, "pass"),
        ("share", 0.5, None, "fail"),
        ("share", 1, "stale", "stale"),
    ],
)
def test_verdicts(unit, measured, unchecked, verdict):
    assert budget.Check("a budget", unit, measured, 1, unchecked).verdict == verdict


def test_a_count_of_zero_fails():
    assert budget.Check("cycles", "cycles", 0, 400_000).verdict == "fail"


@pytest.mark.slow
def test_what_did_not_run_is_not_checked(cli, monkeypatch, tmp_path):
    model = with_budget(random_model(), tmp_path / "model", flash_kb=100.0, ram_kb=100.0)
    monkeypatch.setattr(qemu, "PROGRAM", "qemu-that-is-missing")
    done = cli("build", "--model", model, "--board", M4, "--out", tmp_path / "out", "--json")
    passed = {name for name, verdict in verdicts(done).items() if verdict != "not checked"}
    assert passed == {"library flash", f"{M4} flash"}
    assert "is not on the PATH" in done.err


@pytest.mark.slow
def test_an_imported_model_builds_and_keeps_budgets(cli, tmp_path):
    model = with_budget(random_feature_model(), tmp_path / "model", cycles=100)
    done = cli("build", "--model", model, "--board", M4, "--out", tmp_path / "out")
    assert re.search(r"cycles per frame is [\d,]+ against a limit of 100$", done.err)
    assert not (tmp_path / "out").exists()
    with_budget(random_feature_model(), model)
    done = cli("build", "--model", model, "--board", M4, "--out", tmp_path / "out", "--json")
    assert verdicts(done)["modelled M4 cycles per frame"] == "pass"

    steps = profile.workload(random_feature_model())
    run = qemu.run(Image(load_board(M4), tmp_path / "out"), {"input.raw": steps.tobytes()})
    logits, _ = random_feature_model().network.run(steps)
    assert list(map(int, run.console.split())) == logits.argmax(axis=1).tolist()


@pytest.mark.slow
def test_a_part_that_is_too_small(cli, tmp_path):
    save(random_model(), tmp_path / "model")
    small = {"flash": {"origin": "0x0", "kb": 4}, "ram": {"origin": "0x20000000", "kb": 2}}
    board = own_board(tmp_path / "my; $(part) [1]", **small)
    done = cli("build", "--model", tmp_path / "model", "--board", board, "--out", tmp_path / "out")
    image = build_image(random_model(), load_board(M4))
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert f"{memory.image_flash(image):,} bytes of flash and has 4,096" in done.err
    assert f"{memory.image_variables(image):,} bytes of RAM and has 2,048" in done.err


@pytest.mark.slow
def test_a_part_with_no_room_for_the_stack(cli, tmp_path, monkeypatch):
    save(random_model(), tmp_path / "model")
    kb = -(-memory.image_variables(build_image(random_model(), load_board(M4))) // 1024)
    monkeypatch.setattr(budget, "APPLICATION_STACK", 1024)  # ours would fit in the last kilobyte
    board = own_board(tmp_path / "tight", ram={"origin": "0x20000000", "kb": kb})
    done = cli("build", "--model", tmp_path / "model", "--board", board, "--out", tmp_path / "out")
    assert re.search(f"RAM with stack is [0-9,]+ B against a limit of {1024 * kb:,} B", done.err)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"flash": {"origin": "0x0"}}, "flash.kb: Field required"),
        ({"ram": {"origin": "high", "kb": 4}}, "ram.origin"),
        ({"cpu": "cortex-m4 -fplugin=x"}, "cpu"),
        ({"sources": ["apps/nothing"]}, "no folder 'apps/nothing'"),
        ({"uf2_familiy": "0xADA52840"}, "uf2_familiy: there is no such key"),
        ({"renode": True}, "renode: Input should be a valid string"),
        ({"renode": "my.repl"}, "no file 'my.repl'"),
    ],
)
def test_a_wrong_board_description_is_named(tmp_path, changes, problem):
    with pytest.raises(KwsError, match=f"board.json: .*{problem}"):
        load_board(own_board(tmp_path / "board", **changes))


def test_a_board_may_bring_its_own_renode_platform(tmp_path):
    folder = own_board(tmp_path / "board", qemu=None, renode="my.repl")
    (folder / "my.repl").touch()
    assert load_board(folder).platform == folder / "my.repl"
    with pytest.raises(KwsError, match="must include apps/microphone"):
        open_engine(str(folder), random_model())


def test_a_core_that_the_compiler_does_not_know_is_named(tmp_path):
    (tmp_path / "main.c").touch()
    board = load_board(own_board(tmp_path / "board", cpu="cortex-m99"))
    with pytest.raises(KwsError, match=r"unrecognized -mcpu.*cortex-m99"):
        build_program([tmp_path / "main.c"], board)


def test_other_peoples_files_stay(cli, tmp_path):
    (tmp_path / "kws.hex").write_text("mine")
    done = cli("build", "--board", M4, "--out", tmp_path)
    assert done.status == 1 and "kws.hex is not part of an earlier build" in done.err
    assert contents(tmp_path) == {tmp_path / "kws.hex": b"mine"}


def test_a_missing_compiler_is_named(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = cli("build", "--board", M4, "--out", tmp_path / "out")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert "apt install gcc-arm-none-eabi" in done.err


@pytest.mark.slow
def test_memory_agrees_with_the_compilers_own_figures(shipped):
    image, got = build_image(shipped, load_board(M4)), profile.of_model(shipped)
    _, data, bss = map(int, tools.run(["arm-none-eabi-size", image.elf]).split()[6:9])
    assert memory.image_variables(image) == data + bss

    symbols = tools.run(["arm-none-eabi-nm", "-S", "-l", image.elf]).splitlines()
    sized = [line.split() for line in symbols if re.match(r"\w{8} \w{8} ", line)]
    assert [got.state] == [int(size, 16) for _, size, _, name, *_ in sized if name == "state"]
    # An assembly routine that a macro wrote has no line of source.
    own = (row for row in sized if "library/" in row[-1] or row[3].startswith("kws_"))
    ours = sum(int(row[1], 16) for row in own if row[2] in "tTrR")
    assert ours <= got.flash <= ours + 1024, "the rest is strings and the compiler's routines"


@pytest.mark.slow
def test_the_painted_stack_is_as_deep_as_the_stack_pointer_goes():
    """Paint would miss stack that is reserved and never written."""
    model = random_model()
    image = build_image(model, load_board(M4))
    frames, settings = probe.whole_frames(model, demo.recording()[4000:5280]), probe.Settings(False)
    options = [*qemu.single_step(image.board), "-d", "cpu,nochain", "-D", "log"]
    with qemu.finished(image, probe.inputs(frames, settings), 60, options) as folder:
        seen = re.findall(r"R13=(\w+) R14=\w+ R15=(\w+)", (folder / "log").read_text())
    names = symbols.read(image.elf).functions
    top = next(int(sp, 16) for sp, pc in seen if names.get(int(pc, 16)) == "probe_frame")
    lowest = min(int(sp, 16) for sp, _ in seen)
    assert probe.replay(image, model, frames, settings).stack == pytest.approx(top - lowest, abs=8)


@pytest.mark.slow
def test_a_cortex_m0_links_no_float_and_no_long_division(shipped):
    names = tools.run(["arm-none-eabi-nm", build_image(shipped, load_board("microbit")).elf])
    assert "kws_process" in names
    assert not re.findall(r"__aeabi_(?:[fd]\w+|\w+2[fd]|u?ldivmod)\b|\w*[sd]f[23]\b|malloc", names)


def test_the_cache_keeps_only_finished_builds(monkeypatch, tmp_path):
    def make(out):
        made.append(shutil.copy(source, out))

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    made, source = [], tmp_path / "a.c"
    source.write_text("one")
    with pytest.raises(ZeroDivisionError):
        cache.cached("-O2", [source], lambda out: (out / "half").touch() or 1 / 0)
    first = cache.cached("-O2", [source], make)
    assert cache.cached("-O2", [source], make) == first
    assert [path.name for path in first.glob("[!.]*")] == ["a.c"] and len(made) == 1

    source.write_text("two")
    assert (cache.cached("-O2", [source], make) / "a.c").read_text() == "two"
    monkeypatch.setattr(cache, "KEPT_BUILDS", 0)
    cache.cached("-O3", [source], make)
    assert first.exists(), "it may still be in use"
    monkeypatch.setattr(cache, "IN_USE_SECONDS", -1)
    last = cache.cached("-Os", [source], make)
    assert list(last.parent.iterdir()) == [last]


@pytest.mark.parametrize("damage", [lambda path: path.write_bytes(b"wh"), Path.unlink])
@pytest.mark.parametrize("name", ["kws.so", ".checksum"])
def test_a_damaged_build_is_made_again(damage, name, monkeypatch, tmp_path):
    def make(out):
        (out / "kws.so").write_bytes(b"whole")

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    damage(cache.cached("-O2", [], make) / name)
    assert (cache.cached("-O2", [], make) / "kws.so").read_bytes() == b"whole"
    assert cache.cached("-O2", [], lambda out: 1 / 0).is_dir()
