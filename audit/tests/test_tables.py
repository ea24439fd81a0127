"""Reading programs as they come, and writing a mended split in the same form."""

import gzip
import json
import random

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from twinaudit import audit_programs, cli

AS_WRITTEN = {"INPUTS": [None], "INTERPRETER": lambda p, x: p.casefold()}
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
    "tsv as txt": (
        ".txt",
        "utf-8",
        lambda lines: "source\tprompt\n" + rows(lines, '{}\tsay "a"\n'),
    ),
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
    assert list(map(str.strip, lines.text)) == TEST
    assert list(lines.kind) == ["literal", "new", "twin", "new"]


@pytest.mark.parametrize("form", sorted(FORMS.keys() - {"plain"}))
@pytest.mark.parametrize("move", [False, True])
def test_a_mended_split_has_the_inputs_form_and_no_twin(tmp_path, form, move):
    files = saved(tmp_path, form)
    flags = ["--benchmark", "pcfg", "--fix", str(tmp_path / "mended"), *["--move"][:move]]
    assert cli.main([*map(str, files), *flags]) == 0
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


def write(frame, path):
    """As pandas saves a table in the format of the suffix."""
    kind = path.name.removesuffix(".gz").rpartition(".")[2]
    path.parent.mkdir(exist_ok=True)
    if kind in ("csv", "tsv"):
        frame.to_csv(path, sep="\t" if kind == "tsv" else ",", index=False)
    elif kind == "parquet":
        frame.to_parquet(path)
    else:
        frame.to_json(path, orient="records", lines=kind == "jsonl")
    return path


@pytest.mark.parametrize("columns", [["program"], ["id", "program", "note"]], ids=len)
def test_one_table_gives_one_report_and_one_mended_split_in_any_format(tmp_path, columns):
    rng = random.Random(len(columns))
    odd = [*',;|"#=\t\n\\ é猫', "\r\n", "\n```\n", "\n\n", "    ", "program", "a", "A", "\u2028"]
    texts = ["".join(rng.choices(odd, k=3)) + rng.choice("aAbB") for _ in range(60)]
    programs = [*texts[:30], *map(str.swapcase, texts[25:]), texts[0], "x" * 140_000]
    frame = pd.DataFrame({"program": programs, "note": rng.choices(texts, k=len(programs))})
    frame = frame.assign(id=[f"n{n}" for n in frame.index])[columns]
    sides = {"train": frame[:30], "test": frame[30:]}
    expected = audit_programs(*sides.values(), AS_WRITTEN).lines.drop(columns=["line", "twin_line"])
    assert list(expected.program) == programs[30:] and len(set(expected.kind)) == 3
    for suffix in ("csv", "tsv", "json", "jsonl", "jsonl.gz", "csv.gz", "parquet"):
        for side, rows in sides.items():
            write(rows, tmp_path / suffix / f"{side}-00000-of-00001.{suffix}")
        report = audit_programs(tmp_path / suffix, benchmark=AS_WRITTEN)
        pd.testing.assert_frame_equal(report.lines[list(expected)], expected)
        mended = audit_programs(*report.fix(tmp_path / f"{suffix} mended"), AS_WRITTEN).lines
        assert list(mended.program) == list(expected.program[expected.kind == "new"])


@pytest.mark.parametrize("first", ["input | flip", "input", "text, code", "  source code  "])
def test_a_plain_file_holds_a_program_a_line(tmp_path, first):
    (path := tmp_path / "a.txt").write_text(f"{first}\n\n\tinput | tail\n")
    assert list(audit_programs(path, path, AS_WRITTEN).lines.program) == [first, "\tinput | tail"]


def test_rows_of_neither_side_are_counted_and_kept(tmp_path):
    text = "split,program\ntrain,a\nvalidation,b\ntest,A\ntest,B\n"
    (tmp_path / "all.csv").write_text(text)
    report = audit_programs(tmp_path / "all.csv", benchmark=AS_WRITTEN)
    assert list(report.lines.kind) == ["twin", "new"] and "neither side: 1 line" in str(report)
    assert report.fix(tmp_path / "out")[0].read_text() == text.replace("test,A\n", "")


