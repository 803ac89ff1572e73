"""pandas."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.libraries.describe import each, gives
from dllint.simulation import knowledge
from dllint.simulation.knowledge import Data

_KEEPING = "dropna fillna reset_index set_index sample drop drop_duplicates sort_values query copy astype rename merge"
_GIVES = gives("table", f"{_KEEPING} __getitem__ values to_numpy")

knowledge.PICKLABLE_LIBRARIES.add("pandas")
describe.data("table", Data("a table", False, _GIVES | gives("records", "tolist to_list to_dict iterrows itertuples")))
describe.reads("table", each("pandas", "read_csv read_parquet read_json read_pickle read_table read_feather read_hdf"))
describe.converts("table", "pandas.DataFrame pandas.concat")
knowledge.PARTIAL_READS.update(("chunksize", "iterator", "nrows"))
