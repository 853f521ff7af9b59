import pytest

from spamnb.errors import UsageError
from tests.tables.support import CSV_TEXT, read_rows


@pytest.mark.parametrize("option", [{"encoding": "nope"}, {"encoding": "hex"}, {"delimiter": "ab"}])
def test_invalid_encoding_or_delimiter_is_refused(tmp_path, option):
    with pytest.raises(UsageError, match=r"encoding|delimiter"):
        read_rows(tmp_path, CSV_TEXT, **option)
