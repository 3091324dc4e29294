// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.24;

/// The provider is the account that deployed the contract, for good.
abstract contract Provided {
    address public immutable provider = msg.sender;

    error NotProvider(address sender);

    modifier onlyProvider() {
        if (msg.sender != provider) revert NotProvider(msg.sender);
        _;
    }
}
