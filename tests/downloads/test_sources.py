import pytest

from morphstore import InputError
from morphstore.downloads.sources import GITHUB, parse_mirror, parse_repository

SEQUOIA = "UniversalDependencies/UD_French-Sequoia/archive"


@pytest.mark.parametrize(
    ("name", "path"),
    [
        (
            "morphology-probes",
            "juditacs/morphology-probes/archive/12fc28e0bd161bb97204a691823cef8ad1ffb1e5",
        ),
        ("huBERT-eval", "juditacs/hubert_eval/archive/0ea7f521e9e13a36ec512b034d152738a288a7cd"),
        ("BLiMP", "alexwarstadt/blimp/archive/3e56b06fcabca9b30822fc66435fca6b1aa40bb1"),
        (f"hubert_eval@{'a' * 40}", f"juditacs/hubert_eval/archive/{'a' * 40}"),
        ("UD_French-Sequoia", f"{SEQUOIA}/refs/tags/r2.17"),
        ("UD_French-Sequoia@r2.10", f"{SEQUOIA}/refs/tags/r2.10"),
        ("UD_French-Sequoia@2.10", f"{SEQUOIA}/refs/tags/r2.10"),
        (f"UD_French-Sequoia@{'a' * 40}", f"{SEQUOIA}/{'a' * 40}"),
    ],
)
def test_a_name_gives_a_fixed_revision(name, path):
    assert parse_repository(name).url(GITHUB) == f"https://github.com/{path}.tar.gz"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("morphology-probe", "Did you mean morphology-probes"),
        ("Old_French-PROFITEROLE", "Did you mean UD_Old_French-PROFITEROLE"),
        ("ud_french-sequoia", "with its capitals"),
        ("UD_French", "such as UD_French-Sequoia"),
        ("FacebookAI/xlm-roberta-base", "after --model"),
        ("UD_A-B/../..", "not something to fetch"),
        ("UD_French-Sequoia@master", "not a fixed revision"),
        ("UD_French-Sequoia@../..", "not a fixed revision"),
        ("UD_French-Sequoia@", "not a fixed revision"),
        ("hubert_eval@0ea7f52", "all 40 digits"),
    ],
)
def test_a_wrong_name_gets_advice(name, message):
    with pytest.raises(InputError, match=message):
        parse_repository(name)


@pytest.mark.parametrize(
    "mirror",
    ["typo", "ftp://127.0.0.1", "http://", "http://[", "http://127.0.0.1:x", "http://127.0.0.1?a"],
)
def test_a_wrong_mirror_is_refused(mirror):
    with pytest.raises(InputError, match="--mirror"):
        parse_mirror(mirror)


@pytest.mark.parametrize("user", ["me", ""])
def test_a_password_is_not_printed(user):
    with pytest.raises(InputError, match="no password") as caught:
        parse_mirror(f"https://{user}:secret@127.0.0.1")
    assert "secret" not in str(caught.value)
