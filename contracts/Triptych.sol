// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.24;

import {Ring} from "./Ring.sol";

/// Verifies a batch of Triptych linkable ring signatures on secp256k1 that share one ring.
///
/// The scheme and its symbols are those of Noether and Goodell, IACR ePrint 2020/018, Figure 2, with m = 2.
/// The ring's last key is repeated to fill its n² places. A proof is 2n + 11 words:
///
///     0           the parities of the nine points, in bits 240 to 248, above a payload that is signed
///     1 to 9      the x of J, A, B, C, D, X0, X1, Y0 and Y1
///     10 on       f[0][1..n-1], f[1][1..n-1], zA, zC and z
///
/// Each equation of each proof is weighted by its own power of a hash of the whole batch, and all are summed.
/// The EVM cannot add secp256k1 points, so the sender gives two witness words for each product in that sum.
library Triptych {
    uint256 internal constant MAX_RING = MAX_RADIX * MAX_RADIX;
    uint256 private constant MAX_RADIX = 16;
    uint256 private constant POINTS = 9;
    uint256 private constant PAYLOAD_BITS = 240;
    uint256 private constant P = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEFFFFFC2F;
    uint256 private constant N = 0xFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFFEBAAEDCE6AF48A03BBFD25E8CD0364141;
    uint256 private constant G_X = 0x79BE667EF9DCBBAC55A06295CE870B07029BFCDB2DCE28D959F2815B16F81798;
    uint256 private constant G_Y = 0x483ADA7726A3C4655DA4FBFC0E1108A8FD17B448A68554199C47D08FFB10D4B8;
    uint256 private constant ALL_ODD = type(uint256).max;
    bytes32 private constant GENERATOR_TAG = keccak256("isletguard/1/triptych-generator");
    bytes32 private constant BATCH_TAG = keccak256("isletguard/1/triptych-batch");
    // The selector of InvalidSignature, for assembly.
    bytes4 private constant INVALID_SIGNATURE = 0x8baa579f;
    // Digit k, from the low end, is the first attempt at which generator k hashes to a point.
    // slither-disable-next-line too-many-digits
    uint256 private constant GENERATOR_ATTEMPTS = 0x001010100104000010003301121301114;

    // All that is kept from one proof to the next. The assembly reads it by the offsets noted here.
    struct Batch {
        uint256 sumX; // 0x00: the running sum of points
        uint256 sumY; // 0x20
        uint256 nextWitness; // 0x40: an offset in the calldata
        uint256 power; // 0x60: the last power of the weight that was used
        uint256 ofH; // 0x80: the scalars of H, U and G so far
        uint256 ofU; // 0xa0
        uint256 ofG; // 0xc0
        uint256 weight; // 0xe0
        uint256 n; // 0x100
        uint256[] ofMatrix; // 0x120: of G[j][i], at n·j + i
        uint256[] ofPlaces; // 0x140
        // The rest is room for the proof at hand.
        uint256[] f; // 0x160: row j starts at 16·j
        uint256[] xs; // 0x180: its points
        uint256[] scalars; // 0x1a0: theirs, and then its challenge ξ
    }

    error InvalidSignature();

    /// Returns the number of words in one proof for a ring of this size.
    function proofWords(uint256 ringSize) internal pure returns (uint256) {
        return 2 * _radix(ringSize) + 11;
    }

    /// Reverts unless each of `proofs`, of which there must be one or more, is by the owner of one of `keys`.
    ///
    /// `context` must commit to `keys` and `tagBase`. There must be 1 to MAX_RING keys. They and `tagBase`
    /// are the x of points with even y, and nobody may know the logarithm of `tagBase`.
    function verify(
        bytes32 context,
        uint256 tagBase,
        uint256[] calldata keys,
        uint256[] calldata proofs,
        uint256[] calldata witnesses
    ) internal view {
        uint256 words = proofWords(keys.length);
        if (proofs.length == 0 || proofs.length % words != 0) revert InvalidSignature();
        // The responses must be in this hash, or the errors of two false proofs could be made to cancel.
        bytes32 seed = keccak256(abi.encode(BATCH_TAG, context, keccak256(abi.encodePacked(proofs))));
        Batch memory batch = _begin(_radix(keys.length), 1 + uint256(seed) % (N - 1));
        batch.nextWitness = _offset(witnesses);

        uint256 end = _offset(proofs) + 32 * proofs.length;
        for (uint256 proof = _offset(proofs); proof < end; proof += 32 * words) {
            _weigh(batch, context, proof);
            _addRow(batch, proof, 0);
            _addRow(batch, proof, 1);
            _addToPlaces(batch);
            _addAll(batch, batch.scalars, batch.xs, _parities(proof));
        }
        _addShared(batch, tagBase, keys);
        if (
            batch.sumX != G_X || batch.sumY != G_Y || batch.nextWitness != _offset(witnesses) + 32 * witnesses.length
        ) revert InvalidSignature();
    }

    function _begin(uint256 n, uint256 weight) private pure returns (Batch memory batch) {
        // Starting at G, which no weight multiplies, keeps a signer from steering the sum onto infinity or
        // onto the next product, which would spoil a batch of valid proofs.
        (batch.sumX, batch.sumY) = (G_X, G_Y);
        (batch.n, batch.weight, batch.power) = (n, weight, 1);
        batch.ofMatrix = new uint256[](2 * n);
        batch.f = new uint256[](2 * MAX_RADIX);
        // _addToPlaces may read up to seven zeros past a row, and add them past the last place.
        batch.ofPlaces = new uint256[](n * n + 7);
        batch.xs = new uint256[](POINTS);
        batch.scalars = new uint256[](POINTS + 1);
    }

    // Weights the equations of the proof at a calldata offset by the next four powers, w1 to w4:
    //
    //     w1 · (A + ξ·B − Com(f, zA))             w3 · (X0 + ξ·X1 + z·G − Σ f[0][i]·f[1][j]·M[i + n·j])
    //     w2 · (ξ·C + D − Com(f·(ξ − f), zC))     w4 · (Y0 + ξ·Y1 + z·J − ξ²·U)
    //
    // It sets the proof's own points and scalars, and adds to those of H, U and G.
    function _weigh(Batch memory batch, bytes32 context, uint256 proof) private pure {
        bool inRange;
        assembly ("memory-safe") {
            calldatacopy(add(mload(add(batch, 0x180)), 0x20), add(proof, 0x20), 0x120)
            let xi := mload(0x40)
            mstore(xi, context)
            calldatacopy(add(xi, 0x20), proof, 0x140)
            xi := mod(keccak256(xi, 0x160), N)
            let scalars := mload(add(batch, 0x1a0))
            mstore(add(scalars, 0x140), xi)
            // From here on, proof is where zA, zC and z are.
            proof := add(proof, add(0x100, shl(6, mload(add(batch, 0x100)))))

            let w := mulmod(mload(add(batch, 0x60)), mload(add(batch, 0xe0)), N)
            mstore(add(scalars, 0x40), w) // A
            mstore(add(scalars, 0x60), mulmod(w, xi, N)) // B
            mstore(add(batch, 0x80), addmod(mload(add(batch, 0x80)), mulmod(w, calldataload(proof), N), N))
            inRange := lt(sub(calldataload(proof), 1), sub(N, 1))

            proof := add(proof, 0x20)
            w := mulmod(w, mload(add(batch, 0xe0)), N)
            mstore(add(scalars, 0x80), mulmod(w, xi, N)) // C
            mstore(add(scalars, 0xa0), w) // D
            mstore(add(batch, 0x80), addmod(mload(add(batch, 0x80)), mulmod(w, calldataload(proof), N), N))
            inRange := and(inRange, lt(sub(calldataload(proof), 1), sub(N, 1)))

            proof := add(proof, 0x20)
            w := mulmod(w, mload(add(batch, 0xe0)), N)
            mstore(add(scalars, 0xc0), w) // X0
            mstore(add(scalars, 0xe0), mulmod(w, xi, N)) // X1
            mstore(add(batch, 0xc0), addmod(mload(add(batch, 0xc0)), mulmod(w, calldataload(proof), N), N))
            inRange := and(inRange, lt(sub(calldataload(proof), 1), sub(N, 1)))

            w := mulmod(w, mload(add(batch, 0xe0)), N)
            mstore(add(batch, 0x60), w)
            mstore(add(scalars, 0x20), mulmod(w, calldataload(proof), N)) // J
            mstore(add(scalars, 0x100), w) // Y0
            w := mulmod(w, xi, N)
            mstore(add(scalars, 0x120), w) // Y1
            mstore(add(batch, 0xa0), addmod(mload(add(batch, 0xa0)), mulmod(w, xi, N), N))
        }
        if (!inRange) revert InvalidSignature();
    }

    // Reads row j of f, which sums to ξ, and adds w1·f + w2·f·(ξ − f) to the scalar of each entry's generator.
    function _addRow(Batch memory batch, uint256 proof, uint256 j) private pure {
        assembly ("memory-safe") {
            let length := shl(5, mload(add(batch, 0x100)))
            let row := add(add(mload(add(batch, 0x160)), 0x20), shl(9, j))
            // The first entry is not sent. Its slot gathers its negation: the sum of the others, less ξ.
            calldatacopy(add(row, 0x20), add(add(proof, 0x140), mul(j, sub(length, 0x20))), sub(length, 0x20))
            let to := add(mload(add(batch, 0x120)), mul(add(j, 1), length))

            // An entry adds f·(linear + square·f). The scalars of A, C and D are w1, w2·ξ and w2.
            let scalars := mload(add(batch, 0x1a0))
            let linear := addmod(mload(add(scalars, 0x40)), mload(add(scalars, 0x80)), N)
            let square := sub(N, mload(add(scalars, 0xa0)))
            mstore(row, sub(N, mload(add(scalars, 0x140))))
            for { let from := add(row, sub(length, 0x20)) } gt(from, row) { from := sub(from, 0x20) } {
                let entry := mload(from)
                if gt(sub(entry, 1), sub(N, 2)) {
                    mstore(0, INVALID_SIGNATURE)
                    revert(0, 4)
                }
                mstore(row, addmod(mload(row), entry, N))
                mstore(to, addmod(mload(to), mulmod(entry, addmod(linear, mulmod(square, entry, N), N), N), N))
                to := sub(to, 0x20)
            }
            let first := sub(N, mload(row))
            mstore(row, first)
            mstore(to, addmod(mload(to), mulmod(first, addmod(linear, mulmod(square, first, N), N), N), N))
        }
    }

    // Adds w3·f[0][i]·f[1][j] to the scalar of each place i + n·j. That is n² products, so rows are unrolled.
    function _addToPlaces(Batch memory batch) private pure {
        assembly ("memory-safe") {
            function addProduct(place, factor, entry) {
                mstore(place, addmod(mload(place), mulmod(factor, mload(entry), N), N))
            }
            let length := shl(5, mload(add(batch, 0x100)))
            let low := add(mload(add(batch, 0x160)), 0x20)
            // The scalar of X0 is w3.
            let w3 := mload(add(mload(add(batch, 0x1a0)), 0xc0))
            let to := add(mload(add(batch, 0x140)), 0x20)
            for { let j := 0 } lt(j, length) { j := add(j, 0x20) } {
                let factor := mulmod(w3, mload(add(add(low, 0x200), j)), N)
                addProduct(to, factor, low)
                addProduct(add(to, 0x20), factor, add(low, 0x20))
                addProduct(add(to, 0x40), factor, add(low, 0x40))
                addProduct(add(to, 0x60), factor, add(low, 0x60))
                if gt(length, 0x80) {
                    addProduct(add(to, 0x80), factor, add(low, 0x80))
                    addProduct(add(to, 0xa0), factor, add(low, 0xa0))
                    addProduct(add(to, 0xc0), factor, add(low, 0xc0))
                    addProduct(add(to, 0xe0), factor, add(low, 0xe0))
                }
                if gt(length, 0x100) {
                    addProduct(add(to, 0x100), factor, add(low, 0x100))
                    addProduct(add(to, 0x120), factor, add(low, 0x120))
                    addProduct(add(to, 0x140), factor, add(low, 0x140))
                    addProduct(add(to, 0x160), factor, add(low, 0x160))
                    addProduct(add(to, 0x180), factor, add(low, 0x180))
                    addProduct(add(to, 0x1a0), factor, add(low, 0x1a0))
                    addProduct(add(to, 0x1c0), factor, add(low, 0x1c0))
                    addProduct(add(to, 0x1e0), factor, add(low, 0x1e0))
                }
                to := add(to, length)
            }
        }
    }

    // Subtracts the keys, the generators and U, by adding the points with odd y, and adds G.
    function _addShared(Batch memory batch, uint256 tagBase, uint256[] calldata keys) private view {
        (uint256 n, uint256 last, uint256[] memory ofPlaces) = (batch.n, keys.length - 1, batch.ofPlaces);
        for (uint256 k = keys.length; k < n * n; ++k) {
            ofPlaces[last] = addmod(ofPlaces[last], ofPlaces[k], N);
        }
        _addAll(batch, ofPlaces, keys, ALL_ODD);

        uint256[] memory xs = new uint256[](2 * n);
        for (uint256 i = 0; i < n; ++i) {
            (xs[i], xs[n + i]) = (_generator(1 + i), _generator(1 + MAX_RADIX + i));
        }
        _addAll(batch, batch.ofMatrix, xs, ALL_ODD);

        uint256[] memory scalars = batch.scalars;
        xs = new uint256[](3);
        (scalars[0], scalars[1], scalars[2]) = (batch.ofH, batch.ofU, batch.ofG);
        (xs[0], xs[1], xs[2]) = (_generator(0), tagBase, G_X);
        // G has even y.
        _addAll(batch, scalars, xs, 3);
    }

    // Adds scalars[k]·Q to the sum for each point Q with the x xs[k] and the parity in bit k of `parities`.
    // A zero scalar adds nothing, and takes no witness.
    //
    // ecrecover(0, parity, x, scalar·x) is the address of the product. Its witness is its x, and the slope of
    // the line to it from the sum.
    function _addAll(Batch memory batch, uint256[] memory scalars, uint256[] memory xs, uint256 parities)
        private
        view
    {
        bool valid = true;
        assembly ("memory-safe") {
            let m := mload(0x40)
            mstore(m, 0)
            for { let end := add(xs, shl(5, mload(xs))) } lt(xs, end) { parities := shr(1, parities) } {
                xs := add(xs, 0x20)
                scalars := add(scalars, 0x20)
                if iszero(mload(scalars)) { continue }
                mstore(add(m, 0x20), add(27, and(parities, 1)))
                mstore(add(m, 0x40), mload(xs))
                mstore(add(m, 0x60), mulmod(mload(scalars), mload(xs), N))
                // ecrecover answers with no data for an x that is no point, and so does a call out of gas.
                pop(staticcall(gas(), 1, m, 0x80, add(m, 0x60), 0x20))

                let slope := mload(add(batch, 0x40))
                mstore(add(batch, 0x40), add(slope, 0x40))
                let x := calldataload(slope)
                slope := calldataload(add(slope, 0x20))

                // The point on the line at x must have the product's address, which also makes it reduced and
                // on the curve. At the sum's own x every slope would fit.
                let y := addmod(mload(add(batch, 0x20)), mulmod(slope, addmod(x, sub(P, mload(batch)), P), P), P)
                mstore(0, x)
                mstore(0x20, y)
                valid := and(valid, iszero(shl(96, xor(keccak256(0, 0x40), mload(add(m, 0x60))))))
                valid := and(valid, and(shr(5, returndatasize()), gt(lt(slope, P), eq(x, mload(batch)))))

                // The new sum is the line's third point, mirrored.
                mstore(batch, addmod(mulmod(slope, slope, P), sub(P, addmod(x, mload(batch), P)), P))
                mstore(add(batch, 0x20), addmod(mulmod(slope, addmod(x, sub(P, mload(batch)), P), P), sub(P, y), P))
            }
        }
        if (!valid) revert InvalidSignature();
    }

    // Returns the parities of the points of the proof at a calldata offset. No bit above them may be set.
    function _parities(uint256 proof) private pure returns (uint256 parities) {
        assembly ("memory-safe") {
            parities := shr(PAYLOAD_BITS, calldataload(proof))
        }
        if (parities >> POINTS != 0) revert InvalidSignature();
    }

    function _offset(uint256[] calldata words) private pure returns (uint256 offset) {
        assembly ("memory-safe") {
            offset := words.offset
        }
    }

    // Returns the x of H for index 0, and that of G[j][i] for 1 + 16·j + i.
    function _generator(uint256 index) private pure returns (uint256) {
        return Ring.baseCandidate(GENERATOR_TAG, index, (GENERATOR_ATTEMPTS >> (4 * index)) & 15);
    }

    function _radix(uint256 ringSize) private pure returns (uint256 n) {
        n = 2;
        while (n * n < ringSize) ++n;
    }
}
