"""Runs private training with chosen absences, and records what each party receives."""

import shutil
import tempfile
from collections import defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from flwr.app import Context, Error, Message
from flwr.clientapp.typing import ClientAppCallable

from isletguard.display.progress import StageTimer
from isletguard.fl import network
from isletguard.fl.messages import BODY
from isletguard.fl.network import Tier, Weights
from isletguard.fl.private.keys import SecretKeys
from isletguard.fl.private.messages import FILES, REPORT, MemberRequest, PrivateAction, RoundFiles
from isletguard.fl.private.rounds import ModelShares, moved
from isletguard.fl.private.terms import Terms
from isletguard.fl.vdaf.field import Vec
from isletguard.fl.vdaf.reports import verify_as_helper, verify_as_leader
from isletguard.onchain.connection import open_ledger
from isletguard.pipeline.local import train
from isletguard.run.folder import RunFolder
from isletguard.run.plan import RunPlan
from isletguard.run.private import local_helper
from isletguard.run.settings import Settings
from isletguard.server.private.aggregator import Aggregator, AggregatorFolder
from isletguard.server.private.helper import SHARES, Helper
from isletguard.server.private.helper_api import HelperApi, ReportBatch, TallyShare, VerifierShares

Absences = Mapping[str, Collection[int]]
"""The rounds of each tier that a device misses."""


@dataclass
class PartyViews:
    """What the parties of one private run received."""

    absences: Absences
    terms: Terms = field(init=False)
    answers: dict[tuple[str, Tier, int], dict[str, tuple[str, int]]] = field(default_factory=dict)
    """By message, tier and round: what each device said in the clear, and the size of its report."""
    shares: dict[tuple[Tier, int], dict[str, tuple[Vec, Vec]]] = field(default_factory=dict)
    """The provider's and the helper's share of each valid update."""
    summed: list[tuple[str, ...]] = field(default_factory=list)
    """Whose scores were in each sum that the provider opened."""
    models: dict[tuple[Tier, int], Weights] = field(default_factory=dict)
    """Each round's model, which members open."""


class _EstimatorDoneError(Exception):
    pass


class _Recorder:
    """A Flower mod and a wrapper of the helper, which note all that passes through them."""

    def __init__(self, folder: RunFolder, helper: Helper, views: PartyViews, last_tier: Tier) -> None:
        self._helper, self._views, self._last_tier = helper, views, last_tier
        self._folders = AggregatorFolder(folder.shares), AggregatorFolder(folder.helper / SHARES)
        self._helper_key = SecretKeys.read(folder.helper / "keys.json").decrypter
        self._reports: dict[str, bytes] = {}
        self._answers = views.answers = defaultdict(dict)

    def __getattr__(self, call: str) -> Any:
        return getattr(self._helper, call)

    def mod(self, message: Message, context: Context, answer: ClientAppCallable) -> Message:
        if (action := message.metadata.message_type) not in set(PrivateAction):
            return answer(message, context)
        records = message.content.config_records
        request = MemberRequest.model_validate_json(str(records[BODY]["json"]))
        tier, name = request.tier, request.standing.name
        if tier is Tier.CLASSIFIER and self._last_tier is Tier.ESTIMATOR:
            raise _EstimatorDoneError
        done = request.records[tier].content.round if tier in request.records else 0
        if not done:
            initial = RoundFiles.unpack(cast(dict[str, bytes], dict(records[FILES])), request).initial_models
            self._views.models[tier, 0] = network.decode(initial[tier])
        number = done + (action == PrivateAction.TRAIN)
        if number in self._views.absences.get(name, ()):
            return Message(Error(0, "absent"), reply_to=message)
        reply = answer(message, context)
        if not reply.has_error():
            records = reply.content.config_records
            self._reports[name] = report = cast(bytes, records[FILES][REPORT])
            self._answers[action, tier, number][name] = str(records[BODY]["json"]), len(report)
        return reply

    def verify(self, request: ReportBatch) -> VerifierShares:
        """Open each aggregator's part of the updates' reports, with that aggregator's own keys."""
        if (topic := request.topic).kind == "update":
            provider, helper = map(Aggregator, self._folders)
            setup, shares = provider.setup, {}
            for name, submission in request.submissions.items():
                key = Ed25519PublicKey.from_public_bytes(setup.roster.members[name].signing_key)
                common = topic.context(provider.charter_sha256, name), setup.verify_key, key
                first = verify_as_leader(provider.vdaf(topic, name), self._reports[name], *common)
                second = verify_as_helper(
                    helper.vdaf(topic, name), submission.part, *common, self._helper_key
                )
                outputs = first.finish(second.verifier_share), second.finish(first.verifier_share)
                shares[name] = outputs[0].values[:-1], outputs[1].values[:-1]
            self._views.shares[topic.tier, topic.round] = shares
        return self._helper.verify(request)

    def tally(self, request: ReportBatch) -> TallyShare:
        if (answer := self._helper.tally(request)).members:
            self._views.summed.append(answer.members)
        return answer

    def open_models(self) -> None:
        """Add the aggregators' stored shares of each round's model, which are what members were sent."""
        views = self._views
        views.terms = Aggregator(self._folders[0]).terms
        for tier, number in views.shares:
            dimension = views.terms.tiers[tier].dimension
            one, other = (ModelShares.decode(each.shares(tier, number), dimension) for each in self._folders)
            views.models[tier, number] = moved(views.models[tier, 0], (one + other).distance[:-1])


def record(settings: Settings, devices: Path, absences: Absences, last_tier: Tier) -> PartyViews:
    """Train in private on a copy of the devices' folders, up to the end of `last_tier`."""
    with tempfile.TemporaryDirectory() as root:
        plan, views = RunPlan(settings=settings), PartyViews(absences)
        folder = plan.begin(Path(root))
        shutil.copytree(devices, folder.devices)
        ledger = open_ledger(folder)
        recorder = _Recorder(folder, local_helper(plan, folder, ledger.session.deployment), views, last_tier)
        with suppress(_EstimatorDoneError):
            train(plan, folder, ledger, StageTimer(), [recorder.mod], cast(HelperApi, recorder))
        recorder.open_models()
    return views
