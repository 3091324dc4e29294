// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.24;

/// Restricts functions to the provider: the account that deployed the contract. It can never change.
abstract contract ProviderOwned {
    address public immutable provider = msg.sender;

    error NotProvider(address sender);

    modifier onlyProvider() {
        if (msg.sender != provider) revert NotProvider(msg.sender);
        _;
    }
}
