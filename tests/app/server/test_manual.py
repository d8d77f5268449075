"""The manual against the product: its examples run, and it names every command, option and setting."""

import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import pytest
import typer
from gradio_client import Client
from markdown_it import MarkdownIt
from PIL import Image
from typer.testing import CliRunner

from app.cli import cli
from app.settings import PREFIX, Settings
from training.synth.generate import Recipe, samples_of_head
from training.synth.sample import save_sample

PROJECT = Path(__file__).parents[3]
PAGES = {path.name: path.read_text(encoding="utf-8") for path in (PROJECT / "README.md", *PROJECT.glob("docs/*.md"))}
TOKENS = {name: MarkdownIt("commonmark").enable("table").parse(text) for name, text in sorted(PAGES.items())}
QUICK = ("decompose", "edit", "pigments", "stereo")
NEED_MORE = {"--model", "--scheduler", "--device"}
OPTION = re.compile(r"(?<![\w-])--[a-z][\w-]*")
DOCKERS_OPTIONS = {"--env"}


def commands_under(group, path=()):
    for name, command in getattr(group, "commands", {}).items():
        yield (*path, name), command
        yield from commands_under(command, (*path, name))


COMMANDS = dict(commands_under(typer.main.get_command(cli)))


def options_of(command):
    """Each option's spellings."""
    return [{*each.opts, *each.secondary_opts} for each in command.params if each.opts[0].startswith("-")]


def python_of(page):
    return [token.content for token in TOKENS[page] if token.type == "fence" and token.info == "python"]


def blocks_of(page):
    blocks = [token for token in TOKENS[page] if token.type in ("fence", "code_block") and token.info != "python"]
    return [line for block in blocks for line in block.content.replace("\\\n", " ").splitlines()]


def children_of(page, kind):
    return [child for token in TOKENS[page] for child in token.children or () if child.type == kind]


def inline_of(page):
    return [child.content for child in children_of(page, "code_inline")]


def calls_in(lines):
    """The words after each `biofacenet` that starts a command."""
    found = (re.search(r"(?<![\w-])biofacenet ([a-z].*)", line) for line in lines if "docker" not in line)
    return [shlex.split(match[1], comments=True) for match in found if match]


@pytest.fixture(scope="module")
def server(serve):
    return serve()


@pytest.fixture(scope="module")
def inputs(tmp_path_factory, examples):
    """The files that the examples speak of."""
    folder = tmp_path_factory.mktemp("manual")
    shutil.copytree(examples, folder / examples.relative_to(PROJECT))
    for name in ("photo.jpg", "face.jpg", "front.jpg", "photos/a.jpg"):
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(examples / "astronaut.jpg", folder / name)
    scene = Image.open(examples / "astronaut.jpg")
    left, right = scene.crop((0, 250, 300, 450)), scene.transform((300, 200), Image.AFFINE, (1, 0.05, 8, 0, 1, 250))
    left.save(folder / "left.jpg", quality=95)
    right.save(folder / "right.jpg", quality=95)
    left.save(folder / "pair.mpo", save_all=True, append_images=[right], quality=95)
    (folder / "readings.csv").write_text("id,L,a,b\ncheek,64.6,12.4,18.2\n")
    (folder / "faces").mkdir()
    save_sample(samples_of_head(Recipe(size=32), head=0)[0], folder / "faces/0000000.png")
    return folder


@pytest.fixture
def folder(inputs, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(inputs, tmp_path / "work"))
    return Path.cwd()


@pytest.mark.parametrize("page", [page for page in TOKENS if python_of(page)])
def test_the_python_examples_run(page, folder, request, monkeypatch):
    # By default it downloads into a folder that all of a machine's users share, and only the first may write to.
    monkeypatch.setattr("gradio_client.Client", partial(Client, download_files=folder, analytics_enabled=False))
    names = {}
    for code in python_of(page):
        if "127.0.0.1:7860" in code:
            code = code.replace("http://127.0.0.1:7860", request.getfixturevalue("server").url)
        exec(code, names)
    for client in (each for each in names.values() if isinstance(each, Client)):
        client.close()


def test_the_quick_commands_run(folder):
    ran = set()
    for words in calls_in(line for page in TOKENS for line in blocks_of(page) + inline_of(page)):
        if words[0] in QUICK and words[1:] and Path(words[1]).exists() and not NEED_MORE & set(words):
            outcome = CliRunner().invoke(cli, words, catch_exceptions=False)
            out = Path(words[words.index("--out") + 1])
            assert (outcome.exit_code, out.exists()) == (0, True), (words, outcome.output)
            shutil.rmtree(out) if out.is_dir() else out.unlink()
            ran.add(words[0])
    assert ran == set(QUICK)


@pytest.mark.parametrize("page", TOKENS)
def test_every_command_option_and_link_that_a_page_gives_exists(page):
    for words in calls_in(blocks_of(page) + inline_of(page)):
        path = tuple(words[:2]) if tuple(words[:2]) in COMMANDS else (words[0],)
        assert path in COMMANDS, words
        assert not hasattr(COMMANDS[path], "commands") or all(word.isupper() for word in words[1:2]), words
        assert set(OPTION.findall(" ".join(words))) <= {"--help"}.union(*options_of(COMMANDS[path])), words

    anywhere = DOCKERS_OPTIONS.union(*(option for command in COMMANDS.values() for option in options_of(command)))
    alone = {option for code in inline_of(page) if code.startswith("--") for option in OPTION.findall(code)}
    assert alone - anywhere <= {"--help"}

    folder = PROJECT if page == "README.md" else PROJECT / "docs"
    links = [link.attrs["href"].partition("#")[0] for link in children_of(page, "link_open")]
    assert [link for link in links if "://" not in link and not (folder / link).exists()] == []


def test_every_command_and_option_is_on_a_page():
    missing = []
    for path, command in COMMANDS.items():
        pages = [text for text in PAGES.values() if re.search(rf"(`|biofacenet ){path[0]}\b", text)]
        if not re.search(rf"`{path[-1]}`|(`|biofacenet ){' '.join(path)}\b", " ".join(pages)):
            missing.append(path)
        named = set(OPTION.findall(" ".join(pages)))
        missing += [(*path, min(option)) for option in options_of(command) if not option & named]
    assert not missing, "undocumented: " + ", ".join(map(" ".join, missing))


def test_every_setting_is_documented():
    documented = set(re.findall(rf"^\| `{PREFIX}(\w+)`", PAGES["hosting.md"], re.MULTILINE))
    assert documented == {name.upper() for name in Settings.model_fields}
