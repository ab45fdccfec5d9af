"""A file or a pipe, gzipped or not, as a stream that is read once."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import chain
from pathlib import Path

from charset_normalizer import from_bytes

from plsa_cli.data.database import reason
from plsa_cli.errors import PlsaError

BLOCK = 1 << 20
_FIRST_BLOCK = 4 * BLOCK
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


@contextmanager
def open_bytes(path: Path) -> Iterator[tuple[bytes, Iterator[bytes]]]:
    """The first block of a file, and the blocks after it."""
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            first = bytearray(stream.read(_FIRST_BLOCK))
            while first[-1:] >= b"\x80" and (more := stream.read(2)):  # End on a whole character.
                first += more
            yield bytes(first), iter(partial(stream.read, BLOCK), b"")
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise PlsaError(f"{path} is damaged or cut short: {reason(error)}. Get a fresh copy.") from error
    except OSError as error:
        raise PlsaError(
            f"Cannot read {path}: {reason(error)}. Check the path, and that the temporary folder has room."
        ) from error


def decode(first: bytes, rest: Iterator[bytes], name: str) -> Iterator[str]:
    """Text in blocks of whole lines, each line ending in a bare line feed."""
    # Ids are not prose, so the sample that is judged for looking like a language is kept to nothing.
    match = from_bytes(
        first, cp_isolation=_ENCODINGS, preemptive_behaviour=False, steps=1, chunk_size=1
    ).best()
    if match is None:
        raise PlsaError(f"{name} is not text in a known encoding. Save it as CSV in UTF-8.")
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(match.encoding)(), translate=True)
    unfinished = ""
    try:
        for block in chain([first.removeprefix(codecs.BOM_UTF8)], rest):
            text = unfinished + decoder.decode(block)
            if "\0" in text:
                raise PlsaError(f"{name} is not plain text. Save it as CSV in UTF-8.")
            end = text.rfind("\n") + 1
            unfinished = text[end:]
            if len(unfinished) > BLOCK:
                raise PlsaError(f"{name} has a line of over a million characters. Give one rating a line.")
            if end:
                yield text[:end]
        if unfinished := unfinished + decoder.decode(b"", final=True):
            yield unfinished.removesuffix("\n") + "\n"
    except UnicodeError as error:
        raise PlsaError(f"{name} is not {match.encoding} throughout. Save it as CSV in UTF-8.") from error


def text_blocks(path: Path) -> Iterator[str]:
    with open_bytes(path) as (first, rest):
        yield from decode(first, rest, str(path))
