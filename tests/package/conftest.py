"""The fixtures that the tests of the package share."""

import pytest

from package.user_builds import Builder


@pytest.fixture
def builder(build, tmp_path):
    return Builder(build, tmp_path)


@pytest.fixture(scope="session")
def prefix(build, tmp_path_factory):
    """An installed package, moved after it was installed."""
    return Builder(build, tmp_path_factory.mktemp("package")).install(build.main_folder)
