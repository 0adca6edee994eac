"""Using Stanza without its output."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from morphstore import extras


@contextmanager
def quiet_stanza() -> Iterator[Any]:
    """Its log level also rules its own progress bars. Those of its downloads are the hub's."""
    stanza = extras.require("stanza", "stanza", "this baseline")
    from huggingface_hub.utils.tqdm import (
        are_progress_bars_disabled,
        disable_progress_bars,
        enable_progress_bars,
    )

    logger = logging.getLogger("stanza")
    with ExitStack() as undo:
        undo.callback(logger.setLevel, logger.level)
        logger.setLevel(logging.CRITICAL)
        # The variable overrules a program, and the hub warns one that tries.
        if not are_progress_bars_disabled() and "HF_HUB_DISABLE_PROGRESS_BARS" not in os.environ:
            undo.callback(enable_progress_bars)
            disable_progress_bars()
        yield stanza
