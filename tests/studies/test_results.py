import polars as pl
import pytest

from flowtactic.cli.study import run_study
from flowtactic.errors import InputError, OutputError
from flowtactic.output.document import Document, Section
from flowtactic.studies.results import Study, write

STUDY = Study(
    pl.DataFrame({"name": ["=1+1"], "f1": [0.5]}),
    Document("A study", [Section("Main", "Printed."), Section("More", "Kept.", detail=True)]),
)


def test_a_study_is_written_and_its_main_sections_printed(tmp_path, capsys):
    out = tmp_path / "new" / "folder"
    for _ in range(2):
        capsys.readouterr()
        run_study(lambda progress: STUDY, [], out)
    assert sorted(path.name for path in out.iterdir()) == ["report.html", "results.csv"]
    assert (out / "results.csv").read_text() == "name,f1\n'=1+1,0.5\n"
    assert "Kept." in (out / "report.html").read_text()
    assert capsys.readouterr().out.split() == ["A", "study", "Main", "Printed."]


def test_an_unusable_folder_is_refused_before_any_work(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(OutputError, match="it is a file"):
        run_study(pytest.fail, [], tmp_path / "taken")


def test_a_failed_study_leaves_no_folder(tmp_path):
    def work(progress):
        raise InputError("no labels")

    with pytest.raises(InputError):
        run_study(work, [], tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_the_old_report_stays_when_the_table_cannot_be_written(tmp_path):
    (tmp_path / "report.html").write_text("old")
    (tmp_path / "results.csv").mkdir()
    with pytest.raises(OutputError):
        write(STUDY, tmp_path)
    assert (tmp_path / "report.html").read_text() == "old"
