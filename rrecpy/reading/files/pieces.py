"""Parsing the rows of a text with pandas, in pieces on every core."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

import numpy as np
import pandas as pd

from rrecpy.reading.files.separator import SPACES, STAND_IN, delimiter, split_rows
from rrecpy.reading.files.text import Text
from rrecpy.runtime.blocks import side_by_side
from rrecpy.runtime.values import Array

PIECE_BYTES = 1 << 21
# Before version 3.1, pandas gets the last bit of a long decimal right only when asked, and slowly.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT_DECIMALS = {"float_precision": "round_trip"} if _OLD_PANDAS else {}
QUOTE_THEM = "Put quotes around values that contain the separator, or pass the right one as sep=."


def too_many(width: int) -> str:
    """The problem with rows that are longer than the table is wide."""
    return f"Some rows have more than the table's {width} values"


@dataclass(frozen=True)
class Body:
    """The rows of a text after `skipped` lines, each of at most `width` cells."""

    text: Text
    sep: str
    skipped: int
    width: int
    long_decimals: bool

    def parse(self, as_text: set[int]) -> tuple[pd.DataFrame, bool]:
        """The cells, and whether some integer among them may have lost a leading zero or its sign."""
        try:
            spans = list(pairwise(self._cuts()))
            pieces = side_by_side(lambda span: self._piece(span, as_text), spans, "Reading")
        except pd.errors.ParserError as error:
            raise self._explained(error) from None

        def joined(column: int) -> pd.Series:
            return pd.concat([columns[column] for columns, _ in pieces], ignore_index=True)

        columns = side_by_side(joined, range(self.width))
        return pd.DataFrame(dict(enumerate(columns)), copy=False), any(padded for _, padded in pieces)

    def locate(self, row: int) -> str:
        """Where a row is. This reads the text again, so it serves only to explain errors."""
        found = next(islice(self._rows(), row, None), None)
        return f"data row {row + 1}" if found is None else f"line {found[0]}"

    def _rows(self) -> Iterator[tuple[int, int]]:
        """Each row's line number and width."""
        for before, cells in split_rows(islice(self.text.lines(), self.skipped, None), self.sep):
            yield self.skipped + before + 1, len(cells)

    def _cuts(self) -> Iterator[int]:
        """Offsets of line starts about a piece apart, none of them inside quotes."""
        content, quotes = self.text.content, 0
        end = sum(len(line.encode()) for line in islice(self.text.lines(), self.skipped))
        yield end
        # Each piece costs something for each column, so wide tables get longer ones.
        size = PIECE_BYTES * (1 + self.width // 100)
        while 0 < (cut := content.find(b"\n", end + size) + 1) < len(content):
            if self.text.quoted:
                quotes += int(np.count_nonzero(np.frombuffer(content, np.uint8, cut - end, end) == ord('"')))
            end = cut
            if quotes % 2 == 0:
                yield cut
        yield len(content)

    def _piece(self, span: tuple[int, int], as_text: set[int]) -> tuple[list[pd.Series], bool]:
        mark, (start, stop) = delimiter(self.sep), span
        piece = np.frombuffer(self.text.content, np.uint8, stop - start, start)
        # pandas takes the width from the first row, and silently makes an index of any cells too many there.
        # A word in that row keeps a column as text, several times faster than dtype=str does.
        first_cells = ("x" if column in as_text else "0" for column in range(self.width))
        first_row = np.frombuffer(mark.join(first_cells).encode() + b"\n", np.uint8)
        piece = np.concatenate([first_row, piece, first_row[-1:]])
        # Skipping spaces slows the parser down, so it is asked for only where it can matter.
        spaced = self.text.quoted or self.text.content.find(b" ", start, stop) >= 0
        if mark != self.sep:
            _replace_pairs(piece, self.sep.encode())
        frame = pd.read_csv(
            io.BytesIO(piece.data),
            sep=r"\s+" if self.sep == SPACES else mark,
            header=None,
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=spaced,
            low_memory=False,
            **(_EXACT_DECIMALS if self.long_decimals else {}),
        )
        return [cells.iloc[1:] for _, cells in frame.items()], _has_padded_integers(piece, mark)

    def _explained(self, error: Exception) -> ValueError:
        rows = list(self._rows())
        if long := [line for line, width in rows if width > self.width]:
            count = f"{len(long):,} in all, the first at line {long[0]}"
            return ValueError(f"{too_many(self.width)}: {count}. {QUOTE_THEM}")
        if "EOF inside string" not in str(error):
            return ValueError(f"Cannot split the file into rows ({error}). {QUOTE_THEM}")
        line = rows[-1][0] if rows else self.skipped + 1
        return ValueError(f"A quote opens at or just after line {line} and is never closed. Close or remove it.")


def _replace_pairs(piece: Array, pair: bytes) -> None:
    """Overwrite each two-byte separator with the stand-in and a space, which cells lose anyway."""
    found = (piece[:-1] == pair[0]) & (piece[1:] == pair[1])
    while (overlaps := found[:-1] & found[1:]).any():
        overlaps[1:] &= ~overlaps[:-1]
        found[1:] &= ~overlaps
    piece[:-1] ^= found.view(np.uint8) * np.uint8(pair[0] ^ ord(STAND_IN))
    piece[1:] ^= found.view(np.uint8) * np.uint8(pair[1] ^ ord(" "))


def _has_padded_integers(piece: Array, mark: str) -> bool:
    """Whether any cell starts like 007, +7 or -0, which parse to integers that print otherwise."""
    # Line ends, spaces and quotes all come at or before the quote in ASCII; signs come just before 0.
    suspects = piece[1:] - np.uint8(ord("+")) <= ord("0") - ord("+")
    suspects &= (piece[:-1] == ord(mark)) | (piece[:-1] <= ord('"'))
    at = np.flatnonzero(suspects) + 1
    earlier, before, first, second, third = (piece.take(at + shift, mode="clip") for shift in range(-2, 3))
    is_hour = (before == ord(" ")) & _is_digit(earlier) & (mark != SPACES)
    zero = (first == ord("0")) & _is_digit(second) & ~is_hour
    minus_zero = (first == ord("-")) & (second == ord("0")) & (third != ord("."))
    return bool((zero | minus_zero | (first == ord("+"))).any())


def _is_digit(characters: Array) -> Array:
    return characters - np.uint8(ord("0")) < 10
