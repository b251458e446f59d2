"""From a file or the mart to the Dataset that the miners take."""

from dataclasses import dataclass
from pathlib import Path

from mining.dataset import Dataset


@dataclass(frozen=True)
class Source:
    folder: Path
    data: Path | None = None
    target: str | None = None
    positive: str | None = None
    with_duration: bool = False
    slices: tuple[str, ...] = ()
    dices: tuple[str, ...] = ()
    use: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    nominal: tuple[str, ...] = ()
    ordinal: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None


def load_dataset(source: Source) -> Dataset:
    import pandas as pd

    assert source.data and source.target
    frame = pd.read_csv(source.data, sep=None, engine="python", true_values=[], dtype={"windy": str})
    frame = frame.astype({name: "category" for name in frame.select_dtypes(exclude="number")})
    return Dataset(source.data.name, frame.drop(columns=source.target), frame[source.target])
