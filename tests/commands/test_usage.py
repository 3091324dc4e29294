import pandas as pd
import pytest

from tests.commands.invoke import ROOT, isletguard, python


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--clients", "0"], "--clients cannot be 0"),
        (["--clients", "five"], "'five' is not a valid integer"),
        (["--rounds", "-1"], "--rounds cannot be -1"),
        (["--seed", "-1"], "--seed cannot be -1"),
        (["--config", "absent.toml"], "cannot read absent.toml"),
        (["--client", "5"], "No such option"),
        (["--strategy", "bulyan"], "--strategy cannot be 'bulyan'"),
        (["--strategy", "multi-krum", "--clients", "4"], "multi-krum needs 5 devices"),
        (["--strategy", "trimmed-mean", "--clients", "2"], "trimmed-mean needs 3 devices"),
        (["--poisoned", "5"], "leave no honest one"),
        (["--poison", "rude"], "--poison cannot be 'rude'"),
    ],
)
def test_a_bad_option_is_named_and_leaves_no_folder(arguments, cause, tmp_path):
    assert cause in isletguard("run", "--out", tmp_path / "run", *arguments).refusal()
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("client = 5", "client is not a setting"),
        ("[conditions]\njitter = 7", "conditions.jitter cannot be 7"),
        ("[conditions]\njitter = nan", "conditions.jitter cannot be nan"),
        ("[rewards]\nnote_ether = 1e-6", "worth more than the relayer's fee"),
        ("clients: 5", "is not TOML"),
        ("[rewards]\nclient = 8", "rewards.client is not a setting; did you mean clients?"),
        ("detector.window = 7", "it needs detector.design = 'paper'"),
        ("detector.design = 'lstm'", "detector.design cannot be 'lstm'"),
        ("rewards = 3", "rewards cannot be 3: it is a table"),
        ("rounds = true", "rounds cannot be true"),
        ("[[scenarios]]\nkind = 'held'", "scenarios.0.onset_min is missing"),
        ("quorum = 6", "the quorum is 6, but the run has 5"),
        (
            "strategy = 'median'\ntolerated = 2\nquorum = 4",
            "needs 5 devices to withstand 2 hostile, but the quorum is 4",
        ),
    ],
)
def test_a_bad_setting_is_named(settings, cause, tmp_path):
    (tmp_path / "bad.toml").write_text(settings)
    assert cause in isletguard("run", "--config", tmp_path / "bad.toml", "--out", tmp_path / "run").refusal()


@pytest.mark.parametrize(
    ("typed", "message"),
    [
        (
            "detect absent trace.csv --out new.csv",
            "absent is not a finished run: there is no folder of that name",
        ),
        ("gas stopped", "stopped is not a finished run: it is still running, or it stopped"),
        ("gas empty", "empty is not a finished run: it has no summary.json"),
        ("import empty --out new.csv", "empty holds no files to read"),
        ("import own.csv --out new.csv", "own.csv is in no known format; to read any other table, name its"),
        (
            "import own.csv --column time=Wen --column glucose=BG --out new.csv",
            "own.csv has the glucose column, but no time column called Wen; name it with --column time=",
        ),
        ("import own.csv --column sugar=BG --out new.csv", "cannot use --column sugar=BG; write ROLE=HEADER"),
        ("import own.csv --dates us --out new.csv", "--dates must be one of dmy, mdy, ymd, not 'us'"),
        ("run --set client=3", "client is not a setting; did you mean clients?"),
        ("run --set colour=3", "colour is not a setting; see docs/reference/commands.md"),
        ("run --set rounds=many", "the setting rounds cannot be 'many': it should be a valid integer\n"),
        (
            "run --reward absent:f",
            "cannot load the reward rule 'absent:f': the working folder has no absent.py",
        ),
        (
            "run --reward absent.py:f",
            "cannot load the reward rule 'absent.py:f': leave out the .py, as in absent:f",
        ),
        (
            "run --reward needy:f",
            "cannot load the reward rule 'needy:f': ModuleNotFoundError: No module named",
        ),
        ("run trace.csv", "unexpected argument 'trace.csv'; put an option such as --records before files"),
    ],
)
def test_a_first_mistake_is_explained(typed, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("empty", "stopped"):
        (tmp_path / folder).mkdir()
    (tmp_path / "stopped/plan.json").write_text("{}")
    (tmp_path / "needy.py").write_text("import need")
    (tmp_path / "trace.csv").write_text("time,glucose_mg_dl\n2026-01-01T00:00,100\n")
    (tmp_path / "own.csv").write_text("When,BG\n2026-01-01T00:00,100\n")
    assert isletguard(*typed.split()).refusal().startswith(f"isletguard: {message}")


def test_nothing_is_overwritten(tmp_path):
    kept = tmp_path / "kept"
    kept.write_text("mine")
    assert "already in use" in isletguard("run", "--out", tmp_path).refusal()
    assert "already in use" in isletguard("run", "--out", kept).refusal()
    assert "cannot write to" in isletguard("run", "--out", kept / "below").refusal()
    assert "already exists" in isletguard("simulate", "--out", kept).refusal()
    assert (list(tmp_path.iterdir()), kept.read_text()) == ([kept], "mine")


def test_help_loads_nothing_heavy():
    loaded = python("-X", "importtime", ROOT / "scripts/run_federation.py", "--help")
    assert "--clients" in loaded.out
    modules = {line.rpartition("|")[2].strip() for line in loaded.err.splitlines()}
    assert "typer" in modules
    assert not modules & {"tensorflow", "flwr", "web3", "pandas", "matplotlib"}


def test_without_its_dependencies_the_script_says_how_to_install():
    bare = python("-S", ROOT / "scripts/run_federation.py", "--clients", "5")
    assert bare.status == 2
    assert "-m pip install" in bare.err
    assert "Traceback" not in bare.err


def test_simulate_writes_a_trace(tmp_path):
    assert (
        isletguard("simulate", "--patient", "Child#002", "--days", 1, "--out", tmp_path / "t.csv").status == 0
    )
    trace = pd.read_csv(tmp_path / "t.csv", parse_dates=["time"])
    assert list(trace)[:5] == ["time", "glucose_mg_dl", "basal_u", "bolus_u", "carbs_g"]
    assert len(trace) == 288
    assert set(trace.time.diff().dropna()) == {pd.Timedelta(minutes=5)}
    assert "adult#001" in isletguard("simulate", "--patient", "bob", "--out", tmp_path / "u.csv").refusal()


@pytest.mark.parametrize("patient", ["adolescent#003", "adult#001", "child#005"])
def test_open_loop_follows_simglucose(patient, shared, tmp_path):
    vector = shared / "vectors/simglucose" / f"{patient.replace('#', '_')}.csv"
    assert (
        isletguard("simulate", "--patient", patient, "--inputs", vector, "--out", tmp_path / "o.csv").status
        == 0
    )
    ours, theirs = pd.read_csv(tmp_path / "o.csv"), pd.read_csv(vector)
    assert list(ours) == list(theirs)
    assert len(ours) == len(theirs)
    assert (ours.gsub_mg_dl - theirs.gsub_mg_dl).abs().max() < 0.5
