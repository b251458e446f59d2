import subprocess
import sys

import pytest

CHECK = "from mart.shadowing import refuse_shadowed_packages; refuse_shadowed_packages(); import warehouse.table"


def run_in(folder, *flags):
    return subprocess.run([sys.executable, *flags, "-c", CHECK], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize(("file", "culprit"), [("etl.py", "etl.py"), ("warehouse/__init__.py", "warehouse")])
def test_a_users_module_of_the_same_name_is_named_and_never_run(tmp_path, file, culprit):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("print('ran')")
    result = run_in(tmp_path)
    assert f"ImportError: {tmp_path / culprit} hides the" in result.stderr
    assert result.stdout == ""
    assert run_in(tmp_path, "-P").returncode == 0


def test_a_plain_folder_of_the_same_name_is_no_obstacle(tmp_path):
    (tmp_path / "warehouse").mkdir()
    assert run_in(tmp_path).stderr == ""
