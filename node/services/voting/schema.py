"""The voting service's tables. Whatever says something (blocks, states, names, links) is sealed."""

SCHEMA = (
    """
    CREATE TABLE communities (id INTEGER PRIMARY KEY, cid BLOB NOT NULL UNIQUE, host TEXT NOT NULL,
        since REAL NOT NULL, state BLOB NOT NULL, memory BLOB NOT NULL, standing TEXT NOT NULL,
        gone INTEGER NOT NULL DEFAULT 0, decided REAL NOT NULL DEFAULT 0, stirred REAL NOT NULL DEFAULT 0,
        heard INTEGER NOT NULL DEFAULT 0, heard_from TEXT, lacked BLOB, wanted BLOB);
    CREATE TABLE community_blocks (id INTEGER PRIMARY KEY AUTOINCREMENT, community INTEGER NOT NULL,
        cid BLOB NOT NULL, type TEXT, kind TEXT, author TEXT, device BLOB, number INTEGER, proposal BLOB,
        arrived REAL NOT NULL, live INTEGER, checkpoint INTEGER, account TEXT NOT NULL,
        size INTEGER NOT NULL, block BLOB NOT NULL, UNIQUE (community, cid));
    CREATE INDEX community_blocks_live ON community_blocks (community) WHERE live;
    CREATE INDEX community_blocks_by_proposal ON community_blocks (community, proposal, kind);
    CREATE INDEX community_blocks_by_device ON community_blocks (community, device, type, number);
    CREATE INDEX community_blocks_loose ON community_blocks (community, account, size) WHERE checkpoint IS NULL;
    CREATE TABLE community_people (community INTEGER NOT NULL, did TEXT NOT NULL, name BLOB NOT NULL,
        PRIMARY KEY (community, did));
    CREATE TABLE community_files (holder BLOB PRIMARY KEY, community INTEGER NOT NULL, size INTEGER NOT NULL,
        blob BLOB NOT NULL);
    CREATE TABLE endings (community INTEGER NOT NULL, proposal BLOB PRIMARY KEY, checkpoint INTEGER NOT NULL,
        ended BLOB NOT NULL);
    CREATE TABLE seats (invitation TEXT PRIMARY KEY, community INTEGER NOT NULL, did TEXT, seat BLOB NOT NULL);
    CREATE TABLE offers (proposal BLOB PRIMARY KEY, state TEXT NOT NULL, decided REAL NOT NULL);
    CREATE TABLE notices (id INTEGER PRIMARY KEY AUTOINCREMENT, community INTEGER NOT NULL,
        proposal BLOB NOT NULL, kind TEXT NOT NULL, about TEXT NOT NULL, time REAL NOT NULL,
        text BLOB NOT NULL, told INTEGER NOT NULL DEFAULT 0, UNIQUE (community, proposal, kind, about));
    """,
    """
    CREATE INDEX community_proposals ON community_blocks (kind, community, cid) WHERE cid = proposal;
    """,
)
