"""Models that must be told the language."""

from pathlib import Path

import pytest
import tokenizers
import transformers
import zarr
from support import models, stores, tasks, zoo
from support.encoding import assert_last_word_is, encoder_of, pieces_of

import morphstore
from morphstore import ModelError
from morphstore.encoders.languages import language_code
from morphstore.encoders.names import parse_name

NLLB = "als_Latn arb_Arab arb_Latn ary_Arab deu_Latn nno_Latn nob_Latn pes_Arab zho_Hans zho_Hant"


@pytest.mark.parametrize(
    ("codes", "meanings"),
    [
        (NLLB, {"German": "deu_Latn", "de": "deu_Latn", "Arabic": "arb_Arab"}),
        (NLLB, {"Persian": "pes_Arab", "Albanian": "als_Latn", "Norwegian_Nynorsk": "nno_Latn"}),
        (NLLB, {"Chinese": "zho_Hans", "zho_Hant": "zho_Hant", "Norwegian": "nob_Latn"}),
        ("ar_AR de_DE en_XX sl_SI", {"English": "en_XX", "deu": "de_DE", "Slovenian": "sl_SI"}),
        ("de tl", {"Tagalog": "tl"}),
        ("de hr no sr", {"Norwegian_Bokmal": "no", "Serbian": "sr", "german": "de"}),
    ],
    ids=range(6),
)
def test_a_language_has_one_of_the_models_codes(codes, meanings):
    assert {
        name: language_code(name, codes.split(), parse_name("m")) for name in meanings
    } == meanings


@pytest.mark.parametrize("language", [None, "Toy", "Swiss_German", "Norwegian_Nynorsk", "Bosnian"])
def test_a_near_relative_does_not_stand_in(language):
    with pytest.raises(ModelError, match="Give --model-language with one of its codes, such as de"):
        language_code(language, ["de", "hr", "no"], parse_name("m"))


def test_nllb_and_mbart_get_the_languages_token():
    tokens = pieces_of(encoder_of(models.save_nllb(Path("nllb")), language="German"), ["to"])[0]
    assert tokens == ["deu_Latn", "▁t", "o", "</s>"]
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁", "▁to", "a"]
    zoo.build("mbart").save_pretrained("mbart")
    transformers.MBartTokenizer([(piece, -1.0) for piece in pieces]).save_pretrained("mbart")
    assert pieces_of(encoder_of("mbart", language="de"), ["to"])[0] == ["▁to", "</s>", "de_DE"]


def test_the_language_outlives_a_repair_to_the_tokenizer():
    own = tokenizers.Tokenizer.from_file(
        path := str(models.save_nllb(Path("m")) / "tokenizer.json")
    )
    own.normalizer = tokenizers.normalizers.Lowercase()
    own.save(path)
    assert pieces_of(encoder_of("m", language="de"), ["TO"])[0] == ["deu_Latn", "▁t", "o", "</s>"]


def test_xmod_gets_the_languages_adapters_and_xlm_its_embedding():
    xmod = zoo.build("xmod", default_language=None)
    encoder = encoder_of(zoo.save(xmod, "xmod"), language="German")
    xmod.base_model.set_default_language("de_DE")
    assert_last_word_is(encoder, xmod)
    xlm = zoo.build("xlm", n_langs=2, lang2id={"en": 0, "de": 1})
    assert_last_word_is(encoder_of(zoo.save(xlm, "xlm"), language="German"), xlm, langs=1)


def test_each_task_tells_its_own_language_unless_the_flag_does(quick, notices):
    for language in ("English", "German", "Toy"):  # the same sentences
        tasks.write_task(Path("tasks/case_noun", language))
    flags = quick | {"model": models.save_nllb(Path("nllb"))}
    morphstore.sweep("tasks", **flags)
    assert "has no code for Toy" in notices.text
    one, other = (zarr.open_group(s, mode="r")["activations"][:] for s in stores.segments())
    assert (one != other).any()
    assert morphstore.compare("tasks", **flags)["tasks"].max() == 2
    plan = morphstore.sweep("tasks", **flags, model_language="deu_Latn", dry_run=True)
    assert plan["rows_to_encode"].tolist() == [0, 0, 0]
    trained = morphstore.predict("tasks/case_noun/German", **flags, export="probe")
    assert trained["differing_predictions"][0] == 0
    morphstore.predict("probe", input=["by bus"])
    assert "told deu_Latn" in notices.messages[-1]
