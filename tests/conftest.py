"""Marts that many tests read. None may change them."""

import pytest

import mart
from etl.sample import write_sample
from tests.support import DATA, ROOT


def _real(path):
    if not path.exists():
        pytest.skip("the public data sets are not in ../shared/data")
    return path


@pytest.fixture(scope="session")
def bank_mart(tmp_path_factory):
    built = mart.open(tmp_path_factory.mktemp("bank"))
    built.load(_real(DATA / "bank" / "bank-full.csv"))
    return built


@pytest.fixture(scope="session")
def foodmart(tmp_path_factory):
    files = _real(DATA / "foodmart")
    built = mart.init(tmp_path_factory.mktemp("foodmart"), ROOT / "examples" / "foodmart.toml")
    built.load(files)
    return built


@pytest.fixture(scope="session")
def feed_mart(tmp_path_factory):
    folder = tmp_path_factory.mktemp("feed")
    built = mart.open(folder)
    built.load(*write_sample(folder / "files", clients=2_000, contacts=12_000, nights=3, seed=1))
    return built


@pytest.fixture(scope="module")
def few_trees():
    """A stored model that is quick to fit, save and load."""
    from mining.propensity import recipe

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recipe, "SETTINGS", recipe.SETTINGS | {"max_iter": 12, "learning_rate": 0.4, "max_features": 0.6})
        yield
