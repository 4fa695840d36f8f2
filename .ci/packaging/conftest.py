import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("user")

from user import User  # noqa: E402


@pytest.fixture(scope="class")
def user():
    with tempfile.TemporaryDirectory(prefix="new user ") as folder:
        yield User(Path(folder).resolve())
