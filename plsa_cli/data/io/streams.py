"""A file or a pipe, compressed or not, as a stream that is read once."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from plsa_cli.data.io.database import reason
from plsa_cli.errors import PlsaError

BLOCK = 1 << 20
_FIRST_BLOCK = 4 * BLOCK
_COMPRESSED: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh9": bz2.open,
    b"\xfd7zX": lzma.open,
}
_WESTERN = "cp1252"
_WORD = re.compile(rb"[A-Za-z\x80-\x9f\xa1-\xff]{2,}")
_UTF_8_AS_WESTERN = re.compile("[ÂÃ][\xa1-\xbf€‚ƒ„†‡ˆ‰Š‹ŒŽ•˜™š›œžŸ]|â€")
_NAME_THE_ENCODING = (
    "Name it with --encoding, such as cp1252 (Western), cp1251 (Cyrillic), gb18030 (Chinese) or "
    "cp932 (Japanese), or save the file as UTF-8."
)


@contextmanager
def open_bytes(path: Path) -> Iterator[tuple[bytes, Iterator[bytes]]]:
    """The first block of a file, and the blocks after it."""
    try:
        with path.open("rb") as file:
            openers = (opener for mark, opener in _COMPRESSED.items() if file.peek(4).startswith(mark))
            stream = next(openers, lambda file: file)(file)
            first = bytearray(stream.read(_FIRST_BLOCK))
            while first[-1:] >= b"\x80" and (more := stream.read(2)):  # End on a whole character.
                first += more
            yield bytes(first), iter(partial(stream.read, BLOCK), b"")
    except (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile) as error:
        raise PlsaError(f"{path} is damaged or cut short: {reason(error)}. Get a fresh copy.") from error
    except OSError as error:
        raise PlsaError(
            f"Cannot read {path}: {reason(error)}. Check the path, and that the temporary folder has room."
        ) from error


def encoding_of(first: bytes, given: str | None, name: str) -> str:
    """`given` is for files that are not Unicode, so that one flag serves ratings and titles that differ."""
    # Ids are not prose, so the sample that is judged for looking like a language is kept to nothing.
    choices = ["utf_8", "utf_16", "utf_32", _WESTERN]
    match = from_bytes(first, cp_isolation=choices, preemptive_behaviour=False, steps=1, chunk_size=1).best()
    if given and (match is None or match.encoding == _WESTERN or first.isascii()):
        return given
    if match is None or (match.encoding == _WESTERN and _is_another_script(first)):
        raise PlsaError(f"{name} is not UTF-8, and its encoding cannot be told. {_NAME_THE_ENCODING}")
    return codecs.lookup(match.encoding).name


def _is_another_script(content: bytes) -> bool:
    """Western words have an accent here and there. In other scripts most bytes are past ASCII."""
    words = b"".join(word for word in _WORD.findall(content) if not word.isascii())
    return 2 * len(words.decode("ascii", "ignore")) < len(words)


def decode(first: bytes, rest: Iterable[bytes], encoding: str, name: str) -> Iterator[str]:
    """Text in blocks, with bare line feeds."""
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    is_western = codecs.lookup(encoding).name == _WESTERN
    try:
        for block in chain([first.removeprefix(codecs.BOM_UTF8)], rest, [None]):
            text = decoder.decode(block or b"", final=block is None)
            if "\0" in text:
                raise PlsaError(f"{name} is not plain text. Save it as CSV in UTF-8.")
            if is_western and (garbled := _UTF_8_AS_WESTERN.search(text)):
                raise PlsaError(
                    f"{name} mixes UTF-8 with another encoding, so that '{_around(text, garbled.start())}' "
                    f"would be garbled. Retype the rows that are not UTF-8, or read its parts apart."
                )
            yield text
    except UnicodeDecodeError as error:
        near = _around(error.object.decode("ascii", "replace"), error.start)
        raise PlsaError(
            f"{name} is not {encoding} throughout: see '{near}'. Retype that row if the encoding is right. "
            f"If it is not: {_NAME_THE_ENCODING}"
        ) from error
    except UnicodeError as error:
        raise PlsaError(f"{name} is not {encoding}: {error}. {_NAME_THE_ENCODING}") from error


def _around(text: str, place: int) -> str:
    """Part of the line that holds this place."""
    return text[max(place - 30, 0) : place].rpartition("\n")[2] + text[place : place + 20].partition("\n")[0]


def whole_lines(blocks: Iterable[str], name: str) -> Iterator[str]:
    """The same text, in blocks that end with a line."""
    unfinished = ""
    for block in blocks:
        text = unfinished + block
        end = text.rfind("\n") + 1
        unfinished = text[end:]
        if len(unfinished) > BLOCK:
            raise PlsaError(f"{name} has a line of over a million characters. Give one rating per line.")
        if end:
            yield text[:end]
    if unfinished:
        yield unfinished + "\n"


def lines_of(path: Path, encoding: str | None = None) -> Iterator[str]:
    name = str(path)
    with open_bytes(path) as (first, rest):
        yield from whole_lines(decode(first, rest, encoding_of(first, encoding, name), name), name)
