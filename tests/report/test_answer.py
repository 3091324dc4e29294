"""The sentences with which a report opens are true for each kind of run."""

import pytest

from isletguard.analyses.evaluate.results import Evaluation
from isletguard.analyses.guard.results import GuardEvaluation, GuardResult, HarmFigures
from isletguard.fl.metrics import Confusion
from isletguard.fl.private.privacy import PrivacyBudget
from isletguard.report.answer import answers, introduction
from isletguard.report.page import write_report
from isletguard.run.summary import Alerts, DeviceSummary, Episodes, Participation, Quality, Summary
from tests.report.stored_runs import stored_run

DETECTION, COST, PAY, PRIVACY = range(4)
ETHER = 10**18


def changed(value, **fields):
    return value.model_copy(update=fields)


def text(summary, question, results=None, on_one_machine=False):
    answer = answers(summary, results or {}, on_one_machine)[question]
    sentences = [each for paragraph in answer.reasons.values() for each in paragraph]
    return " ".join([f"{answer.figure}.", answer.verdict, *sentences])


def episodes(ours, baseline, count=1000):
    """Each argument is a share caught and a rate of false alerts."""
    alerts = [Alerts(episode_recall=caught, false_alerts_per_day=rate) for caught, rate in (ours, baseline)]
    return Episodes(**dict(alerts[0]), count=count, days=100, baselines={"threshold": alerts[1]})


def with_pools(summary, **fields):
    pools = tuple(changed(each, **fields) for each in summary.rewards.pools)
    return changed(summary, rewards=changed(summary.rewards, pools=pools))


def with_ether(summary, **amounts):
    wei = {f"{name}_wei": str(round(each * ETHER)) for name, each in amounts.items()}
    return changed(summary, rewards=changed(summary.rewards, **wei))


def with_settings(summary, **settings):
    return changed(summary, config=changed(summary.config, **settings))


def with_devices(summary, *notes, hostile=0):
    """Give the run a device for each number of notes, of which the last are hostile."""
    fields = {"patient": None, "training_days": None, "samples": 1, "accepted": 1, "refused": {}}
    honest = len(notes) - hostile
    devices = [DeviceSummary(name="", hostile=at >= honest, notes=n, **fields) for at, n in enumerate(notes)]
    conduct = {
        name: Participation(devices=len(own), accepted=1, refused={}, notes=sum(own))
        for name, own in (("honest", notes[:honest]), ("hostile", notes[honest:]))
    }
    summary = with_settings(summary, clients=len(notes), poisoned=hostile)
    return changed(summary, devices=tuple(devices), conduct=conduct)


def on_records(summary, people=6, **settings):
    summary = with_settings(summary, **settings)
    detector = changed(summary.detector, folder="provider/models/detector")
    return changed(summary, data="records", people=people, devices=(), detector=detector)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    return {each: stored_run(each, tmp_path_factory.mktemp("stored")) for each in ("0.1.0", "0.2.0")}


@pytest.fixture(scope="module")
def summary(stored):
    """A simulated, open run with a fair detector, whose notes were all claimed together."""
    old = with_pools(Summary.load(stored["0.2.0"]), claimed=8, one_window=True)
    claimed = with_ether(old, paid=0.75, fees=0.05, unclaimed=0)
    return changed(with_devices(claimed, 7, 5, 4), episodes=episodes((0.62, 0.04), (0.53, 0.11)))


@pytest.fixture(scope="module")
def evaluation(stored):
    found = Evaluation.model_validate_json((stored["0.2.0"].evaluations / "traces.json").read_bytes())
    baselines = {
        name: changed(found, episode_recall=caught, false_alerts_per_day=0.07)
        for name, caught in (("thresholds", 0.55), ("cusum", 0.56), ("pooled", 0.9))
    }
    return changed(found, episode_recall=0.64, false_alerts_per_day=0.07, baselines=baselines)


def test_a_simulated_open_run_gets_all_four_answers(summary):
    assert "3 simulated devices" in introduction(summary)
    detection = text(summary, DETECTION)
    assert detection.startswith("62% of attacks caught. In part. A simpler method, the baseline, caught 53%.")
    assert "62% with 0.04 false alerts a day" in detection and "53% with 0.11" in detection
    assert "was not measured. `isletguard evaluate RUN`" in detection
    assert text(summary, PAY).startswith("0.75 ether to devices. All 3 devices")
    assert "Each device earned 4 to 7 notes." in text(summary, PAY)
    privacy = text(summary, PRIVACY)
    assert privacy.startswith("Glucose readings only. The provider saw each")
    assert "model may be published" in privacy and "at most 38% of the time" in privacy


