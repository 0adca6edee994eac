"""The files of a tagger, and those that a local one was trained with."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from morphstore import extras
from morphstore.encoders.sources import Source, file_source, required_file
from morphstore.errors import ModelError, first_line
from morphstore.store.catalog import Catalog
from morphstore.store.files import Record

_REMEDY = "Give the .pt file of a tagger that Stanza has trained, or a language."


@dataclass(frozen=True)
class Tagger:
    files: Mapping[str, Source]  # under Stanza's words: pos, pretrain, forward_charlm and so on
    names: Mapping[str, Record]  # what the catalog must hold to find the files without Stanza
    url: str | None = None  # for a default tagger, the pattern of its files' addresses

    def register(self, catalog: Catalog) -> None:
        for source in self.files.values():
            if source.stamp:
                source.register(catalog)
        for name, record in self.names.items():
            catalog.add_name(name, record)


def local_tagger(place: str, catalog: Catalog, offline: bool) -> Tagger | None:
    """Offline, a file that is new to the store is None."""
    source = required_file(place, catalog, _REMEDY)
    name = f"stanza:{source.content}"
    known = catalog.name(name)
    if known is None and offline:
        return None
    needs = known["needs"] if known else _read_needs(source)
    files = {role: _find(source, role, Path(path), catalog) for role, path in needs.items()}
    return Tagger({"pos": source, **files}, {name: {"needs": needs}})


def _read_needs(source: Source) -> dict[str, str]:
    """Where the files that the tagger does not hold were when it was trained."""
    extras.require("stanza", "stanza", "this baseline")
    import torch

    source.check_unchanged()
    try:
        checkpoint = torch.load(source.name, "cpu", weights_only=True)
    except Exception as error:  # a cut or foreign file fails in many ways
        raise ModelError(
            f"--model: cannot read {source.name} ({first_line(error).split('. ')[0]}). {_REMEDY}"
        ) from error
    weights = checkpoint.get("model") if isinstance(checkpoint, dict) else None
    if not isinstance(weights, dict) or "upos_clf.weight" not in weights:
        raise ModelError(f"--model: {source.name} is not a tagger. {_REMEDY}")
    config = checkpoint["config"]
    if config.get("bert_model"):
        raise ModelError(
            f"--model: {source.name} reads the transformer {config['bert_model']}, which a result "
            "could not be tied to. Use a tagger without one, or probe that transformer itself."
        )
    needs = {}
    if config["pretrain"]:
        usual = Path(config["save_dir"], f"{config['shorthand']}.pretrain.pt")
        needs["pretrain"] = config.get("wordvec_pretrain_file") or str(usual)
    if config["char"] and config.get("charlm"):
        needs |= {f"{way}_charlm": config[f"charlm_{way}_file"] for way in ("forward", "backward")}
    return needs


def _find(tagger: Source, role: str, trained_with: Path, catalog: Catalog) -> Source:
    """Near the tagger, as in Stanza's resources folder, or else where training found it.

    Stanza gives both charlms one name, so each role has a folder of its own.
    """
    folder, name = Path(tagger.name).parent, trained_with.name
    places = [folder / role / name, folder.parent / role / name, trained_with]
    present = [place for place in places if place.is_file()]
    for place in present or places:
        if source := file_source(str(place), catalog):
            return source
    raise ModelError(
        f"--model: {tagger.name} needs the {role} file that it was trained with, {trained_with}, "
        f"which is not there. Put it at {folder / role / name}."
    )
