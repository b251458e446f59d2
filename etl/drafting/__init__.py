"""A first model for a flat file, from what its columns hold."""

import tempfile
from dataclasses import replace
from pathlib import Path

from etl.drafting.design import Design
from etl.drafting.survey import survey_file
from etl.drafting.writing import model_text
from etl.readers import ReadOptions
from warehouse.database import connect
from warehouse.errors import DataError


def draft_model(path: Path, options: ReadOptions) -> str:
    if path.is_dir():
        raise DataError(f"{path} is a folder. Name one of its files.")
    with tempfile.TemporaryDirectory(prefix="mart-") as scratch, connect(temp_directory=scratch) as con:
        survey = survey_file(con, path, options, Path(scratch))
        design = Design(survey)
    return model_text(design, replace(options, date_order=options.date_order or survey.date_order))
