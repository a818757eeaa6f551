"""Records as pandas data frames."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from pydantic import BaseModel

if TYPE_CHECKING:
    from pandas import DataFrame


def frame_of(kind: type[BaseModel], records: Iterable[BaseModel]) -> "DataFrame":
    """A row for each record. A nested field is a column such as `tokens.input`."""
    import pandas as pd

    rows = [record.model_dump() for record in records]
    return pd.json_normalize(rows) if rows else pd.DataFrame(columns=list(kind.model_fields))
