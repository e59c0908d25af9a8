"""uvicorn's fast HTTP parser, with the limit on headers that only its slow one has."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

LARGEST_HEAD = 2**20
"""Bytes are counted a read at a time, so this is well above the most that one read gives."""


class BoundedProtocol(HttpToolsProtocol):
    _outside_a_body = 0

    def data_received(self, data: bytes) -> None:
        self._outside_a_body += len(data)
        if self._outside_a_body > LARGEST_HEAD:
            self.send_400_response("The request's URL and headers are too long.")
        else:
            super().data_received(data)

    def on_body(self, body: bytes) -> None:
        self._outside_a_body = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._outside_a_body = 0
        super().on_message_complete()
