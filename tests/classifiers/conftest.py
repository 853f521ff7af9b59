import pytest


@pytest.fixture(params=["dense table", "sparse table and small batches"])
def table_layout(request, monkeypatch):
    """Run a test with the default memory limits, and with limits that its data exceeds."""
    if request.param != "dense table":
        monkeypatch.setattr("spamnb.classifiers.counts._MAX_DENSE_TABLE_CELLS", 0)
        monkeypatch.setattr("spamnb.classifiers.counts.EXAMPLES_PER_BATCH", 7)
        for module in ("counts", "scoring", "naive_bayes.token_model"):
            monkeypatch.setattr(f"spamnb.classifiers.{module}.MAX_TABLE_CELLS", 50)
