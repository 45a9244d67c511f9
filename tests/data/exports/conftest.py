from tests.reading.conftest import datahub, read, write  # noqa: F401
