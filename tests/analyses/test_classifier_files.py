"""Reading the files that classifiers are compared on."""

import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from isletguard.analyses.classifiers import nsl_kdd
from isletguard.analyses.classifiers.reading import Columns, read_data, read_training
from isletguard.core.errors import InputError
from isletguard.records import table_files

PLAIN = "rate,port,label\n1.5,http,normal\n2.5,ssh,scan\n,http,flood\n"


def saved(folder, text, name="rows.csv"):
    (path := folder / name).write_text(text, encoding="utf-8")
    return path


def zipped(folder, files):
    with zipfile.ZipFile(path := folder / "rows.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


def connections(*endings):
    """Made-up rows in NSL-KDD's layout."""
    return "".join(f"{row},tcp,http,SF,{'0.25,' * 37}{ending}\n" for row, ending in enumerate(endings))


@pytest.mark.parametrize(
    "text",
    [
        connections("normal,21", "neptune,18"),
        connections("normal.", "neptune."),
        "@relation 'KDDTrain'\n@attribute 'class' {'normal', 'anomaly'}\n@data\n"
        + connections("normal", "anomaly"),
        ",".join([*nsl_kdd.FEATURES, "class", "level"]) + "\n" + connections("normal,21", "neptune,18"),
        ",".join([*nsl_kdd.FEATURES, "attack", "level"]) + "\n" + connections("normal,21", "neptune,18"),
    ],
    ids=["published", "cup", "arff", "header", "other-header"],
)
def test_nsl_kdd_keeps_its_first_row_and_loses_its_difficulty(tmp_path, text):
    rows, _ = read_training(saved(tmp_path, text), Columns())
    assert tuple(rows.features) == nsl_kdd.FEATURES
    assert rows.features["duration"].tolist() == [0, 1]
    assert rows.malicious.tolist() == [False, True]


def test_a_cut_first_connection_is_no_title(tmp_path):
    with pytest.raises(InputError, match="line 1: label '' is empty"):
        read_training(saved(tmp_path, "0,tpc,http\n" + connections("normal,21")), Columns())


def test_the_published_archive_gives_each_role_its_file(tmp_path):
    files = {"KDDTest+.txt": connections("mscan,3"), "KDDTrain+.txt": connections("normal,21", "back,9")}
    path = zipped(tmp_path, files | {"index.html": "<p>"})
    data = read_data(path, path, Columns())
    assert (data.training.labels.tolist(), data.test.labels.tolist()) == (["normal", "back"], ["mscan"])


def test_archives_that_cannot_be_used(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="holds 2 files"):
        read_training(zipped(tmp_path, {"a.csv": PLAIN, "b.csv": PLAIN}), Columns())
    path = zipped(tmp_path, {"a.csv": PLAIN * 100, "__MACOSX/._a.csv": "x"})
    assert len(read_training(path, Columns())[0]) == 300
    monkeypatch.setattr(table_files, "MAX_BYTES", 1000)
    assert path.stat().st_size < 1000
    with pytest.raises(InputError, match="larger than the limit"):
        read_training(path, Columns())
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(InputError, match="cannot unpack"):
        read_training(path, Columns())


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    rows=st.lists(
        st.tuples(st.none() | st.integers(-(10**5), 10**5), st.sampled_from(["http", "none"]), st.booleans()),
        max_size=8,
    ),
    form=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ","), ("|", ".")]),
    words=st.sampled_from([("BENIGN", "DDoS"), ("0.0", "1.0"), ("False", "True"), ("no", "yes")]),
    title=st.sampled_from(["", "Flows by port, label\n\n"]),
    order=st.permutations(range(3)),
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path_factory, rows, form, words, title, order):
    (separator, mark), rows = form, [(25, "ssh", False), *rows]
    cells = [("Rate", " Port", "LABEL")] + [
        ("" if rate is None else f"{rate / 100:.2f}".replace(".", mark), port.upper(), words[attack])
        for rate, port, attack in rows
    ]
    text = title + "\r\n\r\n".join(separator.join(line[index] for index in order) for line in cells)
    read, _ = read_training(saved(tmp_path_factory.mktemp("saved"), text), Columns())
    rates, ports, attacks = zip(*rows, strict=True)
    np.testing.assert_allclose(read.features["rate"], np.array(rates, float) / 100)
    assert (tuple(read.features["port"]), tuple(read.malicious)) == (ports, attacks)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text('01.,;"\n -einfa', max_size=40))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = saved(tmp_path_factory.mktemp("any"), "a,b,label\n1,x,0\n" + text)
    try:
        rows, _ = read_training(path, Columns())
    except InputError as error:
        assert str(path) in str(error)
    else:
        assert not rows.malicious[0]
        assert not np.isinf(rows.features.select_dtypes("number")).any(axis=None)


