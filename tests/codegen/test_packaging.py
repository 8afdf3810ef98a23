import dataclasses
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from platformio.dependencies import get_core_dependencies
from platformio.package.manifest.parser import ManifestParserFactory
from platformio.package.manifest.schema import ManifestSchema

from gru_kws.codegen.packaging import write as generate
from gru_kws.cost import profile
from gru_kws.targets import demo, tools
from gru_kws.targets.boards import TEMPLATES
from models import random_feature_model, random_model
from spoken import ODD_WORDS, heard, in_a_row, with_odd_words, word_clips

PROJECTS = Path(__file__).parent / "projects"


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")


def output(command, pcm=None, cwd=None, **variables):
    done = subprocess.run(
        command,
        input=b"" if pcm is None else pcm.tobytes(),
        capture_output=True,
        cwd=cwd,
        env=os.environ | variables,
        timeout=600,
    )
    assert done.returncode == 0, (done.stdout + done.stderr).decode()
    return done.stdout.decode().splitlines()


@pytest.fixture(scope="module")
def speech(data, shipped):
    return in_a_row(word_clips(data, shipped, 20))


@pytest.fixture(scope="module")
def odd(shipped, speech):
    return with_odd_words(shipped, speech)


@pytest.mark.parametrize(("c", "cpp"), [("gcc", "g++"), ("clang", "clang++")])
@pytest.mark.slow
def test_a_cmake_project_in_c_and_cpp_links_two_models(c, cpp, odd, speech, tmp_path):
    need(c, cpp)
    small = dataclasses.replace(random_model(), thresholds=(0.3, 0.3))
    libraries = tmp_path / "my libraries"
    generate(odd, libraries / "first", prefix="lamp")
    generate(small, libraries / "second", prefix="door_bell")
    compilers = [f"-DCMAKE_C_COMPILER={c}", f"-DCMAKE_CXX_COMPILER={cpp}"]
    output(
        ["cmake", "-S", PROJECTS / "cmake", "-B", tmp_path, f"-DLIBRARIES={libraries}", *compilers]
    )
    output(["cmake", "--build", tmp_path])

    expected = [f"{m.id} {e.sample} {e.word}" for m in (odd, small) for e in heard(m, speech)]
    assert {line.split(" ", 2)[2] for line in expected} >= set(ODD_WORDS[:5])
    assert expected[-1].startswith(small.id)
    for program in ("in_c", "in_cpp"):
        assert sorted(output([tmp_path / program], speech)) == sorted(expected)


@pytest.mark.parametrize(
    ("compiler", "cpu"),
    [("gcc", "cortex-m4"), ("gcc", "cortex-m55"), ("clang", "cortex-m4")],
)
@pytest.mark.slow
def test_cmake_cross_builds_with_only_the_c_flags_set(compiler, cpu, tmp_path):
    need("arm-none-eabi-gcc", compiler)
    generate(random_model(), tmp_path / "library", cpu, "lamp")
    flags = f"-mcpu={cpu} -mthumb -mfloat-abi=hard -std=c99 -Wall -Wextra -Wconversion -Werror"
    if compiler == "clang":
        search = tools.run(["arm-none-eabi-gcc", "-E", "-v", "-xc", "-"])
        headers = re.findall(r"^ (\S+/include)$", search, re.MULTILINE)[-1]
        flags += f" --target=arm-none-eabi -isystem {headers}"
    settings = {
        "SYSTEM_NAME": "Generic",
        "TRY_COMPILE_TARGET_TYPE": "STATIC_LIBRARY",
        "C_COMPILER": compiler.replace("gcc", "arm-none-eabi-gcc"),
        "C_FLAGS": flags,
    }
    options = [f"-DCMAKE_{name}={value}" for name, value in settings.items()]
    output(["cmake", "-S", tmp_path / "library", "-B", tmp_path, *options])
    commands = output(["cmake", "--build", tmp_path, "--verbose"])
    assert all(" -O2 " in line for line in commands if " -c " in line)

    listing = output(["arm-none-eabi-nm", "--extern-only", tmp_path / "liblamp.a"])
    symbols = [line.split()[-2:] for line in listing if " " in line]
    defined = {name for kind, name in symbols if kind != "U"}
    assert "lamp_process" in defined
    assert all(name.startswith("lamp_") for name in defined)
    assert all(re.match("mem|__", name) for name in {name for _, name in symbols} - defined)


