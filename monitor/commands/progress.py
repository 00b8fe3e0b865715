"""Reading a whole file, as `report` and `send` do."""

from collections.abc import Iterator

from tqdm import tqdm

from monitor.events.records import Records, Rows
from monitor.sources.files import InputFile
from monitor.text import printable


def with_progress(file: InputFile) -> Iterator[Records | Rows]:
    """On a terminal, a file that takes more than a second gets a progress bar."""
    name = printable(file.name)
    with tqdm(total=file.size, desc=name, unit="B", unit_scale=True, delay=1, leave=False, disable=None) as bar:
        for chunk in file:
            yield chunk
            bar.update(file.bytes_read - bar.n)
