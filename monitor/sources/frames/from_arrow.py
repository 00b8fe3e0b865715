"""An Arrow column's values."""

from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, types

from monitor.events.records import Times, Values, as_list
from monitor.sources.frames.values import coded, from_numpy, from_objects, in_lists, in_objects

_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def from_arrow(array: Any) -> Values:
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    kind = array.type
    if isinstance(kind, pa.BaseExtensionType):
        if kind.extension_name == "pandas.period":
            return from_objects(array.to_pandas())
        is_told_by_storage = kind.extension_name not in ("arrow.uuid", "arrow.bool8")
        return from_arrow(array.storage) if is_told_by_storage else from_objects(array.to_pylist())
    nulls = array.is_null().to_numpy(zero_copy_only=False)
    if nulls.all():
        return coded(np.zeros(len(array)), [], None)
    if types.is_floating(kind):
        return from_numpy(array.to_numpy(zero_copy_only=False), nulls)
    if types.is_integer(kind) or types.is_boolean(kind):
        filled = array.fill_null(pa.scalar(0).cast(kind)) if array.null_count else array
        return from_numpy(filled.to_numpy(zero_copy_only=False), nulls)
    if types.is_timestamp(kind) or types.is_date(kind):
        return Times(array.to_numpy(zero_copy_only=False), is_utc=bool(getattr(kind, "tz", None)))
    if types.is_string(kind) or types.is_large_string(kind):
        encoded = array.dictionary_encode()
        return coded(encoded.indices.fill_null(0).to_numpy(), encoded.dictionary.to_pylist(), nulls)
    if types.is_dictionary(kind):
        distinct = array.dictionary
        if len(distinct) > len(array):  # A slice has the whole column's dictionary.
            distinct = distinct.cast(pa.large_string()) if types.is_string_view(distinct.type) else distinct
            return from_arrow(distinct.take(array.indices))
        return coded(array.indices.fill_null(0).to_numpy(), from_arrow(distinct), nulls)
    if types.is_struct(kind):
        return in_objects(dict(zip((each.name for each in kind), map(from_arrow, array.flatten()), strict=True)), nulls)
    if types.is_map(kind):
        entries = array.cast(pa.list_(pa.struct([kind.key_field, kind.item_field])))
        key, item = kind.key_field.name, kind.item_field.name
        return [
            None if row is None else {str(each[key]): each[item] for each in row}
            for row in as_list(from_arrow(entries))
        ]
    if isinstance(kind, _LISTS):
        return in_lists(from_arrow(array.flatten()), compute.list_value_length(array).to_pylist())
    return from_objects(array.to_pylist())


def stored_ranges(schema: Any) -> dict[str, range]:
    """By name. pandas stores an index of evenly spaced integers as no column, but as a note in the schema."""
    notes = [each for each in (schema.pandas_metadata or {}).get("index_columns", []) if isinstance(each, dict)]
    return {
        str(each["name"]): range(each["start"], each["stop"], each["step"])
        for each in notes
        if each["kind"] == "range" and each["name"] not in (None, *schema.names)
    }
