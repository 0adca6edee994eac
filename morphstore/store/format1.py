"""Ledger parts of format 1, which have a result's condition only as the JSON in `settings`.

They get their columns as they are read, so a store that cannot be written opens too.
"""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json

# All that format 1 has of a condition. The other fields, but for the task, name the learner.
_CONDITION = pa.schema(
    {
        **dict.fromkeys(["perturbation", "pooling", "head", "optimizer", "control"], pa.string()),
        **dict.fromkeys(["train_size", "batch_size", "max_epochs", "seed", "protocol"], pa.int64()),
        **dict.fromkeys(["dropout", "lr", "encoder_lr"], pa.float64()),
        **dict.fromkeys(["concat", "standardize"], pa.bool_()),
        "layers": pa.list_(pa.int64()),
    }
)
_FIELD = rf'"({"|".join(["task", *_CONDITION.names])})":(\[[^\]]*\]|"[^"]*"|[^,}}]*),?'


def with_conditions(part: pa.Table) -> pa.Table:
    texts = part["settings"].combine_chunks()
    lines = pc.binary_join(pa.ListArray.from_arrays([0, len(texts)], texts), "\n")[0].as_buffer()
    schema = _CONDITION.append(pa.field("encoder", pa.string()))
    parsed = pyarrow.json.read_json(
        pa.BufferReader(lines),
        pyarrow.json.ReadOptions(use_threads=False),
        pyarrow.json.ParseOptions(schema, unexpected_field_behavior="ignore"),
    )
    columns = {name: parsed[name] for name in _CONDITION.names}
    columns["protocol"] = columns["protocol"].cast(pa.string())
    # Nearly all are probes', which need not be searched.
    probes = pc.binary_join_element_wise('{"encoder":"', parsed["encoder"], '"}', "")
    others = pc.replace_substring_regex(pc.if_else(probes.is_null(), texts, None), _FIELD, "")
    columns["learner"] = pc.coalesce(probes, pc.replace_substring(others, ",}", "}"))
    for name, column in columns.items():
        part = part.append_column(name, column)
    return part
