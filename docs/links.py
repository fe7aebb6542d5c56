"""Lists the broken relative links of a directory's pages: `python docs/links.py DIRECTORY`.

The site generator checks only links to pages and images, and only against its own anchor names.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit


def read_prose(page: Path) -> str:
    """Return the text of `page` without its fenced code blocks."""
    return re.sub(r"(?ms)^ *```.*?^ *```", "", page.read_text(encoding="utf-8"))


def list_anchors(page: Path) -> set[str]:
    """Return the anchors as git hosts name them: a repeated heading gets the suffix -1, -2 and so on."""
    headings = (re.sub(r"\]\(.*?\)", "", text) for text in re.findall(r"(?m)^#+ +(.*)", read_prose(page)))
    slug_counts = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {f"{slug}-{i}" if i else slug for slug, count in slug_counts.items() for i in range(count)}


def find_broken_links(page: Path) -> Iterator[str]:
    text = re.sub(r"`[^`\n]*`", "", read_prose(page))
    for link in re.findall(r'(?m)(?:\]\(|^\[[^\]^]+\]: +|(?:src|href)=")([^)"\s]+)', text):
        url = urlsplit(link)
        if not url.scheme:
            target = page.parent / unquote(url.path) if url.path else page
            anchor = unquote(url.fragment)
            if (
                link.startswith("/")
                or not target.is_file()
                or (anchor and anchor not in list_anchors(target))
            ):
                yield link


if __name__ == "__main__":
    pages = sorted(Path(sys.argv[1]).rglob("*.md"))
    errors = [f"{page}: broken link to {link}" for page in pages for link in find_broken_links(page)]
    sys.exit("\n".join(errors) or None)
