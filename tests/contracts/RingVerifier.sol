// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.24;

import {Ring, Signature} from "../../contracts/Ring.sol";
import {Triptych} from "../../contracts/Triptych.sol";

/// For tests: both verifiers, with no contract around them.
contract RingVerifier {
    function blsag(bytes32 message, bytes32 scope, uint256[] calldata keys, Signature calldata signature)
        external
        view
    {
        Ring.verify(message, scope, keys, 0, signature);
    }

    function triptych(
        bytes32 context,
        uint256 tagBase,
        uint256[] calldata keys,
        uint256[] calldata proofs,
        uint256[] calldata witnesses
    ) external view {
        Triptych.verify(context, tagBase, keys, proofs, witnesses);
    }
}
