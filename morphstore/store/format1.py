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
    texts = part["settings"]
    options = pyarrow.json.ParseOptions(_CONDITION, unexpected_field_behavior="ignore")
    lines = pa.BufferReader("\n".join(texts.to_pylist()).encode())
    parsed = pyarrow.json.read_json(lines, parse_options=options)
    columns = {name: parsed[name] for name in _CONDITION.names}
    columns["protocol"] = columns["protocol"].cast(pa.string())
    columns["learner"] = pc.replace_substring(
        pc.replace_substring_regex(texts, _FIELD, ""), ",}", "}"
    )
    for name, column in columns.items():
        part = part.append_column(name, column)
    return part
