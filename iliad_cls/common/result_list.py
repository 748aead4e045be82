"""The list type that the Python API returns, and its conversion to a DataFrame."""

from typing import Any

from iliad_cls.common.dictionaries import flatten_dict
from iliad_cls.common.errors import UserError


def import_pandas() -> Any:
    """Return the optional module `pandas`, or raise `UserError` if it is not installed."""
    try:
        import pandas
    except ImportError:
        raise UserError("DataFrame output requires pandas: pip install pandas.") from None
    return pandas


class ResultList(list[dict[str, Any]]):
    """A list of result dicts."""

    def to_frame(self) -> Any:
        """Return a DataFrame with one row per result, and the columns of `--format csv`."""
        rows = [flatten_dict(result, depth=1) for result in self]
        return import_pandas().DataFrame(rows)
