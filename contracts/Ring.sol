// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.24;

/// One member's part of a signature. With challenge c, base H and key image I, the bLSAG response is
/// s = ratio·c. The witness W = ratio·H is given by its x and by the slope of the line from I to W.
struct Step {
    uint256 ratio;
    uint256 witnessX;
    uint256 slope;
}

struct Signature {
    uint256 imageX;
    uint256 imageY;
    uint256 challenge;
    Step[] steps;
}

/// Verifies bLSAG linkable ring signatures on secp256k1. A key or base is the x of a point with even y.
///
/// The EVM has no secp256k1 arithmetic, but ecrecover(-a·x, parity, x, b·x) is the address of a·G + b·Q
/// for Q = (x, parity). That gives L = s·G + c·P at once. R = s·H + c·I has two points other than G, so
/// it is taken as c·(I + W): one call checks W, the slope adds it to I, and one call multiplies.
library Ring {
    uint256 private constant P = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEFFFFFC2F;
    uint256 private constant N = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141;

    error InvalidKeyImage(uint256 x, uint256 y);
    error InvalidSignature();

    /// Whether `x` is below the group order and on the curve, which is what `verify` needs of it.
    function isPoint(uint256 x) internal pure returns (bool) {
        return ecrecover(0, 27, bytes32(x), bytes32(uint256(1))) != address(0);
    }

    function baseCandidate(bytes32 scope, uint256 key, uint256 attempt) internal pure returns (uint256) {
        return uint256(keccak256(abi.encode(scope, key, attempt)));
    }

    /// Reverts unless the owner of one of `keys` signed `message`.
    ///
    /// `message` must commit to `keys` and `scope`. Byte i of `attempts`, from the low end, selects the
    /// base of key i. The caller must allow one value only, or one key has several key images.
    function verify(
        bytes32 message,
        bytes32 scope,
        uint256[] calldata keys,
        uint256 attempts,
        Signature calldata signature
    ) internal view {
        Step[] calldata steps = signature.steps;
        uint256 imageX = signature.imageX;
        uint256 imageY = signature.imageY;
        if (
            imageX >= P || imageY >= P
                || mulmod(imageY, imageY, P) != addmod(mulmod(mulmod(imageX, imageX, P), imageX, P), 7, P)
        ) revert InvalidKeyImage(imageX, imageY);
        if (keys.length == 0 || steps.length != keys.length) revert InvalidSignature();

        uint256 c = signature.challenge;
        uint256 valid = 1;
        assembly ("memory-safe") {
            // m + 0x000: the four arguments of ecrecover
            // m + 0x080: digest, address of L, address of R, which hash to the next challenge
            // m + 0x0e0: scope, key, attempt, which hash to the base
            let m := mload(0x40)
            mstore(m, message)
            mstore(add(m, 0x20), imageX)
            mstore(add(m, 0x40), imageY)
            mstore(add(m, 0x80), keccak256(m, 0x60))
            mstore(add(m, 0xe0), scope)

            // ecrecover answers with no data for a zero scalar, an x that is no point, or infinity, and
            // so does a call that ran out of gas. Hence each call is judged by the size of its answer.
            let keyAt := keys.offset
            let end := add(steps.offset, mul(steps.length, 0x60))
            for { let stepAt := steps.offset } lt(stepAt, end) { stepAt := add(stepAt, 0x60) } {
                {
                    // L = ratio·c·G + c·P
                    let ratio := calldataload(stepAt)
                    let x := calldataload(keyAt)
                    mstore(add(m, 0x100), x)
                    let cx := mulmod(c, x, N)
                    mstore(m, sub(N, mulmod(cx, ratio, N)))
                    mstore(add(m, 0x20), 27)
                    mstore(add(m, 0x40), x)
                    mstore(add(m, 0x60), cx)
                    pop(staticcall(gas(), 1, m, 0x80, add(m, 0xa0), 0x20))
                    valid := and(valid, and(shr(5, returndatasize()), lt(ratio, N)))

                    // W = ratio·H, whose address waits in R's place
                    mstore(add(m, 0x120), and(attempts, 0xff))
                    x := keccak256(add(m, 0xe0), 0x60)
                    mstore(m, 0)
                    mstore(add(m, 0x40), x)
                    mstore(add(m, 0x60), mulmod(ratio, x, N))
                    pop(staticcall(gas(), 1, m, 0x80, add(m, 0xc0), 0x20))
                    valid := and(valid, shr(5, returndatasize()))
                }
                {
                    // The point on the line at witnessX must have W's address, which also makes it reduced
                    // and on the curve. At I's own x every slope would fit.
                    let x := calldataload(add(stepAt, 0x20))
                    let slope := calldataload(add(stepAt, 0x40))
                    mstore(0, x)
                    mstore(0x20, addmod(imageY, mulmod(slope, addmod(x, sub(P, imageX), P), P), P))
                    valid := and(valid, iszero(shl(96, xor(keccak256(0, 0x40), mload(add(m, 0xc0))))))
                    valid := and(valid, gt(lt(slope, P), eq(x, imageX)))

                    // R = c·(I + W). The line's third point is -(I + W), so the parity flips.
                    x := addmod(mulmod(slope, slope, P), sub(P, addmod(x, imageX, P)), P)
                    let y := addmod(imageY, mulmod(slope, addmod(x, sub(P, imageX), P), P), P)
                    mstore(add(m, 0x20), sub(28, and(y, 1)))
                    mstore(add(m, 0x40), x)
                    mstore(add(m, 0x60), mulmod(c, x, N))
                    pop(staticcall(gas(), 1, m, 0x80, add(m, 0xc0), 0x20))
                    valid := and(valid, shr(5, returndatasize()))
                }
                c := mod(keccak256(add(m, 0x80), 0x60), N)
                attempts := shr(8, attempts)
                keyAt := add(keyAt, 0x20)
            }
        }
        if (valid == 0 || c != signature.challenge) revert InvalidSignature();
    }
}
