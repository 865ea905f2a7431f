"""The market's tables. Whatever says what a job is, or what came of it, is sealed in a `state` column."""

SCHEMA = (
    """
    CREATE TABLE market_credits (did TEXT PRIMARY KEY, credit INTEGER NOT NULL, decided REAL NOT NULL);
    CREATE TABLE market_ledger (id BLOB PRIMARY KEY, did TEXT NOT NULL, amount INTEGER NOT NULL,
        state BLOB NOT NULL);
    CREATE INDEX market_ledger_by_did ON market_ledger (did, amount);
    CREATE TABLE market_content (holder BLOB PRIMARY KEY, party INTEGER NOT NULL, size INTEGER NOT NULL,
        used REAL NOT NULL);
    CREATE TABLE market_uses (user BLOB NOT NULL, holder BLOB NOT NULL, PRIMARY KEY (user, holder));
    CREATE INDEX market_uses_by_holder ON market_uses (holder);

    CREATE TABLE market_offer (one INTEGER PRIMARY KEY CHECK (one = 1), number INTEGER NOT NULL,
        state BLOB NOT NULL);
    CREATE TABLE market_told (party INTEGER NOT NULL, device BLOB NOT NULL, what TEXT NOT NULL,
        version TEXT NOT NULL, letter TEXT NOT NULL, PRIMARY KEY (party, device, what));
    CREATE TABLE market_sales (id BLOB PRIMARY KEY, party INTEGER NOT NULL, stage TEXT NOT NULL,
        risk INTEGER NOT NULL, time REAL NOT NULL, state BLOB NOT NULL);
    CREATE INDEX market_sales_open ON market_sales (party, stage) WHERE stage != 'settled';
    CREATE INDEX market_sales_at_risk ON market_sales (party) WHERE risk;

    CREATE TABLE market_terms (party INTEGER NOT NULL, device BLOB NOT NULL, state BLOB NOT NULL,
        PRIMARY KEY (party, device));
    CREATE TABLE market_records (party INTEGER PRIMARY KEY, good INTEGER NOT NULL DEFAULT 0,
        bad INTEGER NOT NULL DEFAULT 0, silent INTEGER NOT NULL DEFAULT 0, cheated REAL NOT NULL DEFAULT 0,
        heard REAL NOT NULL DEFAULT 0, missed REAL NOT NULL DEFAULT 0);
    CREATE TABLE market_sent (party INTEGER NOT NULL, holder BLOB NOT NULL, PRIMARY KEY (holder, party));
    CREATE TABLE market_batches (id TEXT PRIMARY KEY, time REAL NOT NULL, state BLOB NOT NULL);
    CREATE TABLE market_entries (batch TEXT NOT NULL, key BLOB NOT NULL, job TEXT NOT NULL, name BLOB NOT NULL,
        PRIMARY KEY (batch, key));
    CREATE INDEX market_entries_by_job ON market_entries (job);
    CREATE TABLE market_jobs (id TEXT PRIMARY KEY, work BLOB NOT NULL, batch TEXT NOT NULL, stage TEXT NOT NULL,
        failed INTEGER NOT NULL, turn INTEGER NOT NULL, state BLOB NOT NULL);
    CREATE INDEX market_jobs_by_work ON market_jobs (work);
    CREATE INDEX market_jobs_by_stage ON market_jobs (stage, batch);
    CREATE INDEX market_jobs_by_turn ON market_jobs (turn);
    CREATE TABLE market_purchases (id BLOB PRIMARY KEY, job TEXT NOT NULL, batch TEXT NOT NULL,
        party INTEGER NOT NULL, stage TEXT NOT NULL, amount INTEGER NOT NULL, state BLOB NOT NULL);
    CREATE INDEX market_purchases_by_job ON market_purchases (job);
    CREATE INDEX market_purchases_by_batch ON market_purchases (batch, stage, amount);
    CREATE INDEX market_purchases_open ON market_purchases (party, stage, amount) WHERE stage != 'settled';
    """,
)
