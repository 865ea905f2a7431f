"""Sharing at the command line, with real processes."""

import pytest


@pytest.mark.long
def test_grant_use_and_revoke(users, tmp_path):
    alice, bob = users
    with alice.serving():
        alice.run("store", "put", "/docs/a.json", stdin=b'{"n": 1}')
        given = alice.json("store", "grant", "bob", "/docs/", "--can", "read,write", "--expires", "7d")
        assert alice.error(2, "store", "grant", "bob", "/docs", "--can", "admin")
        assert [(g["id"], g["prefix"]) for g in bob.json("store", "shared")] == [(given["id"], "/docs")]
        bob.run("store", "put", "/docs/sub/b", "--to", "alice", stdin=b"from bob")
        bob.run("store", "get", "/docs", "--from", "alice", "-r", "-o", tmp_path / "out")
        assert (tmp_path / "out" / "sub" / "b").read_bytes() == b"from bob"
    assert bob.json("store", "get", "/docs/a.json", "--from", "alice", "--queue")["status"] == "queued"
    assert alice.json("store", "audit")[-1]["operation"] == "get"
    assert bob.run("store", "get", "/docs/a.json", "--from", "alice") == '{"n": 1}'
    assert "Revoked bob's grant on /docs" in alice.run("store", "revoke", given["id"])
    assert bob.error(3, "store", "ls", "/docs", "--from", "alice", "--queue")
    assert [visit["path"] for visit in alice.json("store", "audit", "--denied")] == ["/docs"]