M0 = "-mcpu=cortex-m0plus -mthumb"
WAYS_TO_NAME_THE_CORE = {
    "options": f"target_compile_options(firmware PRIVATE $<$<COMPILE_LANGUAGE:C>:-g> {M0})",
    "property": f'set_target_properties(firmware PROPERTIES COMPILE_FLAGS "{M0}")',
    "late flags": f'set(CMAKE_C_FLAGS "{M0}")',
    "interface": f"""add_library(core INTERFACE)
        target_compile_options(core INTERFACE "SHELL:{M0}")
        target_link_libraries(firmware PRIVATE core)""",
}


@pytest.mark.slow
@pytest.mark.parametrize("way", WAYS_TO_NAME_THE_CORE)
def test_a_portable_library_is_compiled_for_the_core_of_the_program(way, tmp_path):
    need("arm-none-eabi-gcc")
    generate(random_feature_model(), tmp_path / "words")
    (tmp_path / "app").mkdir()
    (tmp_path / "app/main.c").touch()
    (tmp_path / "CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.20)
        project(lamp C)
        add_subdirectory(words)
        add_subdirectory(app)
        add_executable(unrelated app/main.c)
        target_compile_options(unrelated PRIVATE -mcpu=cortex-m7)"""
    )
    (tmp_path / "app/CMakeLists.txt").write_text(
        f"""add_library(logic STATIC main.c)
        target_link_libraries(logic PRIVATE kws::kws)
        add_executable(firmware main.c)
        target_link_libraries(firmware PRIVATE {"logic" if way == "property" else "kws::kws"})
        {WAYS_TO_NAME_THE_CORE[way]}"""
    )
    toolchain = ["SYSTEM_NAME=Generic", "TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"]
    options = [f"-DCMAKE_{option}" for option in (*toolchain, "C_COMPILER=arm-none-eabi-gcc")]
    output(["cmake", "-S", tmp_path, "-B", tmp_path / "build", *options])
    output(["cmake", "--build", tmp_path / "build", "--target", "kws_library"])
    attributes = output(["arm-none-eabi-readelf", "-A", tmp_path / "build/words/libkws.a"])
    assert {line.strip() for line in attributes if "CPU_arch:" in line} == {"Tag_CPU_arch: v6S-M"}


# Each puts its own optimization flag where the SDK does: ESP-IDF before the component's options,
# and Zephyr after them, through a library that every module links.
STAND_INS = {
    ".": """set(ESP_PLATFORM 1)
        set(COMPONENT_DIR "${CMAKE_SOURCE_DIR}/words")
        set(COMPONENT_LIB lamp_library)
        function(idf_component_register)
          cmake_parse_arguments(given "" "" "SRCS;INCLUDE_DIRS" ${ARGN})
          add_compile_options(-Og)
          add_library(${COMPONENT_LIB} ${given_SRCS})
          target_include_directories(${COMPONENT_LIB} PUBLIC ${given_INCLUDE_DIRS})
        endfunction()""",
    "zephyr": """add_library(sdk INTERFACE)
        target_compile_options(sdk INTERFACE -Os)
        if(CONFIG_FPU)
          target_compile_options(sdk INTERFACE -mfloat-abi=hard)
        endif()
        function(zephyr_include_directories)
          target_include_directories(sdk INTERFACE ${ARGN})
        endfunction()
        function(zephyr_library_named name)
          add_library(${name})
          target_link_libraries(${name} PUBLIC sdk)
        endfunction()
        function(zephyr_library_sources)
          target_sources(lamp_library PRIVATE ${ARGN})
        endfunction()
        function(zephyr_library_compile_options first)
          add_library(late INTERFACE)
          target_compile_options(late INTERFACE ${ARGV})
          target_link_libraries(lamp_library PRIVATE late)
        endfunction()""",
}


def under_a_stand_in(entry, folder, cpu="portable"):
    """The command that configures a program which links the library."""
    generate(random_feature_model(), folder / "words", cpu, "lamp")
    (folder / "main.c").write_text(
        '#include "lamp_network.h"\nlamp_network_t n;\nint main(void) { lamp_network_init(&n); }'
    )
    (folder / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.20)
        project(app C ASM)
        add_executable(firmware main.c)
        {STAND_INS[entry]}
        add_subdirectory(words/{entry} library)
        target_link_libraries(firmware lamp_library)"""
    )
    return ["cmake", "-S", folder, "-B", folder / "build"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("entry", "options", "level"),
    [(".", [], "-O2"), ("zephyr", [], "-O2"), ("zephyr", ["-DLAMP_OPTIMIZE="], "-Os")],
    ids=["esp-idf", "zephyr", "zephyr's own"],
)
def test_a_component_and_a_module_link_under_stand_ins_for_their_sdks(
    entry, options, level, tmp_path
):
    output([*under_a_stand_in(entry, tmp_path), *options])
    commands = output(["cmake", "--build", tmp_path / "build", "--verbose"])
    (command,) = [line for line in commands if " -c " in line and line.endswith("lamp_network.c")]
    assert re.findall(r" (-O\w)", command)[-1] == level  # the last one counts


