from pathlib import Path

import pytest

from twinaudit.files import writing


@pytest.mark.parametrize("refusals", [3, 100])
def test_a_write_waits_for_a_reader_as_windows_demands(tmp_path, monkeypatch, refusals):
    path, left, real = tmp_path / "summary.csv", iter(range(refusals)), Path.replace

    def replace(draft, target):
        if next(left, None) is not None:
            raise PermissionError("another process has the file open")
        return real(draft, target)

    path.write_bytes(b"old")
    monkeypatch.setattr(Path, "replace", replace)
    monkeypatch.setattr(writing.time, "sleep", lambda seconds: None)
    if refusals < writing.RENAME_TRIES:
        writing.atomic_write(path, b"new")
    else:
        with pytest.raises(PermissionError):
            writing.atomic_write(path, b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [
        b"new" if refusals == 3 else b"old"
    ]
