// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.24;

import {ProviderOwned} from "./ProviderOwned.sol";
import {Ring} from "./Ring.sol";
import {Triptych} from "./Triptych.sol";

/// Holds equal notes in pools. The owner of a note claims it with a ring signature over its whole pool.
///
/// Invariant: the balance covers all credits, and noteWei for each unclaimed note of a pool not refunded.
contract RewardPools is ProviderOwned {
    uint256 private constant MIN_NOTES = 2;
    uint256 private constant NULLIFIERS_PER_WORD = 4;
    // A compressed ephemeral key and a view tag.
    uint256 private constant ANNOUNCEMENT_BYTES = 34;
    // Below it are zero and the precompiles, where ether is lost and a failed payment costs most gas.
    uint160 private constant MIN_RECIPIENT = 0x10000;
    bytes32 private constant SCOPE_TAG = keccak256("isletguard/1/pool");
    bytes32 private constant CLAIM_TAG = keccak256("isletguard/1/triptych-claim");

    struct Pool {
        bytes32 ringHash;
        uint96 noteWei;
        uint72 feeWei;
        uint40 deadline;
        uint16 size;
        uint16 claimed;
        // The first attempt at which the pool's scope hashes to a point, which is the base of its tags.
        uint8 baseAttempt;
        bool refunded;
        // Those of the claims so far, packed from the low end. The batch that empties the pool stores none.
        mapping(uint256 word => uint256) nullifiers;
    }

    /// What is owed to each recipient that refused its payment.
    mapping(address recipient => uint256) public creditWei;
    mapping(bytes32 poolId => Pool) private _pools;

    event PoolFunded(
        bytes16 indexed runId,
        uint32 index,
        uint96 noteWei,
        uint72 feeWei,
        uint40 deadline,
        uint256[] keys,
        bytes announcements
    );
    // Nothing is indexed: a wallet that asked a node for its own payout would give itself away.
    // slither-disable-start unindexed-event-address
    // Two words for each claim that was paid: the first two of its proof, with the fee, recipient and tag.
    event NotesClaimed(bytes32 poolId, address relayer, bytes32 window, uint256[] claims);
    event PaymentCredited(address recipient, uint256 amountWei);
    event CreditForwarded(address recipient, uint256 amountWei);
    // slither-disable-end unindexed-event-address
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
    error ReservedRecipient(address recipient);
    error BadFee(uint256 feeWei);
    error NoCredit(address recipient);
    error DeadlineNotReached(uint256 deadline);
    error PaymentFailed(address to);

    /// Funds a pool with one note for each key. The value sent must be that of all its notes.
    /// @param runId The run that the pool rewards.
    /// @param index The pool's number in that run. The pool's id is keccak256(abi.encode(runId, index)).
    /// @param noteWei The value of each note, the fee included.
    /// @param feeWei The least part of a note that goes to the relayer of its claim.
    /// @param lifetimeSeconds How long from now until the provider may refund the pool.
    /// @param keys The x of each note's one-time key, in increasing order.
    /// @param announcements A compressed ephemeral key and a view tag for each note, by which its owner finds it.
    function fund(
        bytes16 runId,
        uint32 index,
        uint96 noteWei,
        uint72 feeWei,
        uint32 lifetimeSeconds,
        uint256[] calldata keys,
        bytes calldata announcements
    ) external payable onlyProvider {
        bytes32 poolId = keccak256(abi.encode(runId, index));
        Pool storage pool = _pools[poolId];
        if (pool.ringHash != 0) revert AlreadyFunded(index);
        if (keys.length < MIN_NOTES || keys.length > Triptych.MAX_RING) revert BadPoolSize(keys.length);
        if (announcements.length != keys.length * ANNOUNCEMENT_BYTES) revert BadAnnouncements(announcements.length);
        if (feeWei >= noteWei || lifetimeSeconds == 0) revert BadTerms(noteWei, feeWei, lifetimeSeconds);
        if (msg.value != keys.length * noteWei) revert WrongValue(msg.value, keys.length * noteWei);
        _checkKeys(keys);

        uint40 deadline = uint40(block.timestamp) + lifetimeSeconds;
        pool.baseAttempt = _baseAttempt(_scope(poolId));
        (pool.noteWei, pool.feeWei, pool.deadline, pool.size) = (noteWei, feeWei, deadline, uint16(keys.length));
        pool.ringHash = keccak256(abi.encodePacked(keys));
        emit PoolFunded(runId, index, noteWei, feeWei, deadline, keys, announcements);
    }

    /// Pays a note of a pool for each claim in a batch, without learning which notes.
    ///
    /// The sender is the relayer and takes the fees. Each proof names it, so nobody else can send a copy. One
    /// invalid claim reverts the batch. A claim whose note is paid already is skipped, unless all are.
    /// @param poolId The pool that holds the notes.
    /// @param keys All of the pool's keys, as funded.
    /// @param proofs A Triptych proof for each claim. Its payload is the fee, above 160 bits of recipient.
    /// @param witnesses What Triptych.verify needs to sum the proofs.
    /// @param window The relayer's hash of the tags of all claims that it sends together on this pool, in
    /// this batch and in others. It is only passed on to the event.
    function claim(
        bytes32 poolId,
        uint256[] calldata keys,
        uint256[] calldata proofs,
        uint256[] calldata witnesses,
        bytes32 window
    ) external {
        Pool storage pool = _pools[poolId];
        if (pool.ringHash != keccak256(abi.encodePacked(keys))) revert UnknownPoolOrRing(poolId);
        if (pool.refunded) revert NothingUnclaimed(poolId);
        bytes32 scope = _scope(poolId);
        bytes32 context = _context(pool, scope);
        Triptych.verify(context, Ring.baseCandidate(scope, 0, pool.baseAttempt), keys, proofs, witnesses);
        uint256[] memory claims = _spend(pool, proofs, Triptych.proofWords(keys.length));
        emit NotesClaimed(poolId, msg.sender, window, claims);
        _pay(msg.sender, _payRecipients(claims, pool.noteWei, pool.feeWei));
    }

    /// Pays a recipient its credit, with all the gas that the sender gives. Anyone may call it.
    /// @param recipient An account that refused a payment, or needed more gas for it.
    function forward(address recipient) external {
        uint256 amountWei = creditWei[recipient];
        if (amountWei == 0) revert NoCredit(recipient);
        creditWei[recipient] = 0;
        emit CreditForwarded(recipient, amountWei);
        _pay(recipient, amountWei);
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
        return pool.refunded ? 0 : uint256(pool.noteWei) * (pool.size - pool.claimed);
    }

    // Uses up a note for each proof with a new tag, and returns the first two words of each such proof.
    function _spend(Pool storage pool, uint256[] calldata proofs, uint256 words)
        private
        returns (uint256[] memory claims)
    {
        (uint256 before, uint256 size) = (pool.claimed, pool.size);
        if (before == size) revert AlreadyClaimed(proofs[1]);
        uint256[] memory spent = _spent(pool);
        claims = new uint256[](2 * proofs.length / words);
        // Counts and offsets are bounded by the pool's size and the calldata's length.
        unchecked {
            uint256 count = 0;
            for (uint256 start = 0; start < proofs.length && before + count < size; start += words) {
                uint256 imageX = proofs[start + 1];
                if (!_insert(spent, _nullifier(imageX))) continue;
                (claims[2 * count], claims[2 * count + 1]) = (proofs[start], imageX);
                ++count;
            }
            if (count == 0) revert AlreadyClaimed(proofs[1]);
            assembly ("memory-safe") {
                mstore(claims, mul(2, count))
            }
            pool.claimed = uint16(before + count);
        }
        if (pool.claimed < size) _store(pool, before, claims);
    }

    // Appends the nullifiers of these claims to the `stored` ones, and writes each storage word once.
    function _store(Pool storage pool, uint256 stored, uint256[] memory claims) private {
        uint256 packed = pool.nullifiers[stored / NULLIFIERS_PER_WORD];
        // Counts are bounded by the pool's size.
        unchecked {
            for (uint256 i = 1; i < claims.length; i += 2) {
                packed |= _nullifier(claims[i]) << (64 * (stored % NULLIFIERS_PER_WORD));
                if (++stored % NULLIFIERS_PER_WORD == 0 || i + 1 == claims.length) {
                    pool.nullifiers[(stored - 1) / NULLIFIERS_PER_WORD] = packed;
                    packed = 0;
                }
            }
        }
    }

    // Pays or credits the recipient of each of these claims, and returns the sum of their fees.
    //
    // A recipient gets only the 2,300 gas that come with ether. It can neither write storage nor stop the rest.
    function _payRecipients(uint256[] memory claims, uint256 noteWei, uint256 leastFeeWei)
        private
        returns (uint256 feesWei)
    {
        // Each fee is below noteWei, and no sum exceeds the contract's balance.
        unchecked {
            for (uint256 i = 0; i < claims.length; i += 2) {
                uint256 payload = claims[i];
                (address recipient, uint256 feeWei) = (address(uint160(payload)), uint80(payload >> 160));
                if (uint160(recipient) < MIN_RECIPIENT) revert ReservedRecipient(recipient);
                if (feeWei < leastFeeWei || feeWei >= noteWei) revert BadFee(feeWei);
                feesWei += feeWei;
                if (!_call(recipient, noteWei - feeWei, 0)) {
                    creditWei[recipient] += noteWei - feeWei;
                    emit PaymentCredited(recipient, noteWei - feeWei);
                }
            }
        }
    }

    // Returns a hash table of the pool's stored nullifiers, with twice as many slots as the pool has notes.
    function _spent(Pool storage pool) private view returns (uint256[] memory table) {
        table = new uint256[](2 * uint256(pool.size));
        uint256 claimed = pool.claimed;
        for (uint256 word = 0; word * NULLIFIERS_PER_WORD < claimed; ++word) {
            for (uint256 packed = pool.nullifiers[word]; packed != 0; packed >>= 64) {
                _insert(table, uint64(packed));
            }
        }
    }

    // Adds a nullifier to a table that has a free slot, and returns whether it was new.
    function _insert(uint256[] memory table, uint256 nullifier) private pure returns (bool) {
        uint256 slot = (nullifier >> 1) % table.length;
        while (table[slot] != 0) {
            if (table[slot] == nullifier) return false;
            slot = addmod(slot, 1, table.length);
        }
        table[slot] = nullifier;
        return true;
    }

    // Shortens a linking tag to 63 bits of its x. The set bit keeps it apart from a free slot.
    //
    // Four nullifiers share a storage word, where a whole tag would cost 22,100 gas for a new one. One note
    // always gives one nullifier, so it cannot pay twice. Two notes of a pool share one with a chance of 2^-63,
    // and nobody can aim for that: keys are fixed at funding, and a tag is secret until its claim.
    function _nullifier(uint256 imageX) private pure returns (uint256) {
        return uint64(imageX) | 1;
    }

    function _scope(bytes32 poolId) private view returns (bytes32) {
        return keccak256(abi.encode(SCOPE_TAG, block.chainid, address(this), poolId));
    }

    // With the pool's terms in it, a claim is void if its signer was told a false value or fee.
    function _context(Pool storage pool, bytes32 scope) private view returns (bytes32) {
        return keccak256(abi.encode(CLAIM_TAG, scope, pool.ringHash, pool.noteWei, pool.feeWei, msg.sender));
    }

    function _baseAttempt(bytes32 scope) private pure returns (uint8 attempt) {
        while (!Ring.isPoint(Ring.baseCandidate(scope, 0, attempt))) ++attempt;
    }

    // Every signature runs through every key, so one bad key would lock the whole pool.
    function _checkKeys(uint256[] calldata keys) private pure {
        for (uint256 i = 0; i < keys.length; ++i) {
            if (i > 0 && keys[i] <= keys[i - 1]) revert KeysNotIncreasing(i);
            if (!Ring.isPoint(keys[i])) revert UnusableKey(i);
        }
    }

    function _pay(address to, uint256 amountWei) private {
        if (!_call(to, amountWei, gasleft())) revert PaymentFailed(to);
    }

    // In assembly so that what the payee returns is not copied at the relayer's expense.
    function _call(address to, uint256 amountWei, uint256 gasLimit) private returns (bool paid) {
        assembly ("memory-safe") {
            paid := call(gasLimit, to, amountWei, 0, 0, 0, 0)
        }
    }
}
