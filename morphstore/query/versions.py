"""Where results went when the code of a user's encoder changed."""

from collections.abc import Iterable

from morphstore.encoders.usercode.versions import other_versions
from morphstore.store.root import Store
from morphstore.study.grid import Grid
from morphstore.study.models import model_of


def versions_hint(grids: Iterable[Grid], store: Store) -> str:
    """A sentence for a study that lacks results, if its own encoders have had other code."""
    used = {model.encoder.fingerprint: model for g in grids if (model := model_of(g.learner))}
    names = dict.fromkeys(
        name for model in used.values() for name in other_versions(model.encoder, store.catalog)
    )
    return f" For an encoder's other code, give --model {' or '.join(names)}." if names else ""
