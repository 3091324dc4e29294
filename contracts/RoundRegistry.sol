// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.24;

import {Provided} from "./Provided.sol";

/// Records, once for each run, tier and round, a model's SHA-256 and the Merkle root of its updates.
contract RoundRegistry is Provided {
    // One slot a record: the hash of both values. The values themselves are in the event.
    mapping(bytes32 name => bytes32 digest) private _records;

    event RoundRecorded(bytes16 indexed runId, uint8 tier, uint32 round, bytes32 modelSha256, bytes32 root);

    error AlreadyRecorded(uint8 tier, uint32 round);

    function record(bytes16 runId, uint8 tier, uint32 round, bytes32 modelSha256, bytes32 root)
        external
        onlyProvider
    {
        bytes32 name = keccak256(abi.encode(runId, tier, round));
        if (_records[name] != 0) revert AlreadyRecorded(tier, round);
        _records[name] = keccak256(abi.encode(modelSha256, root));
        emit RoundRecorded(runId, tier, round, modelSha256, root);
    }

    function holds(bytes16 runId, uint8 tier, uint32 round, bytes32 modelSha256, bytes32 root)
        external
        view
        returns (bool)
    {
        return _records[keccak256(abi.encode(runId, tier, round))] == keccak256(abi.encode(modelSha256, root));
    }
}
