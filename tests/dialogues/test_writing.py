import os
from pathlib import Path

import pytest

from goldcall.dialogues import atomic_path, files, write_atomically


@pytest.fixture
def kept(tmp_path):
    (tmp_path / "folder").mkdir()
    path = tmp_path / "folder" / "kept.txt"
    write_atomically(path, b"old")
    return path


def test_the_old_file_stands_until_the_new_one_is_whole(kept):
    with atomic_path(kept) as draft:
        draft.write_bytes(b"new")
        assert kept.read_bytes() == b"old"
    assert kept.read_bytes() == b"new"
    assert list(kept.parent.iterdir()) == [kept]


def test_an_interrupted_write_leaves_the_old_file_and_no_draft(kept):
    with pytest.raises(KeyboardInterrupt), atomic_path(kept) as draft:
        draft.write_bytes(b"ne")
        raise KeyboardInterrupt
    assert kept.read_bytes() == b"old"
    assert list(kept.parent.iterdir()) == [kept]


def test_two_writers_do_not_share_a_draft(kept):
    with atomic_path(kept) as first:
        first.write_bytes(b"first")
        write_atomically(kept, b"second")
    assert kept.read_bytes() == b"first"


def test_a_file_that_windows_holds_for_a_moment_is_waited_for(kept, monkeypatch):
    refusals, real = [PermissionError(), PermissionError()], Path.replace

    def replace(draft, path):
        if refusals:
            raise refusals.pop()
        return real(draft, path)

    monkeypatch.setattr(files, "_RENAME_RETRY_DELAYS", (0, 0))
    monkeypatch.setattr(Path, "replace", replace)
    write_atomically(kept, b"new")
    assert kept.read_bytes() == b"new"


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_a_private_file_stays_private(kept):
    kept.chmod(0o600)
    write_atomically(kept, b"new")
    assert kept.stat().st_mode & 0o777 == 0o600
