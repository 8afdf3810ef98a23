"""The manual's links lead somewhere, and its commands are ones that the command line takes."""

import argparse
import importlib
import re
import shlex
from pathlib import Path

import pytest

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
