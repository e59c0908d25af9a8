"""Posts each row of a CSV file, and keeps no account of it: FILE URL AT_ONCE."""

import asyncio
import csv
import sys
from pathlib import Path

import aiohttp


async def post_all(path: Path, url: str, at_once: int) -> None:
    async def post() -> None:
        for row in rows:
            async with session.post(url, json=row, raise_for_status=True) as answer:
                await answer.read()

    with path.open(newline="", encoding="utf-8") as file:
        rows = csv.DictReader(file)
        async with aiohttp.ClientSession() as session:
            await asyncio.gather(*(post() for _ in range(at_once)))


if __name__ == "__main__":
    asyncio.run(post_all(Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])))
