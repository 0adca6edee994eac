"""A treebank's language, named as in the first paper's folders."""

import re

from morphstore.tasks.metadata import folded

# The codes that begin Universal Dependencies' file names, for the paper's 42 languages.
_CODES = {
    "af": "Afrikaans", "ar": "Arabic", "be": "Belarusian", "bg": "Bulgarian", "ca": "Catalan",
    "cs": "Czech", "da": "Danish", "de": "German", "el": "Greek", "en": "English",
    "es": "Spanish", "et": "Estonian", "eu": "Basque", "fa": "Persian", "fi": "Finnish",
    "fr": "French", "ga": "Irish", "he": "Hebrew", "hi": "Hindi", "hr": "Croatian",
    "hu": "Hungarian", "hy": "Armenian", "is": "Icelandic", "it": "Italian", "la": "Latin",
    "lt": "Lithuanian", "lv": "Latvian", "nb": "Norwegian_Bokmal", "nl": "Dutch",
    "nn": "Norwegian_Nynorsk", "pl": "Polish", "pt": "Portuguese", "ro": "Romanian",
    "ru": "Russian", "sk": "Slovak", "sl": "Slovenian", "sq": "Albanian", "sr": "Serbian",
    "sv": "Swedish", "tr": "Turkish", "uk": "Ukrainian", "ur": "Urdu",
}  # fmt: skip
_NAMES = {folded(name): name for name in _CODES.values()} | {"norwegianbokmaal": _CODES["nb"]}
# Universal Dependencies has one Norwegian, where the paper has a language for each standard.
_NORWEGIAN = re.compile(r"(?:UD_Norwegian-|no_)(?:(bokma)|nynorsk)", re.IGNORECASE)

UD_FOLDER = re.compile(r"UD_([A-Z][^\W\d]*)(?:-.+)?")
_UD_STEM = re.compile(r"([a-z]{2,3})(?:_[a-z0-9]+)?-ud")


def language_name(text: str) -> str:
    """The folder name for a language as a user types it, such as `de` or `Old French`."""
    name = "_".join(text.split())
    if not re.fullmatch(r"\w[^/\\\0]{0,79}", name):
        raise ValueError(f"{text!r} cannot name a language's folder. Use a name such as Old_French")
    return _CODES.get(name) or _NAMES.get(folded(name), name)


def language_key(text: str) -> str:
    """The same for every way of typing a language."""
    return folded(_CODES.get(text) or _NAMES.get(folded(text), text))


def language_of(folder: str, stem: str) -> str | None:
    """From a folder such as `UD_German-GSD` or `German`, or a stem such as `de_gsd-ud`."""
    if match := _NORWEGIAN.match(stem) or _NORWEGIAN.match(folder):
        return _CODES["nb" if match[1] else "nn"]
    if language := _CODES.get(code_of(stem) or ""):
        return language
    if match := UD_FOLDER.fullmatch(folder):
        return match[1]
    return _NAMES.get(folded(folder))


def code_of(stem: str) -> str | None:
    match = _UD_STEM.fullmatch(stem)
    return match[1] if match else None
