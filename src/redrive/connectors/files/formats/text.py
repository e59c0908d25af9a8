"""Text files as UTF-8, whatever their encoding and line ends."""

import codecs
from typing import IO

import pyarrow as pa

from redrive.connectors.files.formats.reading import Reading
from redrive.model.errors import IntegrationError
from redrive.model.source import MAX_RECORD_BYTES

# Undecodable bytes become invalid UTF-8, so that `require_text` finds them where the line number is known.
codecs.register_error("redrive.spoil", lambda error: ("\udcff", error.end))


class Text:
    """A stream from its start, as UTF-8 with no byte order mark. Check it with `require_text`."""

    def __init__(self, stream: IO[bytes], reading: Reading) -> None:
        self._stream = stream
        self._reading = reading
        encoding = reading.settings.encoding
        recoded = encoding != "utf-8"
        self._decoder = codecs.getincrementaldecoder(encoding)("redrive.spoil") if recoded else None
        stream.seek(0)
        if recoded and stream.read(3) == codecs.BOM_UTF8:
            raise reading.error(f"it is marked as UTF-8, but encoding is {encoding}. Remove that option.")
        stream.seek(0)
        self._waiting = b""
        start = self.read(3)
        if b"\0" in start[:2]:  # UTF-16 with no byte order mark would pass for UTF-8.
            raise wrong_encoding(reading, 1)
        self.unread(start.removeprefix(codecs.BOM_UTF8))

    def read(self, size: int) -> bytes:
        """Fewer bytes than asked for only at the end."""
        data = self._waiting
        while len(data) < size and (more := self._decode(size - len(data))) is not None:
            data += more
        self._waiting = data[size:]
        return data[:size]

    def peek(self, size: int) -> bytes:
        self.unread(data := self.read(size))
        return data

    def unread(self, data: bytes) -> None:
        self._waiting = data + self._waiting

    def _decode(self, size: int) -> bytes | None:
        raw = self._stream.read(size)
        if not self._decoder:
            return raw or None
        try:
            text = self._decoder.decode(raw, final=not raw)
        except UnicodeError as error:
            raise self._reading.error(f"it does not fit the option encoding ({error}).") from error
        return text.encode(errors="surrogatepass") if raw or text else None


def require_text(data: bytes, line: int, reading: Reading) -> None:
    """Raises unless the data, which starts on the given line, is valid."""
    if data.isascii():
        return
    try:
        # Several times faster than decoding, which is left to say where the fault is.
        bounds = pa.array([0, len(data)], pa.int32()).buffers()[1]
        pa.StringArray.from_buffers(1, bounds, pa.py_buffer(data)).validate(full=True)
    except pa.ArrowInvalid:
        try:
            data.decode()
        except UnicodeDecodeError as error:
            raise wrong_encoding(reading, line + count_line_ends(data[: error.start])) from None


def wrong_encoding(reading: Reading, line: int) -> IntegrationError:
    return reading.error(
        f"the text is not {reading.settings.encoding}. Set encoding to what the file was saved in, "
        "such as cp1252 (Western Windows) or utf-16: on the source, or with --encoding for redrive import.",
        line,
    )


def grown(size: int) -> int:
    """How much to read when `size` bytes did not hold one whole record."""
    return min(2 * size, MAX_RECORD_BYTES + len(b"\r\n"))


def too_long(reading: Reading, line: int, hint: str = "") -> IntegrationError:
    return reading.error(f"the record is over the limit of {MAX_RECORD_BYTES // 2**20} MiB.{hint}", line)


def count_line_ends(data: bytes) -> int:
    returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + returns


def line_start(data: bytes, position: int) -> int:
    """Where the line that holds the position starts."""
    feed = data.rfind(b"\n", 0, position)
    return max(feed, data.rfind(b"\r", feed + 1, position)) + 1


def whole_lines(data: bytes) -> int:
    """How many bytes are sure to be whole lines, whatever follows. A last CR may be half of a CRLF."""
    return line_start(data, len(data) - data.endswith(b"\r"))
