"""Apache Arrow."""

from __future__ import annotations

from dllint.libraries import describe
from dllint.libraries.describe import each

describe.reader("an open Parquet file", "pyarrow.parquet.ParquetFile", parts="iter_batches reader")
describe.reader("an open Arrow file", each("pyarrow", "memory_map OSFile input_stream BufferReader"))
describe.reader(
    "an Arrow reader",
    each("pyarrow.ipc", "open_file open_stream RecordBatchFileReader RecordBatchStreamReader")
    + " pyarrow.RecordBatchFileReader pyarrow.RecordBatchStreamReader pyarrow.csv.open_csv pyarrow.orc.ORCFile",
)
describe.unpicklable("an Arrow writer", "pyarrow.parquet.ParquetWriter pyarrow.ipc.new_file pyarrow.ipc.new_stream")
