// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.24;

import {ProviderOwned} from "./ProviderOwned.sol";

/// Records, once for each run, tier and round, a model's SHA-256 and the Merkle root of its updates.
///
/// The records themselves are events. The contract keeps a running hash of them, against which a reader
/// checks that the events it was given are all of the run's, and unchanged.
contract RoundRegistry is ProviderOwned {
    uint256 private constant TIERS = 3;

    // One storage word a run, since a new word would cost each record 17,100 gas more.
    struct Run {
        bytes26 runningHash;
        // For each tier, 16 bits: the least round that can still be recorded.
        uint48 nextRounds;
    }

    mapping(bytes16 runId => Run) private _runs;

    event RoundRecorded(bytes16 indexed runId, uint8 tier, uint32 round, bytes32 modelSha256, bytes32 root);

    error AlreadyRecorded(uint8 tier, uint32 round);
    error BadTierOrRound(uint8 tier, uint32 round);

    /// Records a round's model. A tier's rounds must increase, so a record can never change.
    /// @param runId The run.
    /// @param tier 0 for the estimator, 1 for the classifier, 2 for the exported detector.
    /// @param round The round's number, below 65,535. Round 0 is the initial model.
    /// @param modelSha256 The SHA-256 of the model's file.
    /// @param root The Merkle root of the commitments to the round's updates, or zero if it has none.
    function record(bytes16 runId, uint8 tier, uint32 round, bytes32 modelSha256, bytes32 root)
        external
        onlyProvider
    {
        if (tier >= TIERS || round >= type(uint16).max) revert BadTierOrRound(tier, round);
        Run memory run = _runs[runId];
        uint16 next = uint16(run.nextRounds >> (16 * tier));
        if (round < next) revert AlreadyRecorded(tier, round);
        _runs[runId] = Run(
            bytes26(keccak256(abi.encode(run.runningHash, tier, round, modelSha256, root))),
            run.nextRounds + (uint48(round + 1 - next) << (16 * tier))
        );
        emit RoundRecorded(runId, tier, round, modelSha256, root);
    }

    /// Returns the hash of all of a run's records, in their order.
    /// @param runId Any run. One with no record gives zero.
    function runningHash(bytes16 runId) external view returns (bytes26) {
        return _runs[runId].runningHash;
    }
}
