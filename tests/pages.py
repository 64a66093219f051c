"""Reading the manual's pages: their links, anchors and code blocks."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text("utf-8"))


def blocks(page):
    """The language and text of each fenced block."""
    return [(token.info, token.content) for token in tokens(page) if token.type == "fence"]


def links(page):
    inline = (child for token in tokens(page) for child in token.children or [])
    return [unquote(target) for child in inline if (target := child.attrGet("href") or child.attrGet("src"))]


def anchors(page):
    """As GitHub makes them from headings."""
    found, seen, parsed = set(), Counter(), tokens(page)
    for place, token in enumerate(parsed):
        if token.type == "heading_open":
            text = "".join(child.content for child in parsed[place + 1].children)
            name = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            found.add(f"{name}-{seen[name]}" if seen[name] else name)
            seen[name] += 1
    return found


def broken_links(top):
    """Those in the README, the changelog and docs/ that lead to no file or heading under this folder."""
    broken, headings = [], {page.resolve(): anchors(page) for page in [*top.glob("*.md"), *top.glob("docs/**/*.md")]}
    for page in sorted(headings):
        for link in links(page):
            url = urlsplit(link)
            target = (page.parent / url.path).resolve() if url.path else page
            there = target.exists() and target.is_relative_to(top.resolve())
            if not url.scheme and not (there and (not url.fragment or url.fragment in headings.get(target, ()))):
                broken.append(f"{page.name}: {link}")
    return broken