@pytest.mark.slow
def test_the_zephyr_module_for_helium_names_the_option_that_it_needs(tmp_path):
    need("arm-none-eabi-gcc")
    settings = ["SYSTEM_NAME=Generic", "TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY"]
    settings += ["C_COMPILER=arm-none-eabi-gcc", "C_FLAGS=-mcpu=cortex-m55"]
    settings += ["ASM_FLAGS=-mcpu=cortex-m55"]
    configure = under_a_stand_in("zephyr", tmp_path, "cortex-m55")
    configure += [f"-DCMAKE_{setting}" for setting in settings]
    with pytest.raises(AssertionError, match="CONFIG_FPU=y"):
        output(configure)
    output([*configure, "-DCONFIG_FPU=y"])
    output(["cmake", "--build", tmp_path / "build", "--target", "lamp_library"])


@pytest.mark.slow
def test_the_zephyr_example_fills_its_queue_and_restarts_at_once(shipped, tmp_path):
    generate(shipped, tmp_path)
    example, stand_in = tmp_path / "examples/zephyr", PROJECTS / "zephyr"
    size = re.search(r"queue-size = <(\d+)>", next(example.glob("boards/*")).read_text())[1]
    sources = [example / "src/main.c", stand_in / "driver.c", *tmp_path.glob("src/*.c")]
    flags = ["-Wall", "-Werror", "-Isrc", f"-I{stand_in}", f"-DQUEUE_SIZE={size}"]
    output(["cc", *flags, *sources], cwd=tmp_path)
    pcm = np.pad(demo.recording(), 16_000)
    words = [event.word for event in heard(shipped, pcm)]

    def printed(stall):
        lines = output([tmp_path / "a.out"], pcm // 6, STALL=str(stall))  # the example's gain
        return [line for line in lines if not line.startswith("level")]

    assert words and printed(8) == [*words, "0 blocks lost"]
    assert printed(9) == ["Audio was lost.", *words, "3 blocks lost"]


def test_no_example_names_an_event_in_a_way_that_a_loaded_table_breaks():
    files = [path for path in (TEMPLATES / "packaging").rglob("*") if path.is_file()]
    assert files and not [path.name for path in files if "kws_labels[" in path.read_text()]


def test_the_esp_idf_example_keeps_its_pull_down_off_the_strapping_pins():
    source = (TEMPLATES / "packaging/examples/esp-idf/main/main.c").read_text()
    first_esp32, c3 = map(int, re.findall(r"#define PIN_SD GPIO_NUM_(\d+)", source))
    assert first_esp32 not in (0, 2, 5, 12, 15, *range(6, 12)) and c3 not in (2, 8, 9)
    assert "100 kOhm" in source


@pytest.mark.slow
def test_the_prefix_may_be_the_programs_name_or_one_that_cmake_reserves(tmp_path):
    for prefix in ("lamp", "help"):
        generate(random_model(), tmp_path / f"{prefix} words", prefix=prefix)
    (tmp_path / "main.c").touch()
    (tmp_path / "CMakeLists.txt").write_text(
        """cmake_minimum_required(VERSION 3.20)
        project(lamp C)
        add_subdirectory("lamp words")
        add_subdirectory("help words")
        add_executable(lamp "${lamp_SOURCE_DIR}/main.c")
        target_link_libraries(lamp PRIVATE lamp::lamp help::help)"""
    )
    assert "Build files" in output(["cmake", "-S", tmp_path, "-B", tmp_path / "build"])[-1]


@pytest.mark.slow
def test_arduino_builds_the_sketch_and_it_prints_words_and_losses(odd, speech, tmp_path):
    need("arduino-builder", "g++")
    library = tmp_path / "libraries" / "lamp"
    generate(odd, library, prefix="lamp")
    (tmp_path / "build").mkdir()
    installed = Path(shutil.which("arduino-builder")).parents[1] / "share/arduino-builder"
    output(
        [
            *("arduino-builder", "-compile", "-fqbn", "test:host:host"),
            *("-hardware", installed, "-hardware", PROJECTS / "arduino/hardware"),
            *("-tools", installed, "-libraries", library.parent, "-build-path", tmp_path / "build"),
            library / "examples/lamp_microphone/lamp_microphone.ino",
        ]
    )
    sketch = [tmp_path / "build/sketch.elf"]
    # The nRF52 cores hand over 512 bytes at a time, and the Nicla Vision and the Giga more.
    for backlog, size in (("8", "512"), ("2", "1024"), ("1", "700")):
        printed = output(sketch, speech, BACKLOG=backlog, BUFFER_BYTES=size)
        assert printed == [event.word for event in heard(odd, speech)]
    later = [event.word for event in heard(odd, speech[150 * 256 :])]
    printed = output(sketch, speech, BACKLOG="150", BUFFER_BYTES="512")
    assert printed == ["Blocks of audio lost: 150", *later]


@pytest.mark.slow
def test_platformio_builds_a_project_with_the_library(odd, speech, tmp_path):
    project = shutil.copytree(PROJECTS / "platformio", tmp_path / "project")
    generate(odd, project / "lib" / "words")
    # PlatformIO would download SCons, so it is given the one from PyPI as its package.
    (scons := tmp_path / "core/packages/tool-scons").mkdir(parents=True)
    (scons / "scons.py").write_text("import SCons.Script\nSCons.Script.main()\n")
    package = {"name": "tool-scons", "version": get_core_dependencies()["tool-scons"].lstrip("~")}
    (scons / "package.json").write_text(json.dumps(package))
    origin = {"type": "tool", "spec": {"owner": "platformio", "name": "tool-scons"}}
    (scons / ".piopm").write_text(json.dumps(package | origin))
    output(
        [sys.executable, "-m", "platformio", "run"],
        cwd=project,
        PLATFORMIO_CORE_DIR=str(tmp_path / "core"),
        PLATFORMIO_SETTING_ENABLE_TELEMETRY="no",
        PLATFORMIO_DISABLE_UPGRADE_CHECK="true",
    )
    printed = output([project / ".pio/build/host/program"], speech)
    assert printed == [event.word for event in heard(odd, speech)]


@pytest.mark.parametrize(
    ("make", "header"), [(random_model, "lamp.h"), (random_feature_model, "lamp_network.h")]
)
def test_the_manifests_meet_their_specifications(make, header, monkeypatch, tmp_path):
    # PlatformIO would download the list of licences.
    licences = {"licenses": [{"licenseId": "Apache-2.0"}]}
    monkeypatch.setattr(ManifestSchema, "load_spdx_licenses", staticmethod(lambda: licences))
    generate(make(), tmp_path, "cortex-m4", "lamp")
    assert (tmp_path / "src" / header).is_file()
    assert (tmp_path / "examples").exists() == (make().kind == "audio")
    assert not [path for path in tmp_path.rglob("[!.]*") if "kws" in path.name]
    component, module = (
        yaml.safe_load((tmp_path / name).read_text())
        for name in ("idf_component.yml", "zephyr/module.yml")
    )
    assert re.fullmatch(r"\d+\.\d+\.\d+", component["version"])
    assert (
        module["name"] == "lamp"
        and (tmp_path / module["build"]["cmake"] / "CMakeLists.txt").is_file()
    )

    parsed = ManifestParserFactory.new_from_dir(str(tmp_path)).as_dict()
    assert ManifestSchema().load_manifest(parsed)["headers"] == [header]

    lines = (tmp_path / "library.properties").read_text().splitlines()
    fields = dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))
    assert set(fields) >= {"author", "maintainer", "sentence", "paragraph", "category", "url"}
    assert (fields["name"], fields["includes"]) == ("lamp", header)
    assert re.fullmatch(r"\d+\.\d+\.\d+", fields["version"])


