"""What task.json says about a task, and the families of the first paper's 42 languages."""

import re
import unicodedata
from typing import Any

from pydantic import BaseModel, model_validator

GROUPS = ["language", "family", "pos", "feature"]  # in the order of a table's columns
FAMILIES = {
    "Albanian": "Albanian",
    "Armenian": "Armenian",
    "Baltic": "Latvian Lithuanian",
    "Basque": "Basque",
    "Celtic": "Irish",
    "Germanic": "Afrikaans Danish Dutch English German Icelandic Norwegian_Bokmal "
    "Norwegian_Nynorsk Swedish",
    "Hellenic": "Greek",
    "Indic": "Hindi Urdu",
    "Iranian": "Persian",
    "Romance": "Catalan French Italian Latin Portuguese Romanian Spanish",
    "Semitic": "Arabic Hebrew",
    "Slavic": "Belarusian Bulgarian Croatian Czech Polish Russian Serbian Slovak Slovenian "
    "Ukrainian",
    "Turkic": "Turkish",
    "Uralic": "Estonian Finnish Hungarian",
}


class Metadata(BaseModel, str_strip_whitespace=True):
    """What a study reads from task.json. Other keys are ignored."""

    language: str | None = None
    pos: str | None = None
    feature: str | None = None
    family: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _any_letter_case(cls, keys: Any) -> Any:
        """A key in lower case wins over its other spellings."""
        if not isinstance(keys, dict):
            return keys
        return {key.strip().lower(): value for key, value in keys.items()} | keys


def family_of(language: str | None) -> str | None:
    for family, languages in FAMILIES.items():
        if language and folded(language) in map(folded, languages.split()):
            return family
    return None


def folded(name: str) -> str:
    """One spelling for `Norwegian_Bokmal`, `norwegian bokmål` and the like."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKD", name).casefold())
