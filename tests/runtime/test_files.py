"""Writing files."""

import errno
import os
import subprocess
import sys

import pytest

from rrecpy.runtime.files import replacing

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and links")


def write(path, inputs=()):
    with replacing(path, inputs) as temporary:
        temporary.write_text("new")


@posix
def test_an_input_is_refused_under_any_name(tmp_path):
    source = tmp_path / "ratings.csv"
    source.write_text("old")
    (tmp_path / "soft").symlink_to(source)
    (tmp_path / "hard").hardlink_to(source)
    for name in ("ratings.csv", "soft", "hard", "other/../ratings.csv"):
        with pytest.raises(ValueError, match="overwrite the input"):
            write(tmp_path / name, [tmp_path / "gone.csv", source])
    assert source.read_text() == "old"


@posix
@pytest.mark.parametrize("mode", [0o600, 0o664, 0o444])
def test_the_mode_is_kept_and_never_wider_on_the_way(mode, tmp_path):
    path = tmp_path / "file"
    path.touch()
    path.chmod(mode)
    with replacing(path) as temporary:
        temporary.write_text("new")
        assert temporary.stat().st_mode & 0o077 == 0
    assert (path.stat().st_mode & 0o777, path.read_text()) == (mode, "new")


def test_a_new_file_has_the_usual_mode_and_may_have_a_long_name(tmp_path):
    (tmp_path / "usual").touch()
    write(tmp_path / ("x" * 120))
    assert len({path.stat().st_mode for path in tmp_path.iterdir()}) == 1


@posix
def test_only_ordinary_files_are_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="ordinary file"):
        write(tmp_path / "pipe")
    with pytest.raises(IsADirectoryError):
        write(tmp_path)


def test_a_failure_names_the_file_that_failed(tmp_path):
    with pytest.raises(OSError, match=r"No space.*inner") as failure:  # noqa: SIM117
        with replacing(tmp_path / "outer"), replacing(tmp_path / "inner"):
            raise OSError(errno.ENOSPC, "No space left on device")
    assert failure.value.errno == errno.ENOSPC
    assert not list(tmp_path.iterdir())
    (tmp_path / "file").touch()
    with pytest.raises(OSError, match=r"table\.csv"):
        write(tmp_path / "file" / "folder" / "table.csv")


def test_leftovers_go_once_their_writer_is_dead(tmp_path):
    script = (
        "import sys\nfrom rrecpy.runtime.files import replacing\n"
        "with replacing(sys.argv[1]):\n    print(flush=True)\n    input()"
    )
    command = [sys.executable, "-c", script, tmp_path / "theirs"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        write(tmp_path / "ours")
        assert len(list(tmp_path.iterdir())) == 2
        process.kill()
        process.wait()
    write(tmp_path / "ours")
    assert [path.name for path in tmp_path.iterdir()] == ["ours"]
