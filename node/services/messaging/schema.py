"""The tables of messages. Steps are only ever appended."""

SCHEMA = (
    """
    CREATE TABLE bodies (event BLOB PRIMARY KEY, content BLOB NOT NULL);
    CREATE TABLE arriving (event BLOB PRIMARY KEY);
    CREATE TABLE receipts (event BLOB NOT NULL, by TEXT NOT NULL, block BLOB NOT NULL, PRIMARY KEY (event, by));
    CREATE TABLE stamps (subject BLOB PRIMARY KEY, salt BLOB NOT NULL, stamp BLOB);
    CREATE INDEX stamps_waiting ON stamps (subject) WHERE stamp IS NULL;
    CREATE TABLE heard (party INTEGER NOT NULL, wire_id TEXT NOT NULL, event BLOB NOT NULL UNIQUE,
        PRIMARY KEY (party, wire_id));
    CREATE TABLE idempotency_keys (key TEXT PRIMARY KEY, event BLOB NOT NULL UNIQUE);
    CREATE TABLE tokens (subject BLOB NOT NULL, url TEXT NOT NULL, salt BLOB NOT NULL, reply BLOB NOT NULL,
        PRIMARY KEY (subject, url));
    CREATE TABLE late (event BLOB PRIMARY KEY);
    CREATE TABLE cuts (space TEXT NOT NULL, author TEXT NOT NULL, event BLOB NOT NULL,
        PRIMARY KEY (space, author, event));
    CREATE TABLE seating (space TEXT NOT NULL, member TEXT NOT NULL, seat BLOB NOT NULL, event BLOB NOT NULL,
        author TEXT NOT NULL, void INTEGER NOT NULL, UNIQUE (event, member));
    CREATE INDEX seating_by_space ON seating (space);
    CREATE TABLE wanted (event BLOB PRIMARY KEY, party INTEGER NOT NULL);
    CREATE TABLE asked (event BLOB NOT NULL REFERENCES wanted ON DELETE CASCADE, peer INTEGER NOT NULL,
        PRIMARY KEY (event, peer));
    CREATE TABLE asking (party INTEGER NOT NULL, peer INTEGER NOT NULL, mutual INTEGER NOT NULL,
        letter TEXT NOT NULL, PRIMARY KEY (party, peer, mutual));
    CREATE TABLE messages (
        number INTEGER PRIMARY KEY AUTOINCREMENT, event BLOB NOT NULL UNIQUE, party INTEGER NOT NULL,
        author INTEGER, time INTEGER NOT NULL, signed INTEGER NOT NULL, unread INTEGER NOT NULL,
        void INTEGER NOT NULL, short TEXT NOT NULL, height INTEGER NOT NULL, cancelled INTEGER NOT NULL);
    CREATE INDEX messages_in_order ON messages (party, signed, height, event);
    CREATE INDEX messages_by_short ON messages (short);
    CREATE INDEX messages_unread ON messages (number) WHERE unread;
    """,
    """
    CREATE INDEX messages_unread_in_order ON messages (party, signed, height, event) WHERE unread AND NOT void;
    CREATE TABLE unread_counts (party INTEGER PRIMARY KEY, count INTEGER NOT NULL);
    INSERT INTO unread_counts SELECT party, count(*) FROM messages WHERE unread AND NOT void GROUP BY party;
    CREATE TRIGGER unread_added AFTER INSERT ON messages WHEN new.unread AND NOT new.void BEGIN
        INSERT INTO unread_counts VALUES (new.party, 1) ON CONFLICT DO UPDATE SET count = count + 1;
    END;
    CREATE TRIGGER unread_changed AFTER UPDATE OF unread, void ON messages BEGIN
        INSERT INTO unread_counts
        VALUES (new.party, (new.unread AND NOT new.void) - (old.unread AND NOT old.void))
        ON CONFLICT DO UPDATE SET count = count + excluded.count;
    END;
    """,
    """
    CREATE INDEX messages_by_time ON messages (party, time);
    CREATE INDEX messages_void ON messages (party) WHERE void;
    CREATE INDEX wanted_by_party ON wanted (party);
    """,
    """
    CREATE INDEX messages_received ON messages (time) WHERE author IS NOT NULL;
    """,
)
