import pytest
import servers


@pytest.fixture(scope="session")
def environment():
    with servers.serving() as variables:
        yield variables | {"OMP_NUM_THREADS": "2"}