def test_row_numbers_and_times_are_no_features(tmp_path):
    lines = "".join(f"{row},10:{row:02},{row},{row % 2},Infinity,{row % 2}\n" for row in range(30))
    path = saved(tmp_path, ",seen,id,port,rate,label\n" + lines)
    rows, left_out = read_training(path, Columns(categorical=["Port"]))
    assert (list(rows.features), left_out) == (["port", "rate"], ("seen", "id"))
    assert rows.features["port"][:2].tolist() == ["0", "1"]
    assert rows.features["rate"].isna().all()


def test_accents_match_however_they_are_written(tmp_path):
    text = "site,label\ncaf\u00e9,b\u00e9nin\ncafe\u0301,be\u0301nin\n"
    rows, _ = read_training(saved(tmp_path, text), Columns(normal=["Bénin"]))
    assert (rows.features["site"].nunique(), rows.malicious.any()) == (1, False)


@pytest.mark.parametrize("missing", ["NA", "NaN", "#N/A"])
def test_a_missing_label_is_not_taken_for_an_attack(tmp_path, missing):
    path = saved(tmp_path, f"rate,label\n1,normal\n2,NULL\n3,{missing}\n")
    with pytest.raises(InputError, match=f"line 4: label '{missing}' is unknown"):
        read_training(path, Columns())
    rows, _ = read_training(path, Columns(normal=["normal", missing]))
    assert rows.malicious.tolist() == [False, True, False]


def test_the_test_file_follows_the_training_files_columns(tmp_path):
    test = saved(tmp_path, "class,extra,port,rate\nbenign,x,22,4\nworm,y,80,5\n", "test.csv")
    data = read_data(saved(tmp_path, PLAIN), test, Columns(normal=["Normal", "benign"]))
    assert data.test.features.to_dict("list") == {"rate": [4, 5], "port": ["22", "80"]}
    assert data.test.malicious.tolist() == [False, True]


def test_one_file_is_tested_on_the_last_rows_of_each_label(tmp_path):
    lines = "".join(f"{row},{'scan' * (row >= 20)}\n" for row in range(30))
    data = read_data(saved(tmp_path, "step,attack\n" + lines), None, Columns("attack", normal=[""]))
    assert data.test.features["step"].tolist() == [*range(14, 20), *range(27, 30)]
    assert len(data.training) == 21


@pytest.mark.parametrize(
    ("training", "test", "columns", "cause"),
    [
        ("a,b\n1,2\n", PLAIN, Columns(), "name its labels with `label=`"),
        (PLAIN, PLAIN, Columns("kind"), "no column kind"),
        (PLAIN, PLAIN, Columns(ignored=["id"]), "no column id"),
        (PLAIN, PLAIN, Columns(ignored=["rate", "port"]), "no column of numbers or categories"),
        (PLAIN, PLAIN, Columns(normal=["nromal"]), "no label 'nromal'"),
        ("a,label\n1,-1\n2,1\n", PLAIN, Columns(), "which of the labels -1, 1"),
        (PLAIN, PLAIN.replace("normal", "benign"), Columns(), "which of the labels normal, benign"),
        (PLAIN + "1.o,ssh,scan\n", PLAIN, Columns(), "line 5: rate '1.o' is not a number"),
        (PLAIN, PLAIN + "1,ssh,\n", Columns(), "line 5: label '' is empty"),
        (PLAIN, "rate,label\n1,scan\n", Columns(), "no column port, which"),
        ("a,label\n" + "".join(f"1,{row}\n" for row in range(201)), PLAIN, Columns(), "200 different labels"),
    ],
    ids=range(11),
)
def test_refusals_name_their_cause(tmp_path, training, test, columns, cause):
    with pytest.raises(InputError, match=cause):
        read_data(saved(tmp_path, training), saved(tmp_path, test, "test.csv"), columns)
