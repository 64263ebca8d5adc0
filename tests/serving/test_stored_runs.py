from pathlib import Path

import pandas as pd
import pytest

from recbole_dcmgnn import load

STORED = Path(__file__).with_name("stored_runs")


@pytest.mark.parametrize("model", sorted({"History", *(p.stem for p in STORED.glob("*.csv"))}))
def test_a_stored_run_gives_its_stored_lists(model):
    lists, stored = load(STORED / model).recommend(k=3), pd.read_csv(STORED / f"{model}.csv")
    pd.testing.assert_frame_equal(lists, stored, check_dtype=False, atol=1e-4)
