"""The schema, as numbered steps. `user_version` counts the steps that a file has had. Only ever append.

Bodies are core's structs as JSON, less the fields that have their default. So a default never changes, and
a new field or value needs a step, if only an empty one: an older chatlab must refuse the file, not drop it.
"""

APPLICATION_ID = 0x636C6162  # "clab"

MIGRATIONS: tuple[str, ...] = (
    """
    CREATE TABLE conversations (
        key INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        created REAL NOT NULL,
        updated REAL NOT NULL,
        head INTEGER NOT NULL,
        length INTEGER NOT NULL,
        experiment TEXT NOT NULL,
        setup TEXT NOT NULL
    );
    CREATE INDEX conversations_by_age ON conversations (experiment, updated);

    CREATE TABLE messages (
        key INTEGER PRIMARY KEY,
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        id INTEGER NOT NULL,
        parent INTEGER NOT NULL,
        on_path INTEGER NOT NULL,
        left_at INTEGER NOT NULL DEFAULT 0,
        deleted INTEGER NOT NULL,
        streaming INTEGER NOT NULL,
        body TEXT NOT NULL,
        UNIQUE (conversation, id)
    );
    CREATE INDEX transcript ON messages (conversation, id) WHERE on_path AND NOT deleted;
    CREATE INDEX children ON messages (conversation, parent, id);
    CREATE INDEX unfinished ON messages (conversation, id) WHERE streaming;
    CREATE VIRTUAL TABLE words USING fts5(text, content='', columnsize=0);

    CREATE TABLE changes (
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        seq INTEGER NOT NULL,
        author TEXT,
        message INTEGER,
        body TEXT NOT NULL,
        PRIMARY KEY (conversation, seq)
    ) WITHOUT ROWID;
    CREATE INDEX changes_by_author ON changes (conversation, author, seq) WHERE author IS NOT NULL;
    CREATE INDEX changes_by_message ON changes (conversation, message, seq) WHERE message IS NOT NULL;

    CREATE TABLE chunks (
        key INTEGER PRIMARY KEY,
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        message INTEGER NOT NULL,
        body TEXT NOT NULL
    );
    CREATE INDEX chunks_by_message ON chunks (conversation, message);

    CREATE TABLE spend (
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        speaker TEXT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (conversation, speaker)
    ) WITHOUT ROWID;

    CREATE TABLE drafts (
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        speaker TEXT NOT NULL,
        body TEXT NOT NULL,
        PRIMARY KEY (conversation, speaker)
    );

    CREATE TABLE drivers (
        conversation INTEGER PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
        token TEXT,
        run TEXT,
        stopped TEXT
    );
    CREATE TABLE commands (
        key INTEGER PRIMARY KEY,
        conversation INTEGER NOT NULL REFERENCES conversations ON DELETE CASCADE,
        body TEXT NOT NULL
    );

    CREATE TABLE experiments (
        id TEXT PRIMARY KEY,
        updated REAL NOT NULL,
        token TEXT,
        stop_asked INTEGER NOT NULL DEFAULT 0,
        body TEXT NOT NULL
    );
    CREATE TABLE runs (
        conversation INTEGER PRIMARY KEY REFERENCES conversations ON DELETE CASCADE,
        experiment TEXT NOT NULL REFERENCES experiments,
        condition TEXT NOT NULL,
        repeat INTEGER NOT NULL,
        last_written INTEGER,
        outcome TEXT,
        UNIQUE (experiment, condition, repeat)
    );
    CREATE TABLE verdicts (
        key INTEGER PRIMARY KEY,
        conversation INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
        judge TEXT NOT NULL,
        body TEXT NOT NULL
    );
    CREATE INDEX verdicts_by_run ON verdicts (conversation);
    """,
)
