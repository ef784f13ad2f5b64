import pytest

from twinbayes.io import delimited, parquet


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.fixture
def stream(monkeypatch):
    """A function after which every file is streamed in small pieces."""

    def start(block_bytes=2000):
        monkeypatch.setattr(delimited, "WHOLE_BYTES", 0)
        monkeypatch.setattr(delimited, "BLOCK_BYTES", block_bytes)
        monkeypatch.setattr(parquet, "WHOLE_CELLS", 0)
        monkeypatch.setattr(parquet, "PIECE_CELLS", 0)

    return start
