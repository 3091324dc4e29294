"""Answers the four questions with which a report opens. Every claim is computed from the run."""

from collections.abc import Mapping
from decimal import Decimal

from isletguard.core.values import Value
from isletguard.display.table import counted
from isletguard.fl.private.privacy import MAX_PUBLIC_EPSILON
from isletguard.report.detection_answer import detection_answer
from isletguard.report.opening_answer import OpeningAnswer
from isletguard.report.run_tables import guess_bound, receipts, wallet_verdicts
from isletguard.run.summary import Summary, are_too_few


def introduction(summary: Summary) -> str:
    """Return the sentences that say what the run was."""
    count = summary.config.clients
    devices, or_site = counted(count, "simulated device"), ""
    if summary.data == "records":
        devices, or_site = f"{counted(count, 'device')} with real patients' records", ", or a hospital"
    return (
        f"In this run, {devices} trained an attack detector by federated learning. A **device** is the "
        f"controller of one person's insulin pump{or_site}. A server, the **provider**, led the training, "
        "recorded it on a blockchain, the **ledger**, and offered rewards in its currency, **ether**."
    )


def answers(
    summary: Summary, results: Mapping[str, Value | None], on_one_machine: bool
) -> list[OpeningAnswer]:
    """Answer from a summary and the run's analyses, of which only the parts for this reader are given."""
    return [
        detection_answer(summary, results),
        _cost(summary),
        _pay(summary),
        _privacy(summary, on_one_machine),
    ]


def _in_ether(amount_wei: int | str) -> str:
    """Format an amount with three significant digits, and without an exponent."""
    return f"{Decimal(f'{int(amount_wei) / 10**18:.3g}'):,f} ether"


def _cost(summary: Summary) -> OpeningAnswer:
    sent, ledger = receipts(summary), summary.ledger
    gas, fees_wei = (
        sum(each.gas_used for each in sent),
        sum(each.gas_used * each.gas_price_wei for each in sent),
    )
    is_open = int(summary.rewards.unclaimed_wei) > 0
    chain = f"chain {ledger.chain_id}"
    verdict = f"These are the fees on {chain}, without the rewards."
    if ledger.embedded:
        verdict = "These fees were paid on a built-in test chain, so no real money was spent."
    reasons = [
        f"The run sent {counted(len(sent), 'transaction')}, which used {gas:,} **gas**, the unit of "
        "computation for which the ledger charges."
    ]
    if ledger.deployed_by_run:
        deployment = sum(each.gas_used for each in sent if each.operation == "deploy")
        reasons.append(
            f"Of that, {deployment / gas:.0%} deployed the contracts (the ledger's programs), which is "
            "needed only once."
        )
    else:
        reasons.append("It used contracts (the ledger's programs) whose earlier deployment is not counted.")
    if is_open:
        reasons.append("Claiming the remaining rewards will cost more.")
    return OpeningAnswer(
        "What did the ledger cost?", _in_ether(fees_wei) + " so far" * is_open, verdict, {"Cost": reasons}
    )


def _pay(summary: Summary) -> OpeningAnswer:
    rewards = summary.rewards
    notes, claimed = (sum(getattr(pool, name) for pool in rewards.pools) for name in ("notes", "claimed"))
    reasons = [
        f"The provider funded {_in_ether(rewards.funded_wei)} as {notes:,} **notes**, which are rewards of "
        "equal value.",
        *_earnings(summary),
    ]
    if int(rewards.fees_wei):
        reasons.append(
            "The **relayer**, a service that submits the devices' claims, kept "
            f"{_in_ether(rewards.fees_wei)} as its fee."
        )
    if int(rewards.unclaimed_wei):
        reasons.append(
            f"Notes worth {_in_ether(rewards.unclaimed_wei)} are unclaimed; `isletguard wallet claim RUN` "
            "claims them."
        )
    if int(rewards.refunded_wei):
        reasons.append(f"After the deadline, the provider took back {_in_ether(rewards.refunded_wei)}.")
    is_wrong = bool(summary.wallets.get("wrong"))
    if is_wrong or summary.wallets.get("unchecked"):
        reasons += ["Each device has a wallet, which checks its pay.", *wallet_verdicts(summary)]
    figure = f"{_in_ether(rewards.paid_wei)} to devices" if claimed else "Nobody"
    verdict = _payees(summary, notes, claimed) + " At least one device found its pay wrong." * is_wrong
    return OpeningAnswer("Who was paid?", figure, verdict, {"Rewards": reasons}, is_wrong)


