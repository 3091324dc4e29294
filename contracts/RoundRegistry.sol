// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.24;

import {ProviderOwned} from "./ProviderOwned.sol";

/// Records, once for each run, tier and round, a model's SHA-256 and the Merkle root of its updates.
contract RoundRegistry is ProviderOwned {
    // One slot a record: the hash of both values. The values themselves are in the event.
    mapping(bytes32 name => bytes32 digest) private _records;

    event RoundRecorded(bytes16 indexed runId, uint8 tier, uint32 round, bytes32 modelSha256, bytes32 root);

    error AlreadyRecorded(uint8 tier, uint32 round);

    /// Records a round's model. A record can never change.
    /// @param runId The run.
    /// @param tier 0 for the estimator, 1 for the classifier, 2 for the exported detector.
    /// @param round The round's number. Round 0 is the initial model.
    /// @param modelSha256 The SHA-256 of the model's file.
    /// @param root The Merkle root of the commitments to the round's updates, or zero if it has none.
    function record(bytes16 runId, uint8 tier, uint32 round, bytes32 modelSha256, bytes32 root)
        external
        onlyProvider
    {
        bytes32 name = keccak256(abi.encode(runId, tier, round));
        if (_records[name] != 0) revert AlreadyRecorded(tier, round);
        _records[name] = keccak256(abi.encode(modelSha256, root));
        emit RoundRecorded(runId, tier, round, modelSha256, root);
    }

    /// Returns whether a round has exactly this record.
    /// @param runId The run.
    /// @param tier 0 for the estimator, 1 for the classifier, 2 for the exported detector.
    /// @param round The round's number. Round 0 is the initial model.
    /// @param modelSha256 The SHA-256 of the model's file.
    /// @param root The Merkle root of the commitments to the round's updates, or zero if it has none.
    function holds(bytes16 runId, uint8 tier, uint32 round, bytes32 modelSha256, bytes32 root)
        external
        view
        returns (bool)
    {
        return _records[keccak256(abi.encode(runId, tier, round))] == keccak256(abi.encode(modelSha256, root));
    }
}
