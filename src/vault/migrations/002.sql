-- The vault's index, format 2.

-- The moves of directories that have been applied to the paths in this index.
CREATE TABLE relocations (id INTEGER PRIMARY KEY);

-- Content over 1 MB. `chunks` is the concatenated ids of the blobs that make it up, in order.
CREATE TABLE chunk_lists (blob BLOB PRIMARY KEY, chunks BLOB NOT NULL);

-- A cache of the content that each large file had under this stamp.
CREATE TABLE file_checksums (path BLOB PRIMARY KEY, stamp INTEGER NOT NULL, blob BLOB NOT NULL) WITHOUT ROWID;

-- The acts of traced commands that are running, or were when their Otto was killed.
CREATE TABLE recordings (act INTEGER PRIMARY KEY);
