"""Finding the drawings of levels in a Sokoban file: plain text, or the XML of an .slc file."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree import ElementTree

MAX_SIDE = 64
MAX_BYTES = 2**21
LEGEND = "# wall, @ player, $ box, . target, * box on a target, + player on one, and space floor"

Cell = tuple[int, int]

_USUAL_MARKS = str.maketrans("-_\u00a0pPbB", "   @+$*")
_OTHER_MARK = re.compile(r"[^ #.$*@+]")
_COUNTED_MARK = re.compile(r"(\d+)([^\d()])")
_COUNTED_GROUP = re.compile(r"(\d*)\(([^()]*)\)")
_COMMENT = re.compile(r"^comment:? *$(?:\n(?!comment).*$)*\ncomment[-_]end", re.I | re.M)
_NUMBER_AS_TITLE = re.compile(r"[ #]*# +\d+ +#+|[ #]*#\d+")  # but "#3 #" is a run-length row
_DEEPEST_GROUPS = 8
_MOST_ROWS_JOINED = 4 * MAX_SIDE


class Drawing(NamedTuple):
    name: str
    """Where it stands in the file, for messages."""
    rows: list[str]

    def cells(self, marks: str) -> list[Cell]:
        found = (re.finditer(f"[{re.escape(marks)}]", row) for row in self.rows)
        return [(row, each.start()) for row, in_row in enumerate(found) for each in in_row]

    def room(self) -> set[Cell] | None:
        """The cells that the player could reach without boxes, or None if no walls enclose them."""
        waiting = self.cells("@+")[:1] or self.cells("$*.")[:1]
        room = set(waiting)
        for y, x in waiting:
            for row, column in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                if not (0 <= row < len(self.rows) and 0 <= column < len(self.rows[row])):
                    return None
                if self.rows[row][column] != "#" and (row, column) not in room:
                    room.add((row, column))
                    waiting.append((row, column))
        return room or None


class _Block(NamedTuple):
    """Rows that stand directly under each other."""

    line: int
    rows: list[str]
    parted_by: str
    """What lies between it and the block above: a "title", a "blank" line or a row of "floor"."""


def drawings_in(text: str) -> Iterator[Drawing]:
    text = text.removeprefix("\ufeff")
    is_xml = re.match(r"\s*<(\?xml|!--|!DOCTYPE|SokobanLevels|LevelCollection)", text, re.I)
    return _of_xml(text) if is_xml else _joined(_blocks(text))


def _of_xml(text: str) -> Iterator[Drawing]:
    if "<!ENTITY" in text:  # a few entities can stand for gigabytes
        raise ValueError("Its XML declares entities, which no .slc file needs. Take them out.")
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise ValueError(f"Its XML is damaged: {error}. Mend it, or copy it again.") from None
    for number, level in enumerate(root.iterfind(".//{*}Level"), start=1):
        lines = [(each.text or "").strip("\r\n") for each in level.iterfind("{*}L")]
        rows = [row for line in lines for row in _rows_of(line)]
        if stray := _OTHER_MARK.search("".join(rows)):
            raise ValueError(f"Level {number} has the mark {stray[0]!r}. Use only {LEGEND}.")
        yield Drawing(f"Level {number}", rows)


def _blocks(text: str) -> Iterator[_Block]:
    # Diagrams in a comment are no levels. Its lines stay, so that messages count rightly.
    text = _COMMENT.sub(lambda found: "note\n" * found[0].count("\n"), "\n".join(text.splitlines()))
    block = _Block(0, [], "title")
    cells = 0
    for number, line in enumerate([*text.split("\n"), "the end"], start=1):
        kind, rows = _kind_of(line.rstrip(), number)
        if (cells := cells + sum(len(row) + 1 for row in rows)) > MAX_BYTES:
            raise ValueError(f"Its levels have over {MAX_BYTES:,} cells. Split the file.")
        if kind == "rows":
            block = block if block.rows else block._replace(line=number)
            block.rows.extend(rows)
        elif block.rows:
            yield block
            block = _Block(0, [], kind)
        elif kind == "title":
            block = _Block(0, [], kind)


def _kind_of(line: str, number: int) -> tuple[str, list[str]]:
    drawn = line.partition(";")[0].rstrip()
    if not line:
        return "blank", []
    if drawn and not drawn.strip("-_ \t*"):  # boxes on targets outside all walls are ornament
        return "floor", []
    has_words = re.search(r"[^\W\d]{3}", drawn.translate(_USUAL_MARKS))
    if "#" not in drawn or has_words or _NUMBER_AS_TITLE.fullmatch(drawn):
        return "title", []
    rows = _rows_of(drawn)
    stray = _OTHER_MARK.search("".join(rows))
    if stray and re.fullmatch(r"[\s\d_-]*#.*#\|?", drawn):
        raise ValueError(f"Line {number} has the mark {stray[0]!r}. Use only {LEGEND}.")
    return ("title", []) if stray else ("rows", rows)


def _rows_of(line: str) -> list[str]:
    """A line may be run-length encoded: "3#|2(#-)" stands for the rows "###" and "# # "."""
    line = _expanded(_COUNTED_MARK, line.expandtabs().translate(_USUAL_MARKS))
    for _ in range(_DEEPEST_GROUPS * ("(" in line)):
        line = _expanded(_COUNTED_GROUP, line)
    return [row.rstrip() for row in line.removesuffix("|").split("|")]


def _expanded(counted: re.Pattern[str], line: str) -> str:
    if sum(int(count[:9] or 1) * len(part) for count, part in counted.findall(line)) > MAX_BYTES:
        raise ValueError(f"A row's counts come to over {MAX_BYTES:,} cells: {line[:40]!r}.")
    return counted.sub(lambda found: int(found[1] or 1) * found[2], line)


def _joined(blocks: Iterator[_Block]) -> Iterator[Drawing]:
    """A level may have a blank line after every row, and a row of floor above some ornament."""
    level = Drawing("", [])
    for block in blocks:
        if not _goes_on(level, block):
            if level.cells("@+$*."):  # walls alone are a rule under a title
                yield level
            level = Drawing(f"The level at line {block.line}", [])
        elif block.parted_by == "floor":
            level.rows.append("")
        level.rows.extend(block.rows)
    if level.cells("@+$*."):
        yield level


def _goes_on(level: Drawing, block: _Block) -> bool:
    if block.parted_by == "title" or len(level.rows) > _MOST_ROWS_JOINED:
        return False
    if level.cells("@+") and Drawing("", block.rows).cells("@+"):
        return False
    return block.parted_by == "floor" or level.room() is None