@pytest.mark.slow
def test_the_readme_of_a_build_states_words_memory_cycles_and_credits(cli, shipped, tmp_path):
    need("arm-none-eabi-gcc", "qemu-system-arm")
    assert cli("build", "--board", "mps2-an386", "--out", tmp_path).status == 0
    readme, measured = (tmp_path / "library/README.md").read_text(), profile.of_model(shipped)
    assert re.findall(r'^ ?\d+  "(.+)"$', readme, re.MULTILINE) == list(shipped.words)
    for figure in (measured.flash, measured.state, measured.stack, measured.cycles):
        assert f"| {figure:,} " in readme
    assert all(text in readme for text in ("Apache", "Speech Commands", "CC BY 4.0", shipped.id))
    assert (tmp_path / "library/LICENSE").read_text() == (TEMPLATES.parent / "LICENSE").read_text()


@pytest.mark.slow
def test_an_imported_models_readme_goes_from_values_to_outputs(tmp_path):
    model, values = random_feature_model(), [1.5, 9.0, 22.0, 29.5, 41.0]
    generate(model, tmp_path, prefix="lamp")
    example = re.search(r"```c\n(.*?)\n(.*?)```", (tmp_path / "README.md").read_text(), re.DOTALL)
    (tmp_path / "main.c").write_text(
        f"#include <stdio.h>\n{example[1]}\nconst float values[] = {{{str(values)[1:-1]}}};\n"
        f'int main(void) {{ {example[2]} printf("%f", outputs[0]); }}'
    )
    output(["cc", "-Isrc", "main.c", *tmp_path.glob("src/*.c")], cwd=tmp_path)
    expected = model.network.run(model.scaling.features([values]))[0][0, 0] / 256
    assert float(output([tmp_path / "a.out"])[0]) == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
def test_the_prefix_leaves_words_and_credits_alone(odd, tmp_path):
    card = "# Card\n\n## Credits\n\nRecorded with kws_tool by {{ us }}.\n\n## Limits\n\nMany.\n"
    generate(dataclasses.replace(odd, card=card), tmp_path, prefix="lamp")
    readme = (tmp_path / "README.md").read_text(encoding="utf-8")
    listed = re.findall(r'^ ?\d+  (".+")$', readme, re.MULTILINE)
    assert tuple(map(json.loads, listed)) == odd.words
    assert readme.endswith("\nRecorded with kws_tool by {{ us }}.\n")