def test_a_companion_loses_the_same_rows(tmp_path):
    (companion := tmp_path / "questions.gz").write_bytes(gzip.compress(b"one\n\nthree\nfour\n"))
    report = audit_programs(*saved(tmp_path, "plain"), "pcfg")
    written = report.fix(tmp_path / "out", companions=[companion])
    assert gzip.decompress(written[2].read_bytes()) == b"\nfour\n"
    (short := tmp_path / "short.txt").write_text("one\n")
    with pytest.raises(ValueError, match=r"short\.txt has 1 rows, but .* has 4"):
        report.fix(tmp_path / "other", companions=[short])
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "n,tree\n1,copy A1\n", "a.csv has no column program; see --column"),
        ("a.csv", "n,program\n1,append A1 , B2\n", "a.csv, line 2: it has more cells"),
        ("a.csv", 'program,n\ncopy A1,"a\ncopy B1,b\n', "line 2: a quote is left open"),
        ("a.csv", 'program,n\n"a" + "b",1\n', "line 2: text follows a closing quote"),
        ("a.csv", "program,n\n,1\n", "line 2: it holds no program"),
        ("a.csv", "program,program\na,b\n", "line 1: program heads two columns"),
        ("a.csv", "test,a\nsplit,program\ntrain,b\n", "line 1: this row stands above the header"),
        ("a.csv", "query,n\ncopy A1,1\ninput,2\ncopy B1,3\n", "line 1: this row stands above"),
        ("a.jsonl", '{"program": "copy A1"}\n{"program"', "line 2: it is not a JSON value"),
        ("a.txt", "\n\n", "a.txt holds no programs"),
        ("a.txt", "a\nмир\n".encode("cp1251"), "line 2: its encoding is not UTF-8"),
        ("a.txt", "世界\n".encode("sjis"), "line 1: its encoding is not UTF-8"),
        ("a.txt", "é\né".encode()[:-1], "line 2: its encoding is not UTF-8"),
        ("a.txt.gz", "plain", "cannot read"),
        ("a.parquet", "plain", "a.parquet"),
    ],
)
def test_a_file_that_could_be_misread_is_refused_with_its_line(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises((ValueError, OSError), match=message):
        audit_programs(TRAIN, tmp_path / name, "pcfg")


@pytest.mark.parametrize("programs", [["A", "b"], ["A"]])
def test_a_mended_parquet_file_keeps_its_types_and_metadata(tmp_path, programs):
    files = tmp_path / "train.parquet", tmp_path / "test.parquet"
    for path, side in zip(files, (["a"], programs), strict=True):
        table = pa.Table.from_pylist([{"program": p, "tests": [p], "doc": {"n": 1}} for p in side])
        pq.write_table(table.replace_schema_metadata({"huggingface": "{}"}), path)
    mended = audit_programs(*files, AS_WRITTEN).fix(tmp_path / "out")[1]
    assert list(pd.read_parquet(mended).program) == programs[1:]
    assert pq.read_schema(mended).equals(pq.read_schema(files[1]), check_metadata=True)


@pytest.mark.parametrize(
    "names",
    [
        ("test.txt", "test.txt.gz"),
        ("test.txt", "test.old.txt"),
        ("test.txt", "test-0.txt"),
        ("test-0-of-1.txt", "test-0-of-2.txt"),
    ],
)
def test_a_folder_that_may_hold_a_side_twice_is_refused(tmp_path, names):
    for name in ("train.txt", *names):
        (tmp_path / name).write_text("a")
    with pytest.raises(ValueError, match="one copy") as refusal:
        audit_programs(tmp_path, benchmark=AS_WRITTEN)
    assert all(name in str(refusal.value) for name in names)


def test_within_one_table_a_moved_row_changes_its_side(tmp_path):
    text = "note,split,program\nx,train,a\na test,Test,A\nx,test,B\n"
    (tmp_path / "all.csv").write_text(text)
    (mended,) = audit_programs(tmp_path / "all.csv", None, AS_WRITTEN).fix(tmp_path / "out", True)
    assert mended.read_text() == text.replace("Test", "train")
