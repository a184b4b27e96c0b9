from pathlib import Path

import pytest

pytest_plugins = ["importing"]
collect_ignore = ["cluster", "models"]  # `make test-cluster` starts their SLURM, and `make test-models` downloads


def pytest_addoption(parser):
    parser.addoption(
        "--parity-dir", type=Path, default=Path(__file__).parent / "parity", help="parity vectors to match"
    )


@pytest.fixture(scope="session")
def parity_dir(request):
    return request.config.getoption("--parity-dir").absolute()


@pytest.fixture(scope="session")
def miniature_wan(tmp_path_factory):
    """A Wan folder in the diffusers layout, with real classes and small random weights. Do not change it."""
    from miniature import make_wan

    return make_wan(tmp_path_factory.mktemp("wan"))
