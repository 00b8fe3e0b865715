import os
import subprocess
import sys
import time

import pytest

from monitor.errors import MonitorError
from monitor.sources.files import FileSource

WANTED = {"actual", "score"}


@pytest.fixture
def pipe(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    source = FileSource(str(tmp_path / "pipe"), WANTED)
    with open(tmp_path / "pipe", "wb", buffering=0) as writer:
        yield source, writer
    source.close()


def test_each_json_line_comes_through_as_it_is_written(pipe):
    source, writer = pipe
    writer.write(b'{"score"')
    assert source.poll(0.05) == []
    for number in range(3):
        writer.write(b': %d}\n{"score"' % number)
        assert source.poll(10)[0].values == [b'{"score": %d}' % number]


@pytest.mark.parametrize("header", [b"actual,score\n", b"Title\n\nlabel,score\n"])
def test_each_row_comes_through_as_it_is_written(pipe, header):
    source, writer = pipe
    writer.write(header)
    assert source.poll(0.05) == []
    for number in range(3):
        writer.write(b"1,%d\n" % number)
        assert source.poll(10)[0].columns["score"] == [str(number)]


def test_a_quoted_cell_may_arrive_in_pieces_and_a_stray_quote_holds_nothing_up(pipe):
    source, writer = pipe
    writer.write(b'score,note\n1,"a\n')
    assert source.poll(0.05) == []
    writer.write(b'b"\n2,"c\n3,d\n')
    [rows] = source.poll(10)
    assert (rows.columns, len(rows.broken)) == ({"score": ["1", "3"]}, 1)


def test_a_whole_file_and_then_silence(tmp_path):
    (tmp_path / "events").write_text("actual,score\n" + "1,0.5\n" * 200_000)
    source, sizes = FileSource(str(tmp_path / "events"), WANTED), []
    while sum(sizes) < 200_000:
        [rows] = source.poll(10)
        sizes.append(len(rows))
    assert sum(sizes) == 200_000
    assert max(sizes) <= 30_000
    started = time.monotonic()
    assert source.poll(0.1) == []
    assert time.monotonic() - started >= 0.09
    assert (source.status().connected, source.status().behind_since) == (True, None)


def test_a_reading_error_follows_the_rows_before_it(pipe):
    source, writer = pipe
    writer.write(b"actual,score\n1,1\n")
    assert len(source.poll(10)[0]) == 1
    writer.write(b"\xe9,1\n")
    with pytest.raises(MonitorError, match="line 3 is not UTF-8"):
        source.poll(10)


def test_a_table_with_no_wanted_column_is_an_error(pipe):
    source, writer = pipe
    writer.write(b"truth,guess\n1,1\n")
    writer.close()
    with pytest.raises(MonitorError, match="'truth', 'guess'"):
        source.poll(10)


def test_a_missing_file_fails_at_once(tmp_path):
    with pytest.raises(MonitorError, match="No such file"):
        FileSource(str(tmp_path / "absent"), WANTED)


def test_python_exits_cleanly_while_standard_input_is_silent():
    script = (
        "from monitor.sources.files import FileSource\n"
        "source = FileSource('-', ['score'])\n"
        "print(source.poll(30)[0].position(0))\n"
        "source.poll(0.1)\n"
        "source.close()"
    )
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as process:
        process.stdin.write(b'{"score": 1}\n')
        process.stdin.flush()
        assert process.wait(30) == 0
        assert (process.stdout.read(), process.stderr.read()) == (b"standard input line 1\n", b"")
