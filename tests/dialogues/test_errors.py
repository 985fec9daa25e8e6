import pytest

from goldcall.dialogues import did_you_mean


@pytest.mark.parametrize(("typed", "meant"), [("modle", "Model"), ("mod", "mode"), ("zebra", None)])
def test_the_nearest_name_is_suggested(typed, meant):
    assert did_you_mean(typed, ["mode", "Model"]) == (f" Did you mean {meant}?" if meant else "")
