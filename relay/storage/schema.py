"""The tables, in PostgreSQL's spelling. A release only ever appends a step."""

STEPS = [
    """
    CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
    CREATE TABLE urls (url TEXT PRIMARY KEY);

    CREATE TABLE accounts (
        id TEXT PRIMARY KEY,
        did TEXT NOT NULL,
        enrolled BIGINT NOT NULL,
        last_seq BIGINT NOT NULL DEFAULT 0,
        messages BIGINT NOT NULL DEFAULT 0,
        bytes BIGINT NOT NULL DEFAULT 0,
        banned BIGINT NOT NULL DEFAULT 0
    );
    CREATE TABLE addresses (id TEXT PRIMARY KEY, account TEXT NOT NULL, did TEXT NOT NULL);
    CREATE INDEX addresses_by_account ON addresses (account, id);
    CREATE TABLE mail (
        account TEXT NOT NULL,
        seq BIGINT NOT NULL,
        nonce TEXT NOT NULL,
        address TEXT NOT NULL,
        accepted BIGINT NOT NULL,
        expires BIGINT NOT NULL,
        size BIGINT NOT NULL,
        envelope BYTEA NOT NULL,
        PRIMARY KEY (account, seq)
    );
    CREATE INDEX mail_by_expiry ON mail (expires);

    CREATE TABLE log (id TEXT NOT NULL, size BIGINT NOT NULL);
    INSERT INTO log VALUES ('', 0);
    CREATE TABLE hashes (place BIGINT PRIMARY KEY, hash BYTEA NOT NULL);
    CREATE TABLE cosigned (origin TEXT PRIMARY KEY, size BIGINT NOT NULL, root BYTEA NOT NULL);
    """,
    """
    CREATE TABLE mirrors (
        id TEXT PRIMARY KEY,
        did TEXT NOT NULL,
        account TEXT NOT NULL UNIQUE,
        opened BIGINT NOT NULL,
        used BIGINT NOT NULL,
        last_seq BIGINT NOT NULL DEFAULT 0,
        bytes BIGINT NOT NULL DEFAULT 0,
        mark TEXT NOT NULL,
        log BYTEA NOT NULL
    );
    CREATE INDEX mirrors_by_use ON mirrors (used);
    CREATE TABLE mirror_keys (
        key TEXT NOT NULL,
        mirror TEXT NOT NULL,
        role TEXT NOT NULL,
        account TEXT NOT NULL,
        overdraft BIGINT NOT NULL DEFAULT 0,
        PRIMARY KEY (key, mirror)
    );
    CREATE INDEX mirror_keys_by_mirror ON mirror_keys (mirror);
    CREATE TABLE mirror_objects (
        mirror TEXT NOT NULL,
        seq BIGINT NOT NULL,
        name TEXT NOT NULL,
        size BIGINT NOT NULL,
        accepted BIGINT NOT NULL,
        author BYTEA NOT NULL,
        mark TEXT NOT NULL,
        data BYTEA NOT NULL,
        PRIMARY KEY (mirror, seq),
        UNIQUE (mirror, name)
    );
    """,
    "CREATE TABLE witnessed (origin_hash TEXT PRIMARY KEY, note TEXT NOT NULL);",
]
