"""Reading programs as they come, and writing a mended split in the same form."""

import json

import pandas as pd
import pytest

from taskcg import audit_programs, cli

TRAIN = ["append A1 B2 , C3 D4", "reverse A1 B2"]
TEST = ["reverse E5 F6", "echo A1 B2", "copy append A1 B2 , C3 D4", "echo A1 B2"]


def rows(lines, form):
    return "".join(form.format(line, json.dumps(line)) for line in lines)


# The file's ending, its encoding, and its text.
FORMS = {
    "plain": (".src", "utf-8", lambda lines: "\n".join(lines)),
    "Windows": (".txt", "utf-8-sig", lambda lines: rows(lines, "{}  \r\n")),
    "one column": (".csv", "utf-8", lambda lines: "Program\n" + rows(lines, "{}\n")),
    "csv": (".csv", "cp1252", lambda lines: "Été\n\nn,source\n" + rows(lines, '1,"{}"\n')),
    "notes": (".csv", "utf-8", lambda lines: "program;note\n" + rows(lines, '{};"two\nlines"\n')),
    "tsv": (".tsv", "utf-16", lambda lines: "note\tprogram\r\n" + rows(lines, 'a "b\t"{}"\r\n')),
    "tsv as txt": (".txt", "utf-8", lambda lines: "source\tnote\n" + rows(lines, '{}\t"\n')),
    "jsonl": (".jsonl", "utf-8", lambda lines: rows(lines, '{{"n": 1, "Source": {1}}}\n')),
}


def saved(folder, form, sides=(TRAIN, TEST)):
    ending, encoding, text = FORMS[form]
    paths = folder / f"train{ending}", folder / f"test{ending}"
    folder.mkdir(exist_ok=True)
    for path, lines in zip(paths, sides, strict=True):
        path.write_bytes(text(lines).encode(encoding))
    return paths


@pytest.mark.parametrize("form", FORMS)
def test_every_form_reads_the_same(tmp_path, form):
    lines = audit_programs(*saved(tmp_path, form), "pcfg").lines
    assert list(lines.text) == TEST and list(lines.kind) == ["literal", "new", "twin", "new"]


@pytest.mark.parametrize("form", sorted(FORMS.keys() - {"plain"}))
@pytest.mark.parametrize("move", [False, True])
def test_a_mended_split_has_the_inputs_form_and_no_twin(tmp_path, form, move):
    files = saved(tmp_path, form)
    flags = ["--benchmark", "pcfg", "--fix", str(tmp_path / "mended"), *["--move"][:move]]
    assert cli.main(["audit", *map(str, files), *flags]) == 0
    mended = [tmp_path / "mended" / path.name for path in files]
    expected = saved(
        tmp_path / "expected", form, (TRAIN + TEST[::2] if move else TRAIN, TEST[1::2])
    )
    assert [path.read_bytes() for path in mended] == [path.read_bytes() for path in expected]
    assert set(audit_programs(*mended, "pcfg").lines.kind) == {"new"}


def test_a_moved_line_does_not_join_a_last_line_that_has_no_ending(tmp_path):
    train, _ = audit_programs(*saved(tmp_path, "plain"), "pcfg").fix(tmp_path / "out", move=True)
    assert train.read_text().splitlines() == TRAIN + TEST[::2]


def test_mending_overwrites_nothing(tmp_path):
    files = saved(tmp_path / "data", "plain")
    report, before = audit_programs(*files, "pcfg"), [path.read_bytes() for path in files]
    (tmp_path / "link").symlink_to(tmp_path / "data")
    with pytest.raises(FileExistsError, match="is an input"):
        report.fix(tmp_path / "link")
    (tmp_path / "test.src").write_text("mine")
    with pytest.raises(FileExistsError, match="exists already"):
        report.fix(tmp_path)
    assert [path.read_bytes() for path in files] == before
    assert not (tmp_path / "train.src").exists()


def test_one_table_with_a_column_split(tmp_path):
    frame = pd.DataFrame({"split": ["train"] * 2 + ["Test"] * 4, "tree": TRAIN + TEST})
    frame.to_csv(tmp_path / "all.csv", index=False)
    report = audit_programs(tmp_path / "all.csv", benchmark="pcfg", column="Tree")
    assert report.counts == audit_programs(frame, benchmark="pcfg", column="tree").counts
    (mended,) = report.fix(tmp_path / "out")
    assert list(pd.read_csv(mended).tree) == TRAIN + TEST[1::2]


def test_a_program_like_a_formula_stays_text():
    report = audit_programs(["=1"], ["=2"], {"INPUTS": [0], "INTERPRETER": lambda p, x: 0})
    assert report.to_csv().splitlines()[1] == "1,'=2,twin,'=1,1"


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "n,tree\n1,copy A1\n", "a.csv has no column program; name yours with --column"),
        ("a.csv", "n,program\n1,append A1 , B2\n", "a.csv, line 2: it has more cells"),
        ("a.csv", 'program,n\ncopy A1,"a\ncopy B1,b\n', "line 2: .*is a quote left open"),
        ("a.csv", "program,n\n,1\n", "line 2: .*it holds no program"),
        ("a.jsonl", '{"program": "copy A1"}\n{"program"', "line 2: it is not a JSON value"),
        ("a.json", '[\n {"program": "copy A1"}\n]', "save it as JSON Lines"),
        ("a.txt", "\n\n", "a.txt holds no programs"),
        ("a.txt", "copy A1\n\ncopy\n", "a.txt, line 3: cannot parse"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=message):
        audit_programs(TRAIN, tmp_path / name, "pcfg")
