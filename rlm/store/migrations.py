"""The store's schema, as numbered steps. A released step never changes: add another."""

MIGRATIONS: tuple[str, ...] = (
    # 1: the world
    """
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY,
        name TEXT,
        alias TEXT UNIQUE,              -- how rlm finds a session that it made itself
        config TEXT NOT NULL,
        created_at REAL NOT NULL,
        used_at REAL NOT NULL,
        closed_at REAL,
        revision INTEGER NOT NULL DEFAULT 0,    -- rises whenever the set of current documents changes
        tool_calls INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX sessions_by_name ON sessions (name);

    CREATE TABLE blobs (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        hash TEXT NOT NULL UNIQUE,
        size INTEGER NOT NULL,
        chars INTEGER NOT NULL,
        lines INTEGER NOT NULL
    );
    CREATE TABLE bodies (               -- small blobs; a large one is a file
        blob INTEGER PRIMARY KEY REFERENCES blobs ON DELETE CASCADE,
        body BLOB NOT NULL
    );
    CREATE TABLE checkpoints (
        blob INTEGER NOT NULL REFERENCES blobs ON DELETE CASCADE,
        char INTEGER NOT NULL,
        byte INTEGER NOT NULL,
        line INTEGER NOT NULL,
        PRIMARY KEY (blob, char)
    ) WITHOUT ROWID;
    CREATE INDEX checkpoints_by_line ON checkpoints (blob, line);

    CREATE TABLE documents (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        source TEXT NOT NULL,
        lineage TEXT,                   -- documents that share it are versions of one another
        current INTEGER NOT NULL,
        blob INTEGER NOT NULL REFERENCES blobs,
        stamp TEXT,                     -- while the source shows the same stamp, it need not be read again
        details TEXT NOT NULL,
        created_at REAL NOT NULL
    );
    CREATE INDEX documents_by_lineage ON documents (session, current, lineage);
    CREATE INDEX documents_by_blob ON documents (blob);

    CREATE TABLE spans (
        id TEXT PRIMARY KEY,
        document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
        start INTEGER NOT NULL,
        end INTEGER NOT NULL,
        hash TEXT NOT NULL,
        UNIQUE (document, start, end)
    );

    CREATE TABLE artifacts (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        span TEXT REFERENCES spans ON DELETE SET NULL,
        type TEXT NOT NULL,
        content TEXT NOT NULL,
        provenance TEXT,
        created_at REAL NOT NULL
    );
    CREATE INDEX artifacts_by_session ON artifacts (session);
    CREATE INDEX artifacts_by_span ON artifacts (span);
    """,
    # 2: runs and their journal
    """
    CREATE TABLE runs (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        question TEXT NOT NULL,
        created_at REAL NOT NULL,
        seconds REAL NOT NULL DEFAULT 0,
        status TEXT,
        setup TEXT NOT NULL,
        documents TEXT NOT NULL,        -- the versions that the run began with
        result TEXT
    );
    CREATE INDEX runs_by_session ON runs (session);

    CREATE TABLE calls (                -- one row for each attempt, written before it is sent
        id INTEGER PRIMARY KEY,
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        key TEXT NOT NULL,              -- a digest of the agent and the request
        occurrence INTEGER NOT NULL,
        agent TEXT NOT NULL,
        tier TEXT NOT NULL,
        model TEXT NOT NULL,
        state TEXT NOT NULL,            -- sent, ok, unusable, lost or refused
        measured INTEGER NOT NULL,      -- 0 while tokens and cost are the reservation
        input_tokens INTEGER NOT NULL,
        output_tokens INTEGER NOT NULL,
        cost REAL,
        started_at REAL NOT NULL,
        ended_at REAL,
        stop TEXT,
        error TEXT,
        prompt TEXT NOT NULL,           -- head and tail only
        reply TEXT
    );
    CREATE INDEX calls_by_key ON calls (run, key, occurrence);

    CREATE TABLE memos (                -- what a resumed run must see again: search results, tool results
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        key TEXT NOT NULL,
        value TEXT NOT NULL,
        PRIMARY KEY (run, key)
    );

    CREATE TABLE turns (
        id INTEGER PRIMARY KEY,
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        agent TEXT NOT NULL,
        number INTEGER NOT NULL,
        reply TEXT NOT NULL,
        cells TEXT NOT NULL,
        UNIQUE (run, agent, number)
    );
    """,
    # 3: what the server keeps
    """
    CREATE TABLE chunkings (
        document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
        strategy TEXT NOT NULL,
        spans TEXT NOT NULL,
        PRIMARY KEY (document, strategy)
    );

    CREATE TABLE trace (
        id INTEGER PRIMARY KEY,
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        entry TEXT NOT NULL
    );
    CREATE INDEX trace_by_session ON trace (session);
    """,
    # 4: where in its source a document's text was
    """
    CREATE TABLE marks (                -- each holds from its offset until the next
        document INTEGER NOT NULL REFERENCES documents ON DELETE CASCADE,
        char INTEGER NOT NULL,
        page INTEGER,
        label TEXT NOT NULL,
        row INTEGER,                    -- in a sheet, the row of the line that begins here
        PRIMARY KEY (document, char)
    ) WITHOUT ROWID;

    CREATE TABLE archives (
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        source TEXT NOT NULL,
        stamp TEXT NOT NULL,
        outcome TEXT NOT NULL,          -- the members that were loaded, and those that were skipped
        PRIMARY KEY (session, source)
    );
    """,
    # 5: the map's cache
    """
    CREATE TABLE answers (
        key BLOB PRIMARY KEY,           -- a digest of model, instruction, schema and text
        run TEXT NOT NULL,              -- the run that paid for it
        answer TEXT NOT NULL
    ) WITHOUT ROWID;
    """,
    # 6: what a report shows
    """
    ALTER TABLE runs ADD COLUMN limits TEXT;                        -- those in force, with defaults filled in
    ALTER TABLE runs ADD COLUMN resumes TEXT NOT NULL DEFAULT '[]'; -- the start and each resume, as [time, seconds run]
    ALTER TABLE calls ADD COLUMN turns TEXT NOT NULL DEFAULT '[]';  -- the turn of each agent, from the root down
    ALTER TABLE calls ADD COLUMN by_code INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE calls ADD COLUMN retry_of INTEGER;                  -- the first attempt at the same call

    CREATE TABLE reads (
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        document INTEGER NOT NULL,      -- no reference, as it may be deleted while the run goes on
        use TEXT NOT NULL,
        spans TEXT NOT NULL,
        coarse INTEGER NOT NULL,
        PRIMARY KEY (run, document, use)
    );
    """,
    # 7: batch queues
    """
    CREATE TABLE batches (
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        name TEXT PRIMARY KEY,
        tier TEXT NOT NULL,
        state TEXT NOT NULL,
        id TEXT,                        -- the provider's
        calls INTEGER NOT NULL,
        size INTEGER NOT NULL,
        offered_at REAL NOT NULL
    );

    CREATE TABLE asked (
        run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE,
        key BLOB NOT NULL,              -- an item's, as in answers
        call INTEGER NOT NULL,
        id TEXT,                        -- the item's within its pack
        PRIMARY KEY (run, key, call)
    ) WITHOUT ROWID;
    """,
    # 8: versions share what they have in common
    """
    CREATE TABLE files (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        name TEXT NOT NULL UNIQUE,
        head TEXT,                      -- a digest of its first bytes, filled in when it is first needed
        size INTEGER NOT NULL           -- the bytes that never change
    );
    CREATE INDEX files_by_head ON files (head);

    CREATE TABLE extents (              -- a large blob is the start of a file, and then a tail
        blob INTEGER PRIMARY KEY REFERENCES blobs ON DELETE CASCADE,
        file INTEGER NOT NULL REFERENCES files,
        size INTEGER NOT NULL,
        tail TEXT NOT NULL
    );
    CREATE INDEX extents_by_file ON extents (file, size);

    INSERT INTO files SELECT id, hash, NULL, size FROM blobs WHERE size > 65536;
    INSERT INTO extents SELECT id, id, size, '' FROM files;

    ALTER TABLE checkpoints RENAME TO old_checkpoints;
    CREATE TABLE checkpoints (
        file INTEGER NOT NULL REFERENCES files ON DELETE CASCADE,
        char INTEGER NOT NULL,
        byte INTEGER NOT NULL,
        line INTEGER NOT NULL,
        PRIMARY KEY (file, char)
    ) WITHOUT ROWID;
    INSERT INTO checkpoints SELECT * FROM old_checkpoints;
    DROP TABLE old_checkpoints;
    CREATE INDEX checkpoints_by_line ON checkpoints (file, line);

    ALTER TABLE bodies ADD COLUMN base INTEGER;     -- a longer blob, whose body begins with this one's
    CREATE INDEX bodies_by_base ON bodies (base) WHERE base IS NOT NULL;
    """,
    # 9: small spans under one id
    """
    CREATE TABLE packs (
        id TEXT PRIMARY KEY,
        session TEXT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        spans TEXT NOT NULL
    );
    CREATE INDEX packs_by_session ON packs (session);
    ALTER TABLE artifacts ADD COLUMN pack TEXT;     -- in place of span
    """,
    # 10: thinking
    """
    ALTER TABLE calls ADD COLUMN thinking_tokens INTEGER NOT NULL DEFAULT 0;    -- a part of output_tokens
    ALTER TABLE calls ADD COLUMN thought TEXT;      -- what later turns send back, as JSON
    """,
    # 11: a run keeps its answers when a fresh one replaces them
    """
    ALTER TABLE answers ADD COLUMN kept_at REAL NOT NULL DEFAULT 0;
    CREATE TABLE old_answers (
        key BLOB NOT NULL,
        run TEXT NOT NULL,
        answer TEXT NOT NULL,
        kept_at REAL NOT NULL,
        PRIMARY KEY (key, run)
    ) WITHOUT ROWID;
    """,
)
