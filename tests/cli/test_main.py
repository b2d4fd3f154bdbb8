import gc
import logging
import os
import sys

import pytest

from vjdetect.cli import main


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run `main` in this process, without what it does to a process of its own."""
    monkeypatch.chdir(tmp_path)
    for owner, name in ((os, "dup2"), (gc, "freeze"), (gc, "set_threshold")):
        monkeypatch.setattr(owner, name, lambda *_: None)
    monkeypatch.setattr(logging.getLogger("vjdetect"), "handlers", [])

    def run(line):
        monkeypatch.setattr(sys, "argv", ["vjdetect", *line.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        monkeypatch.undo()
        return ending.value.code, capsys.readouterr().err

    return run


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("detect a --min-size 30 --min-size=40", "--min-size is given 2 times"),
        ("evaluate a --images b --images c", "--images is given 2 times"),
        ("train a --output b --output c", "--output is given 2 times"),
        ("traincascade -w 20 -h 20 -w 24", "-w is given 2 times"),
        ("detect a --min-size 1", "minimum size"),
        ("detect a --scale-factor 0.5", "scale factor"),
        ("detect a --angles left", "--angles takes"),
        ("detect a --crop c --crop-margin -1", "crop margin"),
        ("detect a --landmarks --model paper", "--landmarks needs a model"),
    ],
)
def test_a_wrong_option_exits_with_2_and_one_line(run, line, cause):
    code, errors = run(line)
    assert code == 2 and cause in errors and errors.count("\n") == 1


def test_bad_input_exits_with_1_and_prints_no_control_characters(run):
    code, errors = run("detect a --model \x1b]0;x\x07.json")
    assert code == 1 and errors.startswith(r"vjdetect: \x1b]0;x\x07.json: No such file")
