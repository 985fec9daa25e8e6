"""Makes screenshot.svg with the bundled recording of a real model: `uv run python docs/screenshot.py`."""

import asyncio
import re
from pathlib import Path

from goldcall.agent import RECORDING
from goldcall.selection import open_suite
from goldcall.settings import Settings
from goldcall.tui.app.app import GoldcallApp
from goldcall.tui.session.session import Session

SETTINGS = Settings(model=RECORDING, mode="free", groups=("level-2",))


async def main() -> None:
    session = Session(SETTINGS, open_suite(SETTINGS))
    app = GoldcallApp(session)
    async with app.run_test(size=(132, 36)) as pilot:
        for dialogue in ("find-a-calculator", "can-i-afford-it", "kitchen-burn", "wake-for-the-ferry"):
            for line in (f"/open {dialogue}", "/run"):
                app.start_command(line)
                await app.workers.wait_for_complete()
        await pilot.press("tab", "up", "up")
        await pilot.pause(0.5)
        picture = app.export_screenshot(title="goldcall")
    picture = re.sub(r"@font-face \{.*?\}\s*", "", picture, flags=re.S)  # so that it loads nothing from elsewhere
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)  # or some viewers run words together
    Path(__file__).with_suffix(".svg").write_bytes(picture.encode())


if __name__ == "__main__":
    asyncio.run(main())