@pytest.mark.parametrize(
    ("ours", "baseline", "count", "verdict", "is_warning"),
    [
        ((0.95, 0.1), (0.5, 0.1), 1000, "Against most of these attacks.", False),
        ((0.62, 0.5), (0.5, 0.1), 1000, "caught 50%, with fewer false alerts.", False),
        ((0.62, 0.1), (0.5, 0.1), 50, "the difference may be chance.", False),
        ((0.5, 0.1), (0.5, 0.1), 1000, "It adds nothing here.", True),
        ((0.5, 0.1), (0.7, 0.9), 1000, "caught 70%, but with more false alerts.", True),
        ((0.05, 0.1), (0.01, 0.1), 1000, "Do not rely on it.", True),
    ],
)
def test_the_verdict_follows_the_baseline(summary, ours, baseline, count, verdict, is_warning):
    answer = answers(changed(summary, episodes=episodes(ours, baseline, count)), {}, False)[DETECTION]
    assert verdict in answer.verdict
    assert answer.is_warning == is_warning


@pytest.mark.parametrize(
    ("missed", "false_alarms", "start"),
    [
        (1, 0, "99% of altered values caught. Attacks that last were not tested. On single values, it beats"),
        (
            70,
            15,
            "30% of altered values caught. Attacks that last were not tested. On single values, it is no",
        ),
        (0, 97, "Not reliably. Do not rely on it. The detector flagged 97% of the readings"),
        (95, 0, "Not reliably. Do not rely on it. The detector's trained model caught only 5%"),
    ],
)
def test_the_papers_design_claims_nothing_of_attacks_that_last(stored, missed, false_alarms, start):
    paper = Summary.load(stored["0.1.0"])
    counts = Confusion(
        caught=100 - missed, missed=missed, false_alarms=false_alarms, passed=100 - false_alarms
    )
    classifier = changed(paper.classifier, **dict(Quality.of(counts)))
    assert text(changed(paper, classifier=classifier), DETECTION).startswith(start)


def test_an_evaluation_stands_beside_its_best_simple_baseline(summary, evaluation):
    found = text(summary, DETECTION, {"simulation": evaluation})
    assert "detector caught 64% with 0.07 false alerts a day, and the best simple baseline 56%" in found
    assert "was not measured" in found and "at least as many" not in found
    beaten = text(summary, DETECTION, {"records": changed(evaluation, episode_recall=0.5)})
    assert "In a further test, a baseline caught at least as many." in beaten


def harm_text(summary, evaluation, averted, hazards=100, monitor=None):
    comparisons = {"sensor_alarms": GuardResult.model_construct(averted=0.41, false_alerts_per_day=1.97)}
    if monitor:
        comparisons["fallback+finger-sticks"] = GuardResult.model_construct(averted=monitor)
    unguarded = GuardResult.model_construct(harm=HarmFigures.model_construct(caused=hazards))
    guard = GuardEvaluation.model_construct(averted=averted, comparisons=comparisons, no_response=unguarded)
    return text(summary, DETECTION, {"simulation": changed(evaluation, guard=guard)})


def test_the_real_monitors_share_comes_first_and_few_hazards_give_none(summary, evaluation):
    both = harm_text(summary, evaluation, 0.83, monitor=0.77)
    assert both.index("averted 77%") < both.index("only in the simulator") < both.index("averted 83%")
    few = harm_text(summary, evaluation, 0.83, hazards=9)
    assert "too rarely" in few and "83%" not in few


@pytest.mark.parametrize(
    ("averted", "words"), [(0.47, "averted 47% of"), (-0.02, "averted none of"), (None, "none to avert")]
)
def test_the_harm_averted_stands_beside_the_sensors_alarms(summary, evaluation, averted, words):
    found = harm_text(summary, evaluation, averted)
    assert words in found and "was not measured" not in found
    assert ("own alarms averted 41%" in found) == (averted is not None)


def test_differential_privacy_leaves_quality_to_an_evaluation(summary, evaluation):
    noisy = on_records(summary, private=True, epsilon=8)
    budget = PrivacyBudget(epsilon=8, delta=1e-5)
    noisy = changed(noisy, differential_privacy=budget, estimator=None, classifier=None, episodes=None)
    assert text(noisy, DETECTION).startswith("Not measured.")
    assert text(noisy, DETECTION, {"records": evaluation}).startswith("64% of attacks caught.")
    privacy = text(noisy, PRIVACY)
    assert "ε = 8" in privacy and "model is public" in privacy and "can reveal who" not in privacy
    assert "kept out of" in text(with_settings(noisy, epsilon=50), PRIVACY)


