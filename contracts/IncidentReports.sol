// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.24;

import {ProviderOwned} from "./ProviderOwned.sol";
import {Ring, Signature} from "./Ring.sol";

/// A registry of members, each of whom may file one anonymous report in each epoch.
contract IncidentReports is ProviderOwned {
    enum Standing {
        Unknown,
        Member,
        Excluded
    }

    uint256 private constant EPOCH_SECONDS = 1 days;
    uint256 private constant MIN_RING = 3;
    // Ring.verify takes one byte of a word for each member's base.
    uint256 private constant MAX_RING = 32;
    bytes32 private constant SCOPE_TAG = keccak256("isletguard/1/epoch");
    bytes32 private constant REPORT_TAG = keccak256("isletguard/1/report");

    /// The provider's X25519 key, to which reports are encrypted. Zero until it is published.
    bytes32 public encryptionKey;

    mapping(uint256 key => Standing) private _standing;
    // By x alone, so that a key image and its negation are one. Each epoch has other bases.
    mapping(uint256 imageX => bool) private _used;
    mapping(bytes32 contentSha256 => bool) private _filed;

    event EncryptionKeyPublished(bytes32 key);
    event MemberAdded(uint256 key);
    event MemberExcluded(uint256 key);
    event ReportFiled(bytes32 contentSha256, uint256 epoch, uint256 imageX);

    error EncryptionKeyIsSet();
    error BadMemberKey(uint256 key);
    error AlreadyAdded(uint256 key);
    error NotMember(uint256 key);
    error WrongEpoch(uint256 given, uint256 current);
    error BadRingSize(uint256 members);
    error KeysNotIncreasing(uint256 position);
    error AlreadyFiled(bytes32 contentSha256);
    error AlreadyReportedInEpoch(uint256 imageX);

    /// Publishes the key to which reports are encrypted.
    ///
    /// Once only: a key that changed between reports would tell the provider when each was written.
    /// @param key The provider's public X25519 key.
    function publishEncryptionKey(bytes32 key) external onlyProvider {
        if (encryptionKey != 0) revert EncryptionKeyIsSet();
        encryptionKey = key;
        emit EncryptionKeyPublished(key);
    }

    /// Adds a member.
    /// @param key The x of the member's secp256k1 key. It must never have been added before.
    function add(uint256 key) external onlyProvider {
        if (!Ring.isPoint(key)) revert BadMemberKey(key);
        if (_standing[key] != Standing.Unknown) revert AlreadyAdded(key);
        _standing[key] = Standing.Member;
        emit MemberAdded(key);
    }

    /// Removes a member permanently.
    ///
    /// A provider that could switch members off and on could narrow a ring down unnoticed.
    /// @param key A current member's key.
    function exclude(uint256 key) external onlyProvider {
        if (_standing[key] != Standing.Member) revert NotMember(key);
        _standing[key] = Standing.Excluded;
        emit MemberExcluded(key);
    }

    /// Records the hash of a report that one of a ring of members signed.
    ///
    /// Anyone may send a report. Another member can sign a pending report's hash and file it first. The reward
    /// still goes to the address inside the content, so a wallet must not look for rewards by its key image.
    /// @param contentSha256 The SHA-256 of the encrypted report, which is kept off the chain.
    /// @param epoch The current day, counted from 1 January 1970 in UTC.
    /// @param keys The ring: current members' keys, in increasing order.
    /// @param signature A ring signature by one of them over the content's hash, the epoch and the ring.
    function file(bytes32 contentSha256, uint256 epoch, uint256[] calldata keys, Signature calldata signature)
        external
    {
        // At worst, a shifted block time makes a report sent at midnight fail, to be written again.
        // slither-disable-next-line timestamp
        if (epoch != block.timestamp / EPOCH_SECONDS) revert WrongEpoch(epoch, block.timestamp / EPOCH_SECONDS);
        if (keys.length < MIN_RING || keys.length > MAX_RING) revert BadRingSize(keys.length);
        if (_filed[contentSha256]) revert AlreadyFiled(contentSha256);
        if (_used[signature.imageX]) revert AlreadyReportedInEpoch(signature.imageX);
        _filed[contentSha256] = true;
        _used[signature.imageX] = true;

        bytes32 scope = keccak256(abi.encode(SCOPE_TAG, block.chainid, address(this), epoch));
        uint256 attempts = _checkRing(scope, keys);
        bytes32 message = keccak256(abi.encode(REPORT_TAG, scope, keccak256(abi.encodePacked(keys)), contentSha256));
        Ring.verify(message, scope, keys, attempts, signature);
        emit ReportFiled(contentSha256, epoch, signature.imageX);
    }

    // The contract finds each base itself. A signer who could choose among candidates could report twice.
    function _checkRing(bytes32 scope, uint256[] calldata keys) private view returns (uint256 attempts) {
        for (uint256 i = 0; i < keys.length; ++i) {
            if (i > 0 && keys[i] <= keys[i - 1]) revert KeysNotIncreasing(i);
            if (_standing[keys[i]] != Standing.Member) revert NotMember(keys[i]);
            uint8 attempt = 0;
            while (!Ring.isPoint(Ring.baseCandidate(scope, keys[i], attempt))) ++attempt;
            attempts |= uint256(attempt) << (8 * i);
        }
    }
}
