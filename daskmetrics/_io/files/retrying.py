"""Asking a busy web server again. The libraries for buckets do so themselves."""

import asyncio
from typing import Any

_TEMPORARY_FAULTS = {429, 500, 502, 503, 504}
_PAUSES = (0.2, 0.5, 1, 2, 4)


async def retry_when_busy(request: Any, send: Any) -> Any:
    """A middleware for aiohttp."""
    for pause in _PAUSES:
        response = await send(request)
        if response.status not in _TEMPORARY_FAULTS:
            return response
        response.release()
        asked = response.headers.get("Retry-After", "")
        await asyncio.sleep(min(30, int(asked)) if asked.isdigit() else pause)
    return await send(request)
