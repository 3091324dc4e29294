import hashlib
import json

import pytest

from isletguard.core.errors import StorageError
from isletguard.ledger.errors import LedgerError
from isletguard.ledger.ipfs.kubo import Kubo
from isletguard.ledger.ipfs.store import ContentStore
from isletguard.ledger.ipfs.unixfs import CHUNK_BYTES, LINKS_PER_NODE, cid_of, cid_of_sha256
from tests.ledger.fake_node import serve


def content(size, seed=b"cid-vector"):
    return hashlib.shake_256(seed).digest(size)


def test_cids_equal_the_vectors(shared):
    vectors = json.loads((shared / "vectors" / "kubo_cids.json").read_text())["vectors"]
    assert [cid_of(content(vector["size"])) for vector in vectors] == [v["cidv1_raw_leaves"] for v in vectors]


def test_one_chunk_has_the_cid_of_its_hash():
    assert cid_of(b"") == "bafkreihdwdcefgh4dqkjv67uzcmw7ojee6xedzdetojuzjevtenxquvyku"
    assert cid_of_sha256(hashlib.sha256(content(CHUNK_BYTES)).digest()) == cid_of(content(CHUNK_BYTES))


@pytest.mark.parametrize("size", [1, 3 * CHUNK_BYTES + 1])
def test_the_store_keeps_plain_files_and_notices_a_changed_byte(tmp_path, size):
    store = ContentStore(tmp_path / "store")
    cid = store.put(content(size))
    assert store.get(cid) == store.path(cid).read_bytes() == content(size)
    assert store.cids() == [cid]
    store.path(cid).write_bytes(content(size)[:-1] + bytes([content(size)[-1] ^ 1]))
    with pytest.raises(LedgerError, match="no longer matches"):
        store.get(cid)


def test_the_store_names_what_it_cannot_give(tmp_path):
    store = ContentStore(tmp_path)
    with pytest.raises(StorageError, match="No such file"):
        store.get(cid_of(b"absent"))
    with pytest.raises(LedgerError, match="not a base32 CIDv1"):
        store.get("../wallet.json")
    with pytest.raises(LedgerError, match="nothing to export"):
        store.export_car(tmp_path / "empty.car")


@pytest.mark.parametrize("size", [0, 25_161, CHUNK_BYTES, CHUNK_BYTES + 1, LINKS_PER_NODE * CHUNK_BYTES + 1])
def test_kubo_pins_under_our_cid(kubo, size):
    client = Kubo(kubo.url)
    cid = client.pin(content(size))
    assert cid == cid_of(content(size)) and client.get(cid) == content(size)
    assert kubo.run("pin", "ls", "--type=recursive", cid).split() == [cid.encode(), b"recursive"]


def test_kubo_imports_our_car_file(kubo, tmp_path):
    store = ContentStore(tmp_path / "store")
    # More roots than one CBOR byte counts, and one file with a repeated chunk.
    contents = [*(content(size, b"car") for size in range(1, 30)), content(CHUNK_BYTES, b"car") * 2 + b"end"]
    cids = [store.put(item) for item in contents]
    client = Kubo(kubo.url)
    with pytest.raises(LedgerError, match="refused the request"):
        client.get(cids[-1])
    store.export_car(tmp_path / "store.car")
    kubo.run("dag", "import", tmp_path / "store.car")
    assert [client.get(cid) for cid in cids] == contents
    assert set(cids) <= set(kubo.run("pin", "ls", "--type=recursive").decode().split())


def test_an_ipfs_node_is_not_trusted():
    with serve(lambda *_: (200, json.dumps({"Hash": cid_of(b"other"), "Name": ""}).encode())) as url:
        with pytest.raises(LedgerError, match="stored the content as"):
            Kubo(url).pin(b"model")
        with pytest.raises(LedgerError, match="content that is not"):
            Kubo(url).get(cid_of(b"model"))


def test_an_absent_or_misnamed_ipfs_node(no_server_url):
    with pytest.raises(LedgerError, match="is down"):
        Kubo(no_server_url)
    for address in ("127.0.0.1:5001", "/nonsense", no_server_url + "/webui"):
        with pytest.raises(LedgerError, match="looks like"):
            Kubo(address)
    with serve(lambda *_: (404, b"not found")) as url, pytest.raises(LedgerError, match="Kubo's RPC API"):
        Kubo(url)
