"""Builds the Flower ClientApp, which unpacks each message for a device and packs its answer."""

import logging
from collections.abc import Callable, Sequence
from typing import cast

from flwr.app import ConfigRecord, Context, Error, Message, RecordDict
from flwr.clientapp import ClientApp
from flwr.clientapp.typing import ClientAppCallable, Mod

from isletguard.clients.device import Device, Task
from isletguard.clients.private.member import Member
from isletguard.core.errors import DistrustError, InputError
from isletguard.core.values import Value
from isletguard.fl import network
from isletguard.fl.detectors.manifest import Detector
from isletguard.fl.messages import BODY, DETECTOR, Action, Instruction, Invitation, Update
from isletguard.fl.private.messages import FILES, REPORT, MemberRequest, PrivateAction, RoundFiles
from isletguard.flower.weight_records import record_of, weights_of
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.rewards.commitments import PayStatement

# What a device remembers between messages lives in its Context: each may reach it in a new process.
_MEMORY = "memory"
FAULT = "it failed for a reason of its own, which its log gives"
_log = logging.getLogger(__name__)


def redact_errors_mod(message: Message, context: Context, answer: ClientAppCallable) -> Message:
    """Keep the text of a device's errors from the provider, to whom Flower would send it.

    This is a Flower mod, for a device on a machine of its own. Only the reason for distrust is passed on.
    """
    kind = message.metadata.message_type
    try:
        return answer(message, context)
    except DistrustError as refusal:
        _log.warning("Refused %r: %s", kind, refusal)
        return Message(Error(0, str(refusal)), reply_to=message)
    except Exception as error:
        expected = isinstance(error, InputError | LedgerError)
        _log.error("Could not answer %r: %s", kind, error, exc_info=not expected)
        return Message(Error(0, FAULT), reply_to=message)


def client_app(device_of: Callable[[Context], Device | Member], mods: Sequence[Mod] = ()) -> ClientApp:
    """Build the ClientApp. `device_of` returns the device that a node's context belongs to."""
    app = ClientApp(mods=list(mods))

    def in_the_open(context: Context) -> Device:
        if isinstance(device := device_of(context), Member):
            raise DistrustError("it takes part in private training only")
        return device

    def in_private(message: Message, context: Context) -> Message:
        if not isinstance(member := device_of(context), Member):
            raise DistrustError("it has pinned no helper, and so cannot take part in private training")
        return _answer_as(member, message)

    for action in PrivateAction:
        (app.train if action is PrivateAction.TRAIN else app.evaluate)(_action(action))(in_private)

    @app.query(_action(Action.ENROL))
    def enrol(message: Message, context: Context) -> Message:
        _memory(context, Invitation.model_validate_json(_body(message)).run_id)
        return _reply(message, device_of(context).enrol())

    @app.train(_action(Action.TRAIN))
    def train(message: Message, context: Context) -> Message:
        device, task = in_the_open(context), _task(message, context)
        weights, tier = device.train(task), task.instruction.tier
        context.state.config_records[_MEMORY]["update_sha256"] = network.digest(weights)
        reply = _reply(message, Update(samples=device.samples(tier), train_loss=device.train_loss(task)))
        reply.content[tier] = record_of(weights)
        return reply

    @app.evaluate(_action(Action.VALIDATE))
    def validate(message: Message, context: Context) -> Message:
        task = _task(message, context, advances=True)
        sent = cast(bytes | None, context.state.config_records[_MEMORY].pop("update_sha256", None))
        return _reply(message, in_the_open(context).validate(task, sent))

    @app.evaluate(_action(Action.SWEEP))
    def sweep(message: Message, context: Context) -> Message:
        return _reply(message, in_the_open(context).sweep(_task(message, context)))

    @app.evaluate(_action(Action.TEST))
    def test(message: Message, context: Context) -> Message:
        detector = Detector.parse(_files(message, DETECTOR))
        return _reply(message, in_the_open(context).test(_task(message, context), detector))

    @app.query(_action(Action.SETTLE))
    def settle(message: Message, context: Context) -> Message:
        statement = PayStatement.model_validate_json(_body(message))
        _memory(context, statement.run_id)
        device_of(context).settle(statement)
        return _reply(message, Value())

    return app


def _answer_as(member: Member, message: Message) -> Message:
    """Unpack a message of private training, and pack the member's answer and report."""
    request = MemberRequest.model_validate_json(_body(message))
    files = RoundFiles.unpack(_files(message, FILES), request)
    match PrivateAction(message.metadata.message_type):
        case PrivateAction.TRAIN:
            body, report = member.train(request, files)
        case PrivateAction.VALIDATE:
            body, report = member.validate(request, files)
        case PrivateAction.SWEEP:
            body, report = member.sweep(request, files)
        case PrivateAction.TEST:
            body, report = member.test(request, files, Detector.parse(_files(message, DETECTOR)))
    reply = _reply(message, body)
    reply.content[FILES] = ConfigRecord({REPORT: report})
    return reply


def _files(message: Message, record: str) -> dict[str, bytes]:
    return cast(dict[str, bytes], dict(message.content.config_records[record]))


def _action(action: str) -> str:
    return action.partition(".")[2]


def _body(message: Message) -> str:
    return str(message.content.config_records[BODY]["json"])


def _memory(context: Context, run_id: bytes) -> ConfigRecord:
    """Return what the device remembers between messages, refusing any run but the one it enrolled in."""
    memory = context.state.config_records.setdefault(_MEMORY, ConfigRecord({"run_id": run_id}))
    if memory["run_id"] != run_id:
        raise DistrustError("it is already enrolled in another run")
    return memory


def _task(message: Message, context: Context, *, advances: bool = False) -> Task:
    """Unpack an instruction and its weights, refusing a round earlier than one already seen.

    A device that was away may miss rounds. It logs that, since it may have been left out.
    """
    instruction = Instruction.model_validate_json(_body(message))
    memory = _memory(context, instruction.run_id)
    for tier, recorded in instruction.models.items():
        seen = cast(int, memory.get(tier, recorded.round))
        if recorded.round < seen:
            raise DistrustError(
                f"it was sent the {tier} of round {recorded.round} after that of round {seen}"
            )
        expected = seen + 1 if advances and tier is instruction.tier else seen
        if recorded.round > expected and not instruction.skips:
            _log.warning("A device went from %s round %d straight to round %d", tier, seen, recorded.round)
        memory[tier] = recorded.round
    weights = {tier: weights_of(message.content.array_records[tier]) for tier in instruction.models}
    return Task(instruction, weights, instruction.examples)


def _reply(message: Message, body: Value) -> Message:
    return Message(RecordDict({BODY: ConfigRecord({"json": body.model_dump_json()})}), reply_to=message)
