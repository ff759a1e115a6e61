"""An answer that a helper writes while the caller reads it."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

from fastapi import Response
from starlette.types import Receive, Scope, Send

_READ_AHEAD_BYTES = 2**23


class StreamedJson(Response):
    """All but the longest are gathered first, to have a length and to free their helper."""

    media_type = "application/json"

    def __init__(
        self, blocks: AsyncGenerator[bytes], status: int, headers: Mapping[str, str] | None
    ) -> None:
        super().__init__(None, status, headers)
        self._blocks = blocks

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._blocks) as blocks:
            ahead = bytearray()
            async for block in blocks:
                ahead += block
                if len(ahead) > _READ_AHEAD_BYTES:
                    del self.headers["Content-Length"]
                    self.headers["X-Accel-Buffering"] = "no"  # Or nginx writes it to a file.
                    break
            else:
                self.headers["Content-Length"] = str(len(ahead))
            start = {"status": self.status_code, "headers": self.raw_headers}
            await send({"type": "http.response.start", **start})
            if scope["method"] != "HEAD":
                await send({"type": "http.response.body", "body": bytes(ahead), "more_body": True})
                ahead.clear()
                async for block in blocks:
                    await send({"type": "http.response.body", "body": block, "more_body": True})
        await send({"type": "http.response.body"})