@pytest.mark.parametrize("on_one_machine", [True, False])
def test_private_training_on_one_machine_says_so(summary, on_one_machine):
    found = text(with_settings(summary, private=True), PRIVACY, on_one_machine=on_one_machine)
    assert "unless the two collude" in found and "provider saw" not in found
    assert ("all parties shared one machine" in found) == on_one_machine


@pytest.mark.parametrize("private", [True, False])
def test_a_model_of_real_people_is_said_to_reveal_them(summary, private):
    real = on_records(summary, private=private)
    assert "real patients' records" in introduction(real)
    assert "written into later records" in text(real, DETECTION)
    assert "can reveal who took part. The model is kept out of" in text(real, PRIVACY)
    assert ("provider saw" in text(real, PRIVACY)) != private
    assert "everyone agreed" in text(with_settings(real, members_consent=True), PRIVACY)
    assert "still lies among the public files" in text(changed(real, detector=summary.detector), PRIVACY)


def test_two_real_people_get_no_figure_of_their_own(summary):
    two = with_pools(on_records(with_devices(summary, 9, 7), people=2), devices=2, largest_share=9 / 16)
    assert "62%" in text(two, DETECTION)
    public = two.for_anyone()
    assert text(public, DETECTION, {"records": None}).startswith("Not shown here.")
    assert not any("%" in text(public, question) for question in (DETECTION, PAY, PRIVACY))


def test_a_hostile_devices_pay_is_given_unless_it_is_a_real_persons(summary):
    poisoned = with_devices(summary, 6, 5, 5, 0, hostile=1)
    found = text(poisoned, PAY)
    assert "3 of the 4 devices" in found and "Each honest device earned 5 to 6 notes" in found
    assert "1 hostile device, set up to cheat in training, which earned 0 notes." in found
    assert "1 hostile device, set up to cheat in training." in text(on_records(poisoned), PAY)


def test_a_sample_of_a_thousand_devices_is_named(summary):
    many = with_settings(with_devices(summary, *[1] * 700, *[0] * 300), participation=0.1)
    assert "200 of the 1,000 devices" in text(many, DETECTION)
    assert "700 of the 1,000 devices" in text(many, PAY) and "Only 100 of the devices" in text(many, PAY)
    assert "at most 2% of the time" in text(with_pools(many, largest_share=0.014), PRIVACY)


def test_unclaimed_and_refunded_notes_paid_nobody(summary):
    waiting = with_ether(with_pools(summary, claimed=0, one_window=False), paid=0, fees=0, unclaimed=0.8)
    assert text(waiting, PAY).startswith("Nobody. No reward has been claimed yet.")
    assert "ether so far." in text(waiting, COST) and "best guess" not in text(waiting, PRIVACY)
    refunded = with_ether(with_pools(waiting, refunded=True), unclaimed=0, refunded=0.8)
    assert "took back 0.8 ether" in text(refunded, PAY) and "unclaimed" not in text(refunded, PAY)
    assert "so far" not in text(refunded, COST)


def test_wrong_pay_is_a_warning(summary):
    answer = answers(changed(summary, wallets={"right": 2, "wrong": 1}), {}, False)[PAY]
    assert answer.is_warning and "found its pay wrong" in answer.verdict


def test_a_lone_owner_has_no_anonymity(summary):
    assert "can tell who claimed" in text(with_pools(summary, devices=1), PRIVACY)


def test_the_cost_is_that_of_the_receipts_and_only_a_test_chain_is_free(summary):
    first = changed(
        summary.transactions[0], operation="deploy", gas_used=3 * 10**6, gas_price_wei=str(10**10)
    )
    priced = changed(summary, transactions=(first, changed(first, operation="claim", gas_used=10**6)))
    found = text(priced, COST)
    assert found.startswith("0.04 ether.") and "no real money" in found
    assert "4,000,000 **gas**" in found and "75% deployed" in found
    ledger = changed(summary.ledger, embedded=False, chain_id=1337, deployed_by_run=False)
    on_node = text(changed(priced, ledger=ledger), COST)
    assert "chain 1337" in on_node and "is not counted" in on_node and "no real money" not in on_node


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_the_page_of_an_earlier_release_opens_with_its_answers(release, tmp_path):
    run = stored_run(release, tmp_path)
    for path in (*run.evaluations.iterdir(), run.example):
        path.unlink()
    write_report(run)
    opening = run.report.read_text(encoding="utf-8").partition("<nav>")[0]
    assert "Only 6 of the 16 rewards were claimed." in opening
    assert "may know who claimed" in opening and "ran on one machine" in opening
