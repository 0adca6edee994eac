"""The page in a real browser. The `visit` fixture watches the console and the network."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import languages, models, studies
from support.papers import pdf_text
from support.spans import toy_frame
from support.tasks import write_numbers

import morphstore
from morphstore.api import reports
from morphstore.reporting.parts import Spread
from morphstore.tasks.examples import Example
from morphstore.tasks.read.tsv import write_examples
from morphstore.tasks.task import SPLITS


def listed(page):
    texts = page.locator("#results a:visible").all_inner_texts()
    return [text.split("\n")[:2] for text in texts]


def offered(page, name):
    return page.locator(f"#filter-{name} option").all_inner_texts()[1:]


def test_filters_narrow_the_tasks_and_each_other_and_can_be_cleared(full_report, visit):
    page = visit(full_report)
    assert len(listed(page)) == 54
    assert page.is_hidden("#clear")
    page.select_option("#filter-language", "Polish")
    page.select_option("#filter-model", "large")
    assert listed(page) == [["case_noun/Polish", "large"], ["tense_verb/Polish", "large"]]
    assert offered(page, "feature") == ["Case", "Tense"]
    page.select_option("#filter-pos", "VERB")
    assert listed(page) == [["tense_verb/Polish", "large"]]
    assert (offered(page, "feature"), offered(page, "pos")) == (["Tense"], ["NOUN", "VERB"])
    page.fill("#filter-name", "case")
    assert (listed(page), page.inner_text("#task")) == ([], "")
    assert "No task matches" in page.inner_text("#matches")
    page.click("#clear")
    assert (len(listed(page)), len(offered(page, "language"))) == (54, 9)
    page.fill("#filter-name", "NOUN/pol")
    assert listed(page) == [["case_noun/Polish", model] for model in ("base", "large", "tuned")]


def test_the_address_holds_the_filters_and_the_task(full_report, visit):
    page = visit(full_report)
    page.select_option("#filter-language", "Polish")
    page.locator("#results a:visible").last.click()
    page.click("nav >> text=Methods")
    page.reload()
    assert (len(listed(page)), page.inner_text("#task h3")) == (6, "tense_verb/Polish, tuned")
    link = page.get_attribute("#task a.see", "href")
    page.go_back()
    page.go_back()
    assert (len(listed(page)), page.inner_text("#task h3")) == (6, "case_noun/Polish, base")
    page.go_back()
    assert (len(listed(page)), page.input_value("#filter-language")) == (54, "")

    page.goto(link)
    assert page.inner_text("#task h3") == "tense_verb/Polish, tuned"
    assert 0 <= page.locator("#task h3").bounding_box()["y"] < 100
    stale = visit(full_report, state="?language=Klingon&task=gone")
    assert (listed(stale), stale.is_visible("#clear")) == ([], True)


def test_the_keyboard_alone_reaches_any_task_in_one_tab(full_report, visit):
    page = visit(full_report)
    page.focus("#filter-model")
    for key in ("Tab", "End", "Home", "PageDown", "ArrowDown"):
        page.keyboard.press(key)
    assert page.inner_text("#task h3") == ", ".join(listed(page)[11])
    page.keyboard.press("Tab")
    assert page.evaluate("document.activeElement.closest('#task') !== null")


def test_a_finding_links_to_its_own_numbered_figure_or_table(full_report, analysed, visit):
    page = visit(full_report)
    for kind, selector in (("Figure", "figcaption"), ("Table", "summary")):
        captions = page.locator(selector).all_inner_texts()
        assert [caption.partition(".")[0] for caption in captions] == [
            f"{kind} {n + 1}" for n in range(len(captions))
        ]
    for parts in (analysed.plots, analysed.tables):
        assert len({part.caption for part in parts}) == len(parts)
    assert all(s.shown_in(f) for s in analysed.sections for f in s.evidence)
    for kind, selector in (("Figure", "img"), ("Table", "table")):
        link = page.locator("#findings a.see", has_text=kind).last
        link.click()
        assert page.inner_text(":target").count(f"{link.inner_text()}. ") == 1
        assert 0 <= page.locator(f":target {selector}").bounding_box()["y"] < 300


def test_the_page_alone_has_no_dead_link_and_each_table_has_every_model(full_report, tables, visit):
    page = visit(Path(shutil.copy(full_report, "alone.html")))
    dead = """links => links.filter(a => a.protocol !== "data:").filter(
        a => a.pathname !== location.pathname || !document.getElementById(a.hash.slice(1)))"""
    assert page.locator("a").evaluate_all(dead) == []
    with page.expect_download() as download:
        page.click("a[download='methods.tex']")
    assert download.value.path().read_bytes() == full_report.with_name("methods.tex").read_bytes()
    models = page.locator("#table-layers_by_task td:nth-child(2)").all_text_contents()
    assert models == ["base"] * 50 + ["large"] * 50
    assert f"100 of {len(tables['layers_by_task'])} rows" in page.text_content(
        "#table-layers_by_task"
    )


def test_a_score_and_its_confusion_matrix_each_say_whose_they_are(full_report, visit):
    page = visit(full_report)
    for link in page.locator("#results a").all()[:6]:
        link.click()
        text, score = page.inner_text("#task"), link.locator(".n").inner_text()
        right = sum(map(int, page.locator(".confusion .right").all_inner_texts()))
        assert f"Test accuracy {score} [" in text
        assert (
            f"alone, whose accuracy is {right / 2:.1f}%. The {score} above is the mean of 2" in text
        )
        assert re.findall(r"to (\S+) unmasked", text) in ([score], [])


def test_marked_cells_and_a_study_of_one_task(visit):
    tasks, model = studies.write_tasks(languages=["German"]), studies.write_models()[0]
    studies.fill(tasks, model=model, seeds=1)
    built = reports.contents(tasks, {"model": model, "seeds": 1})
    cells = {"task": "t", "model": ["p", "low"], "score": [93.25, 80], "best": [True, False]}
    frame = pd.DataFrame(cells | {"clear": [False, True]})
    built.sections[0].table("marked", "Marked.", frame, Spread("task", "model", "score"))
    page = visit(reports.write(built, "report"))
    assert page.locator("#table-marked th").all_inner_texts() == ["task", "p", "low"]
    marked = [cell.inner_html() for cell in page.locator("#table-marked td").all()]
    assert marked == ["t", "<strong>93.3</strong>", "80.0<sup>†</sup>"]
    assert page.is_hidden("#chooser")
    right = sum(map(int, page.locator(".confusion .right").all_inner_texts()))
    assert f"Test accuracy {right / 2:.1f}%" in page.inner_text("#task")
    assert "alone" not in page.inner_text("#task")


def test_a_task_shows_its_results(full_report, everything, visit):
    page = visit(full_report, state="?task=case_noun/Polish")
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
    assert "the player with a clear value is determiners" in page.inner_text("body")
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
    widths = page.locator("img").evaluate_all("images => images.map(i => i.width)")
    assert len(widths) == len(list(full_report.parent.glob("figures/*.pdf"))) > 20
    assert min(widths) > 200
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator(".values").evaluate("t => t.getBoundingClientRect().right") <= width
    unreachable = "boxes => boxes.filter(b => b.scrollWidth > b.clientWidth !== (b.tabIndex === 0))"
    page.wait_for_function(
        f"({unreachable})([...document.querySelectorAll('.scroll')]).length == 0"
    )


def test_print_has_every_error_and_every_table_s_last_column(full_report, visit):
    page = visit(full_report, state="?task=case_noun/Polish")
    page.evaluate("all('section:not(#browser, :has(#table-fine_tuning))').forEach(s => s.remove())")
    page.pdf(path="page.pdf", format="A4", margin=dict.fromkeys(["left", "right"], "15mm"))
    text = " ".join(pdf_text("page.pdf", "-raw").split())
    last = page.locator("#errors .sentence").last.inner_text()
    assert last.replace(" ", "") in text.replace(" ", "")
    cells = page.locator("#table-fine_tuning td").all_text_contents()
    assert " ".join(cells[-6:]) in text
    assert not page.locator("#table-fine_tuning table").is_visible()  # as it was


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

    page.locator("#results a", has_text="frame2").first.click()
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