def _payees(summary: Summary, notes: int, claimed: int) -> str:
    """Return the sentence that says who has the rewards."""
    if not claimed:
        is_open = int(summary.rewards.unclaimed_wei)
        return "No reward has been claimed yet." if is_open else "No reward was claimed before the refund."
    if claimed < notes:
        return f"Only {claimed:,} of the {notes:,} rewards were claimed."
    paid, devices = sum(each.notes > 0 for each in summary.devices), summary.config.clients
    if not paid or devices == 1:
        return "Every reward was claimed."
    who = f"All {devices:,}" if paid == devices else f"{paid:,} of the {devices:,}"
    return f"{who} devices earned and claimed rewards."


def _earnings(summary: Summary) -> list[str]:
    """Return the sentences on what honest and hostile devices earned, without few real people's figures."""
    hostile, sentences = summary.conduct.get("hostile"), []
    if honest := [each.notes for each in summary.devices if not each.hostile]:
        least, most = min(honest), max(honest)
        span = counted(most, "note") if least == most else f"{least:,} to {most:,} notes"
        sentences.append(f"Each {'honest ' * bool(summary.config.poisoned)}device earned {span}.")
    if (asked := summary.config.policy.asked) < summary.config.clients:
        sentences.append(f"Only {asked:,} of the devices were asked to train in each round.")
    if hostile and hostile.devices:
        sentence = f"The run had {counted(hostile.devices, 'hostile device')}, set up to cheat in training"
        # One group's figures and the totals would give the other group's.
        if summary.data == "simulation" or not any(are_too_few(e.devices) for e in summary.conduct.values()):
            sentence += f", which earned {counted(hostile.notes, 'note')}"
        sentences.append(sentence + ".")
    return sentences


def _privacy(summary: Summary, on_one_machine: bool) -> OpeningAnswer:
    is_real, budget = summary.data == "records", summary.differential_privacy
    reasons = ["In training, the devices send no glucose readings."]
    update = "each device's update (its changes to the model)"
    if summary.config.private:
        figure, verdict = "Readings and updates", f"The protocol hides {update}"
        verdict += ", but all parties shared one machine." if on_one_machine else " from the provider."
        reasons.append(
            "Each update was split between the provider and a second server, the **helper**. Neither can "
            "read it, unless the two collude."
        )
    else:
        figure, verdict = "Glucose readings only", f"The provider saw {update}."
        reasons.append("From the updates, the provider can often tell which device holds a person's data.")
    if on_one_machine:
        reasons.append("All parties ran on one machine, and the run's folder holds all their data.")
    if budget:
        reasons.append(
            f"Added noise limits what the model reveals about any one person (differential privacy, with "
            f"ε = {budget.epsilon:g}; a smaller ε is stronger)."
        )
    elif is_real:
        reasons.append("The finished model can reveal who took part.")
    reasons += [_publication(summary), *_anonymity(summary)]
    return OpeningAnswer("What is private?", figure, verdict, {"Privacy": reasons})


def _publication(summary: Summary) -> str:
    """Return the sentence that says whether the finished model is public."""
    if summary.data == "simulation":
        return "The patients are simulated, so the finished model may be published."
    if not summary.withholds_models:
        reason = (
            "the run states that everyone agreed"
            if summary.config.members_consent
            else f"ε is at most {MAX_PUBLIC_EPSILON:g}"
        )
        return f"The model is public because {reason}."
    if summary.detector.folder.startswith("public"):
        return "The model still lies among the public files; `isletguard run --resume --out RUN` moves it."
    return "The model is kept out of the run's public files."


def _anonymity(summary: Summary) -> list[str]:
    """Return the sentences on whether a claim of a reward can be traced to its device."""
    if not (pools := [pool for pool in summary.rewards.pools if pool.claimed]):
        return []
    if any(pool.devices == 1 for pool in pools):
        return ["The provider can tell who claimed some rewards, since too few devices share them."]
    if not all(pool.one_window for pool in pools):
        return ["Some notes were claimed apart from the others, so the provider may know who claimed them."]
    if summary.data == "records" and any(are_too_few(pool.devices) for pool in pools):
        return ["A claim of a reward hides among only two devices."]
    guess = f"best guess at who claimed a note is right at most {guess_bound(pools)} of the time"
    return [f"From the ledger alone, the provider's {guess}."]
