// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.24;

import {ProviderOwned} from "./ProviderOwned.sol";

/// Records, once for each run, tier and round, a model's SHA-256 and the Merkle root of its updates.
///
/// The records themselves are events. The contract keeps a running hash of them, against which a reader
/// checks that the events it was given are all of the run's, and unchanged.
///
/// A private run has a second aggregator, the helper, who countersigns every record. A run's first record
/// settles for good whether it has a helper, and which. The provider chooses that, so a reader must compare
/// `helperOf` with the helper that it expects.
contract RoundRegistry is ProviderOwned {
    uint256 private constant TIERS = 3;
    bytes32 private constant RECORD_TAG = keccak256("isletguard/1/record");
    // Half of secp256k1's order. Each signature has a twin with a larger s (EIP-2).
    uint256 private constant MAX_S = 0x7FFFFFFFFFFFFFFFFFFFFFFFFFFFFFFF5D576E7357A4501DDFE92F46681B20A0;

    // One storage word a run, since a new word would cost each record 17,100 gas more.
    struct Run {
        bytes25 runningHash;
        // For each tier, 16 bits: the least round that can still be recorded.
        uint48 nextRounds;
        // Spares an open run's records the 2,100 gas of reading `helperOf`.
        bool hasHelper;
    }

    struct Countersignature {
        address helper;
        bytes32 r;
        bytes32 s;
        uint8 v;
    }

    mapping(bytes16 runId => Run) private _runs;

    /// The helper who countersigned all of a run's records. Zero if the run is open, or has no record.
    mapping(bytes16 runId => address) public helperOf;

    event RoundRecorded(bytes16 indexed runId, uint8 tier, uint32 round, bytes32 modelSha256, bytes32 root);

    error AlreadyRecorded(uint8 tier, uint32 round);
    error BadTierOrRound(uint8 tier, uint32 round);
    error CountersignatureNeeded(address helper);
    error InvalidCountersignature(address helper);
    error NotTheRunsHelper(address helper);
    error ProviderIsHelper();

    /// Records a round's model of an open run. A tier's rounds must increase, so a record can never change.
    /// @param runId The run.
    /// @param tier 0 for the estimator, 1 for the classifier, 2 for the exported detector.
    /// @param round The round's number, below 65,535. Round 0 is the initial model.
    /// @param modelSha256 The SHA-256 of the model's file.
    /// @param root The Merkle root of the commitments to the round's updates, or zero if it has none.
    function record(bytes16 runId, uint8 tier, uint32 round, bytes32 modelSha256, bytes32 root)
        external
        onlyProvider
    {
        Run memory run = _runs[runId];
        if (run.hasHelper) revert CountersignatureNeeded(helperOf[runId]);
        _append(run, runId, tier, round, modelSha256, root);
    }

    /// Records a round of a private run. The first five arguments are those of `record`.
    /// @param signature The helper's ECDSA signature of those five, this contract and this chain.
    function recordCountersigned(
        bytes16 runId,
        uint8 tier,
        uint32 round,
        bytes32 modelSha256,
        bytes32 root,
        Countersignature calldata signature
    ) external onlyProvider {
        _verify(
            keccak256(abi.encode(RECORD_TAG, block.chainid, this, runId, tier, round, modelSha256, root)),
            signature
        );
        Run memory run = _runs[runId];
        // Each record raises `nextRounds`, so it is zero only before a run's first.
        if (run.nextRounds == 0) {
            if (signature.helper == provider) revert ProviderIsHelper();
            helperOf[runId] = signature.helper;
            run.hasHelper = true;
        } else if (helperOf[runId] != signature.helper) {
            revert NotTheRunsHelper(signature.helper);
        }
        _append(run, runId, tier, round, modelSha256, root);
    }

    /// Returns the hash of all of a run's records, in their order.
    /// @param runId Any run. One with no record gives zero.
    function runningHash(bytes16 runId) external view returns (bytes25) {
        return _runs[runId].runningHash;
    }

    function _append(Run memory run, bytes16 runId, uint8 tier, uint32 round, bytes32 modelSha256, bytes32 root)
        private
    {
        if (tier >= TIERS || round >= type(uint16).max) revert BadTierOrRound(tier, round);
        uint16 next = uint16(run.nextRounds >> (16 * tier));
        if (round < next) revert AlreadyRecorded(tier, round);
        _runs[runId] = Run(
            bytes25(keccak256(abi.encode(run.runningHash, tier, round, modelSha256, root))),
            run.nextRounds + (uint48(round + 1 - next) << (16 * tier)),
            run.hasHelper
        );
        emit RoundRecorded(runId, tier, round, modelSha256, root);
    }

    function _verify(bytes32 message, Countersignature calldata signature) private pure {
        // `ecrecover` answers an invalid signature with zero, which would match a helper of zero.
        address signer = ecrecover(message, signature.v, signature.r, signature.s);
        if (signer == address(0) || signer != signature.helper || uint256(signature.s) > MAX_S) {
            revert InvalidCountersignature(signature.helper);
        }
    }
}
