-- The vault's index, format 1. Paths are bytes, times are seconds since 1970, and states are as in state.rs.

CREATE TABLE vault (key_check BLOB NOT NULL, swept INTEGER NOT NULL);

CREATE TABLE packs (id INTEGER PRIMARY KEY, size INTEGER NOT NULL);

CREATE TABLE blobs (
    id BLOB PRIMARY KEY,
    pack INTEGER NOT NULL,
    start INTEGER NOT NULL,
    length INTEGER NOT NULL
) WITHOUT ROWID;

-- One tool call, command, restore, undo or redo.
CREATE TABLE acts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    project BLOB NOT NULL,
    chat TEXT NOT NULL,
    turn TEXT NOT NULL,
    cause TEXT NOT NULL,
    time INTEGER NOT NULL,
    undone_by INTEGER
);
CREATE INDEX acts_by_turn ON acts (turn);

CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    act INTEGER NOT NULL,
    path BLOB NOT NULL,
    before BLOB NOT NULL,
    after BLOB NOT NULL,
    signature BLOB NOT NULL
);
CREATE INDEX changes_by_act ON changes (act);
CREATE INDEX changes_by_path ON changes (path);

-- Commands that are running, or were when their Otto was killed. `header` is JSON.
CREATE TABLE checkpoints (id INTEGER PRIMARY KEY AUTOINCREMENT, header TEXT NOT NULL);

-- What checkpoints `since..until` saw at each path. `stamp` is null where only the content can tell a change.
CREATE TABLE seen (
    path BLOB NOT NULL,
    since INTEGER NOT NULL,
    until INTEGER,
    stamp INTEGER,
    state BLOB NOT NULL,
    PRIMARY KEY (path, since)
) WITHOUT ROWID;
CREATE INDEX seen_retired ON seen (until) WHERE until IS NOT NULL;

-- When each directory or file was last covered by a checkpoint.
CREATE TABLE roots (path BLOB PRIMARY KEY, time INTEGER NOT NULL) WITHOUT ROWID;
