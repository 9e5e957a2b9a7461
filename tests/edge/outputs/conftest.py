from contextlib import ExitStack

import pytest

from tests.edge.plant import Plant
from tests.support import free_port


@pytest.fixture
def plant_with(tmp_path, request):
    """Makes a plant with these tables, on the test's broker if it has one."""
    port = request.getfixturevalue("mosquitto").port if "mosquitto" in request.fixturenames else free_port()
    with ExitStack() as plants:
        yield lambda tables, **options: plants.enter_context(Plant(tmp_path, port, tables=tables, **options))
