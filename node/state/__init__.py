"""The tables that all services share. Each module wraps some of them for the length of one transaction.

Handlers reach them through their `Context`. Nothing here asks the gate or touches the network.
"""

SCHEMA = (
    """
    CREATE TABLE me (one INTEGER PRIMARY KEY CHECK (one = 1), name TEXT NOT NULL, device BLOB NOT NULL,
        card BLOB NOT NULL, sheet TEXT NOT NULL);
    CREATE TABLE my_addresses (address TEXT PRIMARY KEY, device BLOB NOT NULL);
    CREATE TABLE relays (url TEXT PRIMARY KEY, did TEXT NOT NULL, endpoint TEXT NOT NULL,
        routing_did TEXT NOT NULL, notary_key TEXT, max_message INTEGER, token TEXT,
        registered TEXT, registered_at REAL NOT NULL, retires REAL, device BLOB);
    CREATE TABLE vouched (host TEXT NOT NULL, port INTEGER NOT NULL, why TEXT NOT NULL,
        PRIMARY KEY (host, port, why));

    CREATE TABLE parties (id INTEGER PRIMARY KEY AUTOINCREMENT, did TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
        state TEXT NOT NULL, since REAL NOT NULL, card BLOB, invitation TEXT, knows_me_as TEXT,
        folded TEXT NOT NULL UNIQUE, settled INTEGER NOT NULL DEFAULT 0,
        decided REAL NOT NULL DEFAULT 0, named REAL NOT NULL DEFAULT 0);
    INSERT INTO parties (id, did, name, state, since, folded, settled)
        VALUES (0, '', 'your other devices', 'devices', 0, '', 1);
    CREATE TABLE former_dids (did TEXT PRIMARY KEY, party INTEGER NOT NULL REFERENCES parties ON DELETE CASCADE);
    CREATE TABLE roles (party INTEGER NOT NULL REFERENCES parties, role TEXT NOT NULL, why TEXT NOT NULL,
        PRIMARY KEY (party, role, why));
    CREATE TABLE held (id INTEGER PRIMARY KEY AUTOINCREMENT, party INTEGER REFERENCES parties ON DELETE CASCADE,
        name TEXT NOT NULL, arrived REAL NOT NULL, size INTEGER NOT NULL, envelope BLOB NOT NULL,
        UNIQUE (party, name));
    CREATE TABLE rejections (id INTEGER PRIMARY KEY, time REAL NOT NULL, sender TEXT, reason TEXT NOT NULL);

    CREATE TABLE letters (id TEXT PRIMARY KEY, message BLOB NOT NULL);
    CREATE TABLE deliveries (id INTEGER PRIMARY KEY AUTOINCREMENT, letter TEXT NOT NULL,
        party INTEGER NOT NULL REFERENCES parties, device BLOB NOT NULL, until TEXT NOT NULL,
        status TEXT NOT NULL, reason TEXT, created REAL NOT NULL, expires REAL NOT NULL, due REAL,
        failures INTEGER NOT NULL DEFAULT 0, relayed INTEGER NOT NULL DEFAULT 0, UNIQUE (letter, party, device));
    CREATE INDEX deliveries_due ON deliveries (party, due) WHERE due IS NOT NULL;
    CREATE INDEX deliveries_unreceipted ON deliveries (created)
        WHERE until = 'receipt' AND (due IS NOT NULL OR status IN ('refused', 'expired'));
    CREATE TABLE failing_urls (url TEXT PRIMARY KEY, failures INTEGER NOT NULL, until REAL NOT NULL);

    CREATE TABLE timers (action TEXT NOT NULL, arguments BLOB NOT NULL, due REAL NOT NULL,
        attempts INTEGER NOT NULL DEFAULT 0, asked REAL, PRIMARY KEY (action, arguments));
    CREATE INDEX timers_due ON timers (due);
    CREATE TABLE settings (key TEXT PRIMARY KEY, value TEXT NOT NULL, time REAL NOT NULL);

    CREATE TABLE chunks (name BLOB PRIMARY KEY, size INTEGER NOT NULL, sealed BLOB, file TEXT);
    CREATE TABLE holds (holder BLOB NOT NULL, name BLOB NOT NULL, cid BLOB NOT NULL, size INTEGER NOT NULL,
        have INTEGER NOT NULL, reuse INTEGER NOT NULL, UNIQUE (holder, name));
    CREATE INDEX holds_by_name ON holds (name, have);
    CREATE INDEX holds_missing ON holds (holder) WHERE NOT have;
    CREATE TABLE released (file TEXT PRIMARY KEY);
    CREATE TABLE uploads (upload TEXT NOT NULL, number INTEGER NOT NULL, cid BLOB NOT NULL,
        size INTEGER NOT NULL, time REAL NOT NULL, PRIMARY KEY (upload, number));
    CREATE TABLE pulls (holder BLOB NOT NULL, party INTEGER NOT NULL, request BLOB NOT NULL,
        then_action TEXT, then_arguments BLOB, expires REAL NOT NULL, device BLOB, trouble TEXT,
        failures INTEGER NOT NULL DEFAULT 0, due REAL NOT NULL DEFAULT 0, UNIQUE (holder, party));
    CREATE INDEX pulls_by_party ON pulls (party);
    CREATE TABLE pulling (letter TEXT PRIMARY KEY, holder BLOB NOT NULL, party INTEGER NOT NULL, name BLOB NOT NULL);
    CREATE TABLE changes (number INTEGER PRIMARY KEY AUTOINCREMENT, kind TEXT NOT NULL, key BLOB NOT NULL,
        origin BLOB);
    CREATE INDEX changes_by_item ON changes (kind, key);

    CREATE TABLE policies (id INTEGER PRIMARY KEY, adopted REAL NOT NULL, text BLOB NOT NULL);
    CREATE TABLE decisions (seq INTEGER PRIMARY KEY AUTOINCREMENT, entry BLOB NOT NULL, hash BLOB NOT NULL);
    """,
    """
    CREATE TABLE pending (id INTEGER PRIMARY KEY AUTOINCREMENT, key BLOB NOT NULL UNIQUE, principal TEXT NOT NULL,
        peer INTEGER NOT NULL, state TEXT NOT NULL, asked REAL NOT NULL, expires REAL NOT NULL,
        times INTEGER NOT NULL, why TEXT NOT NULL, opposed INTEGER NOT NULL, sealed BLOB NOT NULL);
    CREATE TABLE consulted (principal TEXT NOT NULL, peer INTEGER NOT NULL, time REAL NOT NULL);
    """,
    """
    CREATE TABLE policy_tree (policy INTEGER PRIMARY KEY, digest BLOB NOT NULL, tree BLOB NOT NULL);
    CREATE TABLE snapshot (id INTEGER PRIMARY KEY CHECK (id = 1), approved REAL NOT NULL, digest BLOB NOT NULL,
        data BLOB NOT NULL);
    """,
    """
    ALTER TABLE pulls ADD COLUMN express INTEGER;
    CREATE TABLE consigned (letter TEXT NOT NULL REFERENCES pulling ON DELETE CASCADE, name BLOB NOT NULL,
        PRIMARY KEY (letter, name));
    """,
    """
    CREATE INDEX deliveries_by_due ON deliveries (due, party) WHERE due IS NOT NULL;
    CREATE INDEX deliveries_queued ON deliveries (party) WHERE status = 'queued';
    CREATE INDEX deliveries_under_way ON deliveries (letter) WHERE due IS NOT NULL;
    CREATE INDEX parties_by_state ON parties (state);
    CREATE INDEX parties_unsettled ON parties (id) WHERE NOT settled;
    CREATE INDEX former_dids_by_party ON former_dids (party);
    CREATE INDEX roles_by_reason ON roles (why);
    CREATE INDEX vouched_by_reason ON vouched (why);
    """,
    """
    CREATE TABLE pruned (one INTEGER PRIMARY KEY CHECK (one = 1), seq INTEGER NOT NULL, hash BLOB NOT NULL);
    -- An upgrade drops nothing: a log that was begun with no retention keeps all until its owner chooses one.
    INSERT INTO settings SELECT 'gate.retention', 'forever', 0 WHERE EXISTS (SELECT 1 FROM decisions);
    ALTER TABLE decisions ADD COLUMN json TEXT AS (iif(json_valid(CAST(entry AS TEXT)), CAST(entry AS TEXT), NULL));
    ALTER TABLE decisions ADD COLUMN principal TEXT AS (json_extract(json, '$.principal'));
    ALTER TABLE decisions ADD COLUMN denied INTEGER AS (NOT json_extract(json, '$.permit'));
    ALTER TABLE decisions ADD COLUMN notable INTEGER AS (denied OR principal != 'system'
        AND (principal != 'owner' OR json_extract(json, '$.facts.effect') IS NOT 'read'));
    CREATE INDEX decisions_denied ON decisions (seq) WHERE denied;
    CREATE INDEX decisions_notable ON decisions (seq) WHERE notable;
    CREATE INDEX decisions_of_agents ON decisions (principal) WHERE principal GLOB 'agent:*';
    """,
)
