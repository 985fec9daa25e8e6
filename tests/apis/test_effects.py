"""Rolling back the calls of a tool that is its own inverse."""

import pytest

from goldcall.apis import CallPosition, WriteAheadLog, load_apis
from goldcall.dialogues import Call

THERMOSTAT = '''
from goldcall import tool

SETTINGS = [18]


@tool(live=True, inverse="set_heat")
def set_heat(degrees: int) -> dict:
    """Set the heat, and give the previous setting."""
    SETTINGS.append(degrees)
    return {"degrees": SETTINGS[-2]}


@tool(live=True, read_only=True)
def list_settings() -> list:
    """Give every setting so far."""
    return SETTINGS
'''


@pytest.mark.parametrize(
    ("made", "undoing"),
    [
        ([20, 22], [20, 18]),
        ([20, 18], []),
        ([20, 22, 20, 18], [20, 18]),
        ([20, 22, 18], [22, 20, 18]),
    ],
)
async def test_a_rollback_ends_at_the_first_value(tmp_path, made, undoing):
    (tmp_path / "thermostat.py").write_text(THERMOSTAT)
    toolset = load_apis(str(tmp_path / "thermostat.py"))
    log = WriteAheadLog(toolset, store=lambda _: None, redact=str)
    keys = [str(number) for number in range(len(made))]
    async with log.episode():
        for number, degrees in enumerate(made):
            await log.call("heat", Call("set_heat", {"degrees": degrees}), CallPosition(keys[number], keys[:number]))
    settings = await toolset.apis["list_settings"].remote.send({})
    assert (settings.output, log.remaining) == ([18, *made, *undoing], [])
