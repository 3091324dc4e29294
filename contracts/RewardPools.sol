// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.24;

import {ProviderOwned} from "./ProviderOwned.sol";
import {Ring, Signature} from "./Ring.sol";

/// Holds equal notes in pools. The owner of a note claims it with a ring signature over its whole pool.
///
/// Invariant: the balance covers noteWei for each free nullifier slot of each pool that is not refunded.
contract RewardPools is ProviderOwned {
    uint256 private constant MIN_NOTES = 2;
    uint256 private constant MAX_NOTES = 64;
    uint64 private constant FREE = 1;
    // A compressed ephemeral key and a view tag.
    uint256 private constant ANNOUNCEMENT_BYTES = 34;
    bytes32 private constant SCOPE_TAG = keccak256("isletguard/1/pool");
    bytes32 private constant CLAIM_TAG = keccak256("isletguard/1/claim");

    struct Pool {
        bytes32 ringHash;
        uint96 noteWei;
        uint96 feeWei;
        uint40 deadline;
        uint8 size;
        bool refunded;
        // One slot a note: FREE, or the nullifier of the claim that took it. Slots fill from the front.
        uint64[MAX_NOTES] nullifiers;
    }

    mapping(bytes32 poolId => Pool) private _pools;

    event PoolFunded(
        bytes16 indexed runId,
        uint32 index,
        uint96 noteWei,
        uint96 feeWei,
        uint40 deadline,
        uint256[] keys,
        bytes announcements
    );
    // Nothing is indexed: a wallet that asked a node for its own payout would give itself away.
    // slither-disable-next-line unindexed-event-address
    event NoteClaimed(bytes32 poolId, uint256 imageX, address recipient, address relayer);
    event PoolRefunded(bytes32 poolId, uint256 amountWei);

    error AlreadyFunded(uint32 index);
    error BadPoolSize(uint256 notes);
    error BadAnnouncements(uint256 length);
    error BadTerms(uint256 noteWei, uint256 feeWei, uint256 lifetimeSeconds);
    error WrongValue(uint256 sentWei, uint256 neededWei);
    error KeysNotIncreasing(uint256 position);
    error UnusableKey(uint256 position);
    error UnknownPoolOrRing(bytes32 poolId);
    error NothingUnclaimed(bytes32 poolId);
    error AlreadyClaimed(uint256 imageX);
    error ZeroRecipient();
    error DeadlineNotReached(uint256 deadline);
    error PaymentFailed(address to);

    /// Funds a pool with one note for each key. The value sent must be that of all its notes.
    ///
    /// Each key's first base candidate must be a point. The funder draws stealth keys until it is, so a
    /// key has one base by construction and a claim need not search for it.
    /// @param runId The run that the pool rewards.
    /// @param index The pool's number in that run. The pool's id is keccak256(abi.encode(runId, index)).
    /// @param noteWei The value of each note, the fee included.
    /// @param feeWei The part of a note that goes to the relayer of its claim.
    /// @param lifetimeSeconds How long from now until the provider may refund the pool.
    /// @param keys The x of each note's one-time key, in increasing order.
    /// @param announcements A compressed ephemeral key and a view tag for each note, by which its owner finds it.
    function fund(
        bytes16 runId,
        uint32 index,
        uint96 noteWei,
        uint96 feeWei,
        uint32 lifetimeSeconds,
        uint256[] calldata keys,
        bytes calldata announcements
    ) external payable onlyProvider {
        bytes32 poolId = keccak256(abi.encode(runId, index));
        Pool storage pool = _pools[poolId];
        if (pool.ringHash != 0) revert AlreadyFunded(index);
        if (keys.length < MIN_NOTES || keys.length > MAX_NOTES) revert BadPoolSize(keys.length);
        if (announcements.length != keys.length * ANNOUNCEMENT_BYTES) revert BadAnnouncements(announcements.length);
        if (feeWei >= noteWei || lifetimeSeconds == 0) revert BadTerms(noteWei, feeWei, lifetimeSeconds);
        if (msg.value != keys.length * noteWei) revert WrongValue(msg.value, keys.length * noteWei);
        _checkKeys(_scope(poolId), keys);

        uint40 deadline = uint40(block.timestamp) + lifetimeSeconds;
        pool.ringHash = keccak256(abi.encodePacked(keys));
        (pool.noteWei, pool.feeWei, pool.deadline, pool.size) = (noteWei, feeWei, deadline, uint8(keys.length));
        for (uint256 i = 0; i < keys.length; ++i) {
            pool.nullifiers[i] = FREE;
        }
        emit PoolFunded(runId, index, noteWei, feeWei, deadline, keys, announcements);
    }

    /// Pays one note of a pool, without learning which.
    ///
    /// The sender is the relayer and takes the fee. The signature names it, so nobody else can send a copy.
    /// @param poolId The pool that holds the note.
    /// @param keys All of the pool's keys, as funded.
    /// @param recipient Who gets the note's value less the fee.
    /// @param signature A ring signature by the note's key over the pool, recipient, relayer and fee.
    function claim(bytes32 poolId, uint256[] calldata keys, address recipient, Signature calldata signature)
        external
    {
        Pool storage pool = _pools[poolId];
        bytes32 ringHash = keccak256(abi.encodePacked(keys));
        if (pool.ringHash != ringHash) revert UnknownPoolOrRing(poolId);
        if (recipient == address(0)) revert ZeroRecipient();
        (uint256 noteWei, uint256 feeWei) = (pool.noteWei, pool.feeWei);
        if (pool.refunded || !_storeNullifier(pool, signature.imageX)) revert NothingUnclaimed(poolId);

        bytes32 scope = _scope(poolId);
        bytes32 message = keccak256(abi.encode(CLAIM_TAG, scope, ringHash, recipient, msg.sender, feeWei));
        Ring.verify(message, scope, keys, 0, signature);

        emit NoteClaimed(poolId, signature.imageX, recipient, msg.sender);
        _pay(recipient, noteWei - feeWei);
        _pay(msg.sender, feeWei);
    }

    /// Returns a pool's unclaimed notes to the provider, and closes the pool.
    ///
    /// Until this is called, notes can be claimed after the deadline too.
    /// @param poolId A pool whose deadline has passed.
    function refund(bytes32 poolId) external onlyProvider {
        Pool storage pool = _pools[poolId];
        uint256 amountWei = unclaimedWei(poolId);
        if (amountWei == 0) revert NothingUnclaimed(poolId);
        // A block's proposer can move its time by seconds, against a deadline of a year.
        // slither-disable-next-line timestamp
        if (block.timestamp < pool.deadline) revert DeadlineNotReached(pool.deadline);
        pool.refunded = true;
        emit PoolRefunded(poolId, amountWei);
        _pay(msg.sender, amountWei);
    }

    /// Returns the value of the notes that can still be claimed.
    /// @param poolId Any pool. An unknown or refunded one gives zero.
    function unclaimedWei(bytes32 poolId) public view returns (uint256) {
        Pool storage pool = _pools[poolId];
        if (pool.refunded) return 0;
        uint256 taken = pool.size;
        while (taken > 0 && pool.nullifiers[taken - 1] == FREE) --taken;
        return pool.noteWei * (pool.size - taken);
    }

    // Stores a claim's nullifier, a shortened key image, and returns false if the pool has no free slot.
    //
    // Four nullifiers share a storage word, where a whole key image would cost 22,100 gas for a new one. One
    // note always gives one nullifier, so it cannot pay twice. Two notes of a pool share one with a chance of
    // 2^-63, and nobody can aim for that: keys are fixed at funding, and an image is secret until its claim.
    function _storeNullifier(Pool storage pool, uint256 imageX) private returns (bool) {
        // From x alone, so that an image and its negation are one. The set bit keeps it apart from FREE.
        uint64 nullifier = uint64(imageX) | 2;
        uint256 size = pool.size;
        for (uint256 i = 0; i < size; ++i) {
            uint64 stored = pool.nullifiers[i];
            if (stored == nullifier) revert AlreadyClaimed(imageX);
            if (stored == FREE) {
                pool.nullifiers[i] = nullifier;
                return true;
            }
        }
        return false;
    }

    function _scope(bytes32 poolId) private view returns (bytes32) {
        return keccak256(abi.encode(SCOPE_TAG, block.chainid, address(this), poolId));
    }

    // Every signature runs through every key, so one bad key would lock the whole pool.
    function _checkKeys(bytes32 scope, uint256[] calldata keys) private pure {
        for (uint256 i = 0; i < keys.length; ++i) {
            if (i > 0 && keys[i] <= keys[i - 1]) revert KeysNotIncreasing(i);
            if (!Ring.isPoint(keys[i]) || !Ring.isPoint(Ring.baseCandidate(scope, keys[i], 0))) revert UnusableKey(i);
        }
    }

    // In assembly so that what the payee returns is not copied at the relayer's expense.
    function _pay(address to, uint256 amountWei) private {
        bool paid;
        assembly ("memory-safe") {
            paid := call(gas(), to, amountWei, 0, 0, 0, 0)
        }
        if (!paid) revert PaymentFailed(to);
    }
}
