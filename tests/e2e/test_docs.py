"""Holds the manual to the program: its links, the messages that it quotes and its commands."""

import re
import shlex
from functools import cache
from itertools import takewhile

import pytest

from harness.capture import run_pitviper
from harness.environment import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*.md"))]
CODE_BLOCK = re.compile(r"^```.*?^```|(?<=\n\n)(?:    [^\n]*\n)+", re.M | re.S)
CODE_SPAN = re.compile(r"`([^`\n]+)`")
# Only where a shell would run it, since it is also the name of an image, a unit and a module.
CALL = re.compile(r"(?:^|sudo | -- |[|&;] )\s*(?:\S*/)?pitviper(?:-static)? +([a-z]+)\b(?=(.*))")
C_COMMENT_OR_CHARACTER = r"/\*.*?\*/|'(?:[^'\\]|\\.)'"
C_STRING = r'"((?:[^"\\\n]|\\.)*)"'
C_CONVERSION = r"%[-.*\d]*[lz]*[a-z]"

on_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return CODE_BLOCK.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them, where a repeated heading gets a number."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    names = [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
    return {*names, *(f"{name}-{n}" for name in names for n in range(1, names.count(name)))}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@on_each_page
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)", CODE_SPAN.sub("code", prose(page)))

    assert [link for link in links if not resolves(page, link)] == []


def c_strings(source):
    """With adjacent literals joined, as the compiler does."""
    for match in re.finditer(rf"{C_COMMENT_OR_CHARACTER}|(?:{C_STRING}\s*)+", source, re.S):
        if match[0].startswith('"'):
            yield "".join(re.findall(C_STRING, match[0]))


def first_column(page_name, heading):
    """The code in the first cells of each table whose first column has that heading."""
    pattern = rf"^\| {heading} \|.*\n((?:\|.*\n)+)"
    tables = re.findall(pattern, prose(DOCS / page_name), re.M)
    cells = [row.split("|")[1] for table in tables for row in table.splitlines()[1:]]
    assert cells and all(CODE_SPAN.search(cell) for cell in cells)
    return {span for cell in cells for span in CODE_SPAN.findall(cell)}


def test_quoted_messages_are_the_programs():
    sources = (ROOT / "userspace").rglob("*.[ch]")
    strings = "\n".join(text for path in sources for text in c_strings(path.read_text()))
    printed = re.sub(C_CONVERSION, "…", strings)
    quoted = first_column("troubleshooting.md", "Message")

    assert [message for message in quoted if message not in printed] == []


@cache
def listed_commands():
    return set(re.findall(r"^  ([a-z]+)  +\w", run_pitviper("--help").stdout, re.M))


@cache
def listed_options(command):
    rows = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", run_pitviper(command, "--help").stdout, re.M)
    return {"--help", *(spelling for row in rows for spelling in row)}


def shown_calls(page):
    """Pairs of a command and the rest of its line. Prose may leave out the program's name."""
    blocks = "\n".join(CODE_BLOCK.findall(page.read_text())).replace("\\\n", " ")
    spans = CODE_SPAN.findall(prose(page))
    bare = [f"pitviper {span}" for span in spans if span.partition(" ")[0] in listed_commands()]
    return [call for line in (*blocks.splitlines(), *spans, *bare) for call in CALL.findall(line)]


def options_in(arguments):
    words = takewhile(
        lambda word: word not in ("--", "|", "||", "&", "&&", ";"),
        shlex.shlex(arguments, posix=True, punctuation_chars=True),
    )
    return {word.partition("=")[0] for word in words if re.match(r"--?[A-Za-z]", word)}


@on_each_page
def test_commands_use_only_listed_options(page):
    for command, arguments in shown_calls(page):
        assert command in listed_commands(), f"pitviper {command}{arguments}"
        assert options_in(arguments) <= listed_options(command), f"pitviper {command}{arguments}"


def test_the_manual_shows_every_command():
    shown = {command for page in PAGES for command, _ in shown_calls(page)}

    assert shown == listed_commands() >= {"record", "report"}


def test_the_manual_names_every_option():
    spans = " ".join(span for page in PAGES for span in CODE_SPAN.findall(prose(page)))
    options = {option for command in listed_commands() for option in listed_options(command)}

    assert options - {""} <= set(re.findall(r"(?<![\w-])--?[\w-]+", spans))


def test_the_table_of_losses_is_the_programs():
    header = (ROOT / "userspace" / "profile" / "losses.h").read_text()

    assert first_column("accuracy.md", "Cause") == set(re.findall(r'LOST_\w+ "(\w+)"', header))
