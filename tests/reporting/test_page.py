"""The page in a real browser. The `visit` fixture watches the console and the network."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from support import languages, models, studies
from support.spans import toy_frame
from support.tasks import write_numbers

import morphstore
from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import write_examples
from morphstore.tasks.task import SPLITS


def listed(page):
    return [text.split("\n")[:2] for text in page.locator("#results button").all_inner_texts()]


def test_filters_narrow_the_tasks_and_a_task_shows_its_results(full_report, everything, visit):
    page = visit(Path(shutil.copy(full_report, "alone.html")))
    assert len(listed(page)) == 54
    page.select_option("#filter-language", "Polish")
    page.select_option("#filter-model", "large")
    assert listed(page) == [["case_noun/Polish", "large"], ["tense_verb/Polish", "large"]]
    page.select_option("#filter-pos", "VERB")
    assert listed(page) == [["tense_verb/Polish", "large"]]
    page.select_option("#filter-feature", "Case")
    assert (listed(page), page.inner_text("#task")) == ([], "")
    assert "No task matches" in page.inner_text("#matches")

    page.select_option("#filter-pos", label="All")
    page.select_option("#filter-model", label="All")
    page.locator("#results button").nth(0).click()
    assert page.inner_text("#task h3") == "case_noun/Polish, base"
    tasks, flags = everything
    errors = morphstore.predict(tasks / "case_noun/Polish", **flags | {"model": flags["model"][0]})
    assert page.locator("#errors .sentence").all_inner_texts() == errors["sentence"].tolist()
    assert page.locator("#errors .target").all_inner_texts() == errors["target"].tolist()
    cells = [
        int(text.replace("·", "0")) for text in page.locator(".confusion td").all_inner_texts()
    ]
    assert (sum(cells), sum(cells[::5])) == (200, 200 - len(errors))
    assert cells[1] == len(errors.query("label == 'L0' and prediction == 'L1'"))

    # In Slavic tasks the right context is worth most.
    opacity = "spans => spans.map(s => parseFloat(s.style.background.split(',')[3]))"
    shades = page.locator("#examples .sentence").first.locator("span").evaluate_all(opacity)
    assert shades[-1] == 0.8 > 2 * shades[0] > 0


def test_a_game_of_syntax_shades_words_by_role(visit):
    task = languages.write_language(Path("gender_noun/Toy"))
    flags = languages.learning(languages.Bag())
    morphstore.sweep(task, **flags, shapley="syntax,sides")
    page = visit(morphstore.report(task, **flags))
    assert "the largest players are determiners" in page.inner_text("body")
    sentences = page.locator("#examples .sentence").all()
    assert sentences
    for sentence in sentences:
        assert sentence.locator("rt").all_inner_texts()[:2] == ["head", "determiners"]
        opacity = "spans => spans.map(s => parseFloat(s.style.background.split(',')[3]))"
        shades = sentence.locator("span").evaluate_all(opacity)
        assert shades.pop(2) == 0.8 > 5 * max(shades)


@pytest.mark.parametrize("width", [360, 1400])
def test_every_figure_shows_and_the_page_fits_the_window(full_report, visit, width):
    page = visit(full_report, width)
    page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    widths = page.locator("img").evaluate_all("images => images.map(i => i.naturalWidth)")
    assert len(widths) == len(list(full_report.parent.glob("figures/*.pdf"))) > 20
    assert min(widths) > 100
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for link in page.locator("a").evaluate_all("links => links.map(a => a.getAttribute('href'))"):
        assert (
            page.locator(link).count() == 1
            if link[0] == "#"
            else (full_report.parent / link).is_file()
        )


def test_right_to_left_text_runs_leftwards_even_after_a_latin_name(visit):
    words = ("New", "York", "היא", "העיר", "הגדולה", "ביותר", ".")
    Path("hebrew").mkdir()
    for split in SPLITS:
        examples = [Example(words, 3 + SPLITS.index(split), label) for label in "AB"]
        write_examples(Path("hebrew", f"{split}.tsv"), examples)
    flags = {"model": studies.write_models()[0], "seeds": 1}
    studies.fill("hebrew", **flags)
    sentence = visit(morphstore.report("hebrew", **flags)).locator(".sentence").first
    places = sentence.locator("span").evaluate_all("s => s.map(w => w.getBoundingClientRect().x)")
    from_the_right = [word for _, word in sorted(zip(places, words, strict=True), reverse=True)]
    assert from_the_right == ["York", "New", *words[2:]]


def test_a_pair_s_words_are_marked_and_the_cue_between_them_is_shaded(visit):
    frames = [toy_frame("pair"), toy_frame("sentence")]
    flags = languages.learning(languages.Bag()) | {"head": "ridge", "layers": 1}
    morphstore.sweep(frames, **flags)
    morphstore.sweep(frames[0], **flags, shapley="pair")
    page = visit(morphstore.report(frames, **flags))
    sentence = page.locator("#examples .sentence").first
    words = sentence.inner_text().split()
    (row,) = frames[0][frames[0]["sentence"] == " ".join(words)].to_dict("records")
    assert sentence.locator(".target:not(.second)").all_inner_texts() == [words[row["index"]]]
    assert sentence.locator(".second").all_inner_texts() == [words[row["index2"]]]
    opacity = "spans => spans.map(s => parseFloat(s.style.background.split(',')[3]))"
    darkest = [
        n for n, own in enumerate(sentence.locator("span").evaluate_all(opacity)) if own == 0.8
    ]
    first, last = sorted([row["index"], row["index2"]])
    assert darkest == list(range(first + 1, last))

    page.locator("#results button", has_text="frame2").first.click()
    assert page.locator("#examples .sentence").count() > 0 == page.locator("#task .target").count()


def test_predicted_numbers_are_plotted_and_the_largest_errors_come_first(visit):
    task = write_numbers(Path("size_noun/Toy"))
    flags = {"model": models.save_bag_of_words(Path("bag")), "precision": "float32"}
    morphstore.sweep(task, shapley="sides", **flags)
    page, errors = visit(morphstore.report()), morphstore.predict(task, **flags)
    assert page.locator("#errors .sentence").all_inner_texts() == errors["sentence"].tolist()
    assert "Spearman's correlation goes from" in page.inner_text("#task")
    places = "dots => dots.map(d => [parseFloat(d.style.left), parseFloat(d.style.bottom)])"
    dots = np.array(page.locator(".dots i").evaluate_all(places))
    pairs = errors.sort_values("example")[["value", "prediction"]].to_numpy()
    np.testing.assert_allclose(dots / 100, (pairs - pairs.min()) / np.ptp(pairs), atol=1e-3)
