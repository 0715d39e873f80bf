"""The manual's links lead somewhere, and what it quotes is what the files say."""

import re
import textwrap

import pytest

from manual import PAGES, blocks_of, prose_of
from programs import ROOT


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_and_named_files_exist(page):
    prose = prose_of(page)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
    for path in re.findall(r"`((?:client|cmake|deploy|docs|kernels|proto|server|tests)/[a-z0-9_/.-]+)`", prose):
        assert (ROOT / path).exists(), path


@pytest.mark.parametrize("page", PAGES[1:])
def test_a_page_starts_with_its_readers_and_a_command(page):
    opening = " ".join(prose_of(page).split("\n## ")[0].split())
    assert "This page is for " in opening
    assert blocks_of(page)[0].language in ("sh", "python")


@pytest.mark.parametrize("page", PAGES)
def test_blocks_are_marked_as_the_tests_expect(page):
    for block in blocks_of(page):
        assert re.fullmatch(r"|printed|not run: \S.*|from \S+", block.mark), block.place
        is_command = block.language in ("bash", "console", "shell") or (
            not block.language
            and re.match(r"(\w+=\S+ )*(levee(-server|-plot)? (?!ready)|build\S*/|\./run )", block.text)
        )
        assert not is_command, f"{block.place}: tag it sh, so that it is run"
        if block.mark.startswith("from "):
            lines = (ROOT / block.mark.removeprefix("from ")).read_text().splitlines(keepends=True)
            count = len(block.text.splitlines())
            excerpts = [textwrap.dedent("".join(lines[at : at + count])) for at in range(len(lines))]
            assert block.text in excerpts, f"{block.place} is no longer what the file has"


def test_the_whole_example_pipeline_is_shown_and_is_short():
    files = sorted((ROOT / "kernels/example").iterdir())
    shown = {block.mark: block.text for block in blocks_of("docs/develop/adding-a-pipeline.md")}
    assert [shown.get(f"from {file.relative_to(ROOT)}") for file in files] == [file.read_text() for file in files]
    assert sum(len(file.read_text().splitlines()) for file in files) < 100
