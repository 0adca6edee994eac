"""Loading a model with transformers, and refusing what would mislead."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from transformers.utils import logging

from morphstore import extras, hub, machine
from morphstore.encoders.architecture import Architecture, architecture_of, encoder_of, loader_of
from morphstore.encoders.randomisation import randomise
from morphstore.encoders.sources import Source
from morphstore.errors import ModelError, first_line

# For a model with relative positions whose tokenizer states no limit.
_DEFAULT_LIMIT = 512


def read_architecture(source: Source) -> Architecture:
    """This reads no weights."""
    return architecture_of(_config(source), source.name)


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
            "Save it with the one that the model was trained with."
        )
    return tokenizer


def load_network(
    source: Source, precision: str, device: torch.device, randomisation: dict[str, Any] | None
) -> Any:
    """In evaluation mode, with its weights frozen."""
    dtype = getattr(torch, precision)
    if randomisation and randomisation["kind"] == "random":
        config = _config(source)
        with _loading(source), torch.random.fork_rng([]):
            network = encoder_of(loader_of(config).from_config(config, dtype=dtype))
    else:
        network = encoder_of(_pretrained(source, dtype))
        source.point_cache()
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


def _config(source: Source) -> Any:
    with _loading(source) as (name, options):
        return transformers.AutoConfig.from_pretrained(name, **options)


def _pretrained(source: Source, dtype: torch.dtype) -> Any:
    loader = loader_of(_config(source))
    with _loading(source) as (name, options):
        network, report = loader.from_pretrained(
            name, dtype=dtype, output_loading_info=True, **options
        )
    # transformers fills missing weights with random ones. These come after the last layer.
    unused = ("pooler.", "decoder.") if hasattr(network, "encoder") else ("pooler.",)
    missing = sorted(key for key in report["missing_keys"] if not key.startswith(unused))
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
    # Given only .bin weights, transformers would send the model's name to a conversion service.
    os.environ["DISABLE_SAFETENSORS_CONVERSION"] = "true"
    where = {"cache_dir": source.cache, "local_files_only": source.answered is False}
    try:
        yield name, {"revision": revision, "trust_remote_code": False, **where}
    except Exception as error:  # each file format and architecture has errors of its own
        if isinstance(error, ImportError) and "sacremoses" in str(error):
            extras.require("sacremoses", "xlm", f"the tokenizer of {source.name}")
        raise ModelError(
            hub.gate_message(source.name, error)
            or f"--model: cannot load {source.name} ({first_line(error)}). "
            "Check that it is a complete transformers model."
        ) from error
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
    source.check_unchanged()
