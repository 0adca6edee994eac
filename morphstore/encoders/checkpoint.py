"""Loading a masked language model with transformers, and refusing what would mislead."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES
from transformers.utils import logging

from morphstore import extras, machine
from morphstore.encoders.randomisation import randomise
from morphstore.encoders.sources import Source
from morphstore.errors import ModelError, first_line

# For a model with relative positions whose tokenizer states no limit.
_DEFAULT_LIMIT = 512


def read_shape(source: Source) -> tuple[int, int]:
    """The layers, counting the embeddings, and their width. This reads no weights."""
    with _loading(source) as (name, options):
        config = transformers.AutoConfig.from_pretrained(name, **options)
        shape = config.num_hidden_layers + 1, config.hidden_size
    one_way = getattr(config, "is_decoder", False) or getattr(config, "causal", False)
    if (
        config.model_type not in MODEL_FOR_MASKED_LM_MAPPING_NAMES
        or config.is_encoder_decoder
        or one_way
    ):
        raise ModelError(
            f"--model: {source.name} is a {config.model_type} model that is not a masked language "
            "model's encoder. Choose one such as BERT, DistilBERT or XLM-R."
        )
    return shape


def load_tokenizer(source: Source, masking: bool = True) -> Any:
    with _loading(source) as (name, options):
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, **options)
    # Without its files, a tokenizer loads with only its special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise ModelError(
            f"--model: {source.name} has no tokenizer files. "
            "Save the tokenizer there with save_pretrained."
        )
    if masking and tokenizer.mask_token_id is None:
        raise ModelError(
            f"--model: the tokenizer of {source.name} has no mask token. "
            "Choose a masked language model."
        )
    return tokenizer


def load_network(
    source: Source, precision: str, device: torch.device, randomisation: dict[str, Any] | None
) -> Any:
    """In evaluation mode, with its weights frozen."""
    dtype = getattr(torch, precision)
    if randomisation and randomisation["kind"] == "random":
        with _loading(source) as (name, options), torch.random.fork_rng([]):
            config = transformers.AutoConfig.from_pretrained(name, **options)
            network = transformers.AutoModel.from_config(config, dtype=dtype)
    else:
        network = _pretrained(source, dtype)
    if randomisation:
        randomise(network, randomisation["seed"], embeddings=randomisation["kind"] == "random")
    with machine.DeviceMemory(source.name):
        return network.to(device).eval().requires_grad_(False)


def token_limit(network: Any, tokenizer: Any) -> int:
    """The longest input, special tokens included."""
    positions = getattr(network.config, "max_position_embeddings", None) or _DEFAULT_LIMIT
    table = getattr(getattr(network, "embeddings", None), "position_embeddings", None)
    if (padding := getattr(table, "padding_idx", None)) is not None:
        positions -= padding + 1  # RoBERTa's positions start after the padding's
    return int(min(positions, tokenizer.model_max_length))


def _pretrained(source: Source, dtype: torch.dtype) -> Any:
    with _loading(source) as (name, options):
        network, report = transformers.AutoModel.from_pretrained(
            name, dtype=dtype, output_loading_info=True, **options
        )
    # transformers fills missing weights with random ones. The pooler comes after the last layer.
    missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))
    if missing:
        raise ModelError(
            f"--model: {source.name} lacks {len(missing)} of its weights, such as {missing[0]}. "
            "Check that config.json and the weights belong together."
        )
    return network


@contextmanager
def _loading(source: Source) -> Iterator[tuple[str, dict[str, Any]]]:
    """Silence the report of unused weights, and turn any failure into one message."""
    source.check_unchanged()
    name, revision = source.location
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    if not sys.stderr.isatty():
        logging.disable_progress_bar()
    try:
        yield name, {"revision": revision, "trust_remote_code": False}
    except Exception as error:  # each file format and architecture has errors of its own
        if isinstance(error, ImportError) and "sacremoses" in str(error):
            extras.require("sacremoses", "xlm", f"the tokenizer of {source.name}")
        raise ModelError(
            f"--model: cannot load {source.name} ({first_line(error)}). "
            "Check that it is a complete transformers model."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
    source.check_unchanged()
