"""The fenced blocks of the manual. docs/develop/testing.md says what the comment above one means."""

import re
import textwrap
from dataclasses import dataclass

from programs import ROOT

PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in (ROOT / "docs").rglob("*.md"))]
_FENCE = re.compile(r"^(?: *<!-- ([^\n]*) -->\n+)? *```(\w*)[^\n]*\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    place: str
    mark: str
    language: str
    text: str

    @property
    def runs(self):
        return self.language in ("sh", "python") and not re.match(r"not run: \S|from ", self.mark)


def blocks_of(page):
    text = (ROOT / page).read_text()
    return [
        Block(f"{page}:{len(text[: found.start(3)].splitlines())}", found[1] or "", found[2], textwrap.dedent(found[3]))
        for found in _FENCE.finditer(text)
    ]


def prose_of(page):
    return _FENCE.sub("", (ROOT / page).read_text())
