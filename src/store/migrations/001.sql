CREATE TABLE chats (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    project TEXT NOT NULL,
    title TEXT,
    first_message TEXT NOT NULL DEFAULT '',
    used_ms INTEGER NOT NULL,
    state TEXT NOT NULL
);
CREATE INDEX chats_by_project ON chats (project);

-- Apart from `chats`, so that the row that changes at every step stays small.
CREATE TABLE prefixes (
    chat INTEGER PRIMARY KEY REFERENCES chats ON DELETE CASCADE,
    body TEXT NOT NULL
);

-- Thread 0 is the chat itself, and the others are its workers.
CREATE TABLE entries (
    key INTEGER PRIMARY KEY,
    chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
    thread INTEGER NOT NULL,
    rewound INTEGER NOT NULL DEFAULT 0,
    body TEXT NOT NULL
);
CREATE INDEX entries_by_thread ON entries (chat, thread);

CREATE TABLE history (
    key INTEGER PRIMARY KEY,
    project TEXT NOT NULL,
    text TEXT NOT NULL
);
CREATE INDEX history_by_project ON history (project);

CREATE TABLE remembered (
    project TEXT NOT NULL,
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (project, name)
) WITHOUT ROWID;
