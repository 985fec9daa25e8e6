import shutil

import pytest

from support import RELEASES


@pytest.fixture(params=RELEASES, ids=lambda path: path.name)
def release(request, home, tmp_path):
    """A copy of what a release stored, as on another machine: its runs' paths lead nowhere."""
    shutil.copytree(request.param / "home", home)
    shutil.copytree(request.param / "project", tmp_path, dirs_exist_ok=True)
    return request.param
