// SPDX-License-Identifier: Apache-2.0
pragma solidity ^0.8.24;

/// For tests: a recipient or relayer that calls its payer back, refuses ether, or burns all its gas.
contract Payee {
    bool private _refusing;
    bool private _burning;
    bytes private _callback;
    bool public reentered;
    bytes4 public refusal;

    function behave(bool refusing, bool burning) external {
        (_refusing, _burning) = (refusing, burning);
    }

    function callBackWith(bytes calldata data) external {
        _callback = data;
    }

    function forward(address to, bytes calldata data) external {
        (bool done,) = to.call(data);
        require(done);
    }

    receive() external payable {
        require(!_refusing);
        if (_burning) {
            assembly {
                invalid()
            }
        }
        bytes memory data = _callback;
        if (data.length == 0) return;
        delete _callback;
        (bool done, bytes memory answer) = msg.sender.call(data);
        (reentered, refusal) = (done, bytes4(answer));
    }
}
