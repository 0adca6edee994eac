"""The references are complete, and the public API is what its page says."""

import inspect
import re

from support.manual import PAGES, page

import morphstore
from morphstore.api import public
from morphstore.cli.commands import COMMANDS, STORE_COMMANDS
from morphstore.study.loading import flag
from morphstore.study.settings import SHARED, Study

PUBLIC = {name: getattr(morphstore, name) for name in morphstore.__all__}


def quoted(text):
    return set(re.findall(r"`([^`]+)`", text))


def test_every_command_and_flag_is_documented():
    usage = page("docs/usage.md")
    assert quoted(usage) >= {flag(name) for name in Study.model_fields if name != "tasks"}
    names = [*(c.name for c in COMMANDS), *(f"store {c.name}" for c in STORE_COMMANDS)]
    assert [name for name in names if f"| `morphstore {name}" not in usage] == []


def test_the_keys_of_a_whole_study_file_are_listed():
    listed = re.search(r"cannot stand in a grid:(.*?)\n\n", page("docs/studies.md"), re.DOTALL)
    assert quoted(listed[1]) == set(SHARED)


def test_the_api_s_page_has_every_signature_and_no_other():
    def signature(function):
        plain = [
            p.replace(annotation=p.empty, default=p.empty)
            for p in inspect.signature(function).parameters.values()
        ]
        return str(inspect.Signature(plain)).replace(", /", "")

    text = quoted(re.sub(r"```.*?```", "", page("docs/api.md"), flags=re.DOTALL))
    functions = {n + signature(own) for n, own in PUBLIC.items() if inspect.isfunction(own)}
    assert {each for each in text if re.fullmatch(r"\w+\(.*\)", each)} == functions
    assert text >= {name for name, own in PUBLIC.items() if inspect.isclass(own)}


def test_type_checkers_see_every_public_name():
    errors = {name for name in PUBLIC if name.endswith("Error")}
    assert {name for name in vars(public) if not name.startswith("_")} == PUBLIC.keys() - errors


def test_links_lead_to_files_and_their_headings():
    def anchors(path):
        headings = re.findall(r"^#+ (.*)", page(path), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings}

    links = [
        (source.parent / file if file else source, anchor)
        for source in PAGES
        for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page(source))
    ]
    assert len(links) > len(PAGES)
    assert [path for path, _ in links if not path.exists()] == []
    assert [(path, name) for path, name in links if name and name not in anchors(path)] == []
