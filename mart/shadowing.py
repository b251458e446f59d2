"""Our packages have everyday names, so a user's own `etl.py` can be imported in place of ours."""

from importlib.util import find_spec
from pathlib import Path

_PACKAGES = ("warehouse", "etl", "olap", "mining")


def refuse_shadowed_packages() -> None:
    """Raise ImportError, naming the file, if one of the packages would come from anywhere but beside `mart`."""
    home = Path(__file__).parents[1]
    for name in _PACKAGES:
        spec = find_spec(name)
        if spec is None or spec.origin is None:  # a folder with no __init__.py hides nothing
            continue
        found = Path(spec.origin)
        if found.resolve() != (home / name / "__init__.py").resolve():
            culprit = found.parent if found.name == "__init__.py" else found
            raise ImportError(
                f"{culprit} hides the '{name}' package that mart needs. Rename it, or start Python with -P, "
                "which keeps the script's folder out of the import path."
            )
