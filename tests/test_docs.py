"""The manual's links lead somewhere, and its commands are ones that the command line takes."""

import argparse
import importlib
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from speakers import needs_voices

ROOT = Path(__file__).parents[1]
PAGES = {path: path.read_text("utf-8") for path in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]}


def anchors(path):
    headings = re.findall(r"^#+ (.+)", path.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        yield (page.parent / target if target else page).resolve(), anchor


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name}: {path.name}#{anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_every_page_is_linked_to():
    linked = {path for page in PAGES for path, _ in links(page) if path != page}
    assert set(ROOT.resolve().glob("docs/*.md")) <= linked


@pytest.mark.slow
def test_every_command_parses():
    blocks = re.findall(r"```sh\n(.*?)```", "".join(PAGES.values()).replace("\\\n", ""), re.S)
    commands = re.findall(r"gru-kws (\w+)([^<\n]*)", "".join(blocks))
    assert len(commands) > 30
    for name, arguments in commands:
        parser = argparse.ArgumentParser(name, allow_abbrev=False)
        module = importlib.import_module(f"gru_kws.cli.{name.replace('import', 'import_')}")
        module.add_arguments(parser)
        parser.parse_args(shlex.split(arguments, comments=True))


@needs_voices
@pytest.mark.slow
def test_the_first_commands_of_the_readme_hear_their_phrases(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    block = re.search(r"```sh\n(.*?)```", PAGES[ROOT / "README.md"], re.S)[1]
    _, new, synthesize, detect, _ = (shlex.split(line, True) for line in block.splitlines())
    assert cli(*new[1:]).status == 0
    subprocess.run(synthesize, check=True)
    said = synthesize[synthesize.index("-t") + 1]
    assert re.findall(r" s  (.+)  \(", cli(*detect[1:]).out) == said.split(", ")
