//! Copies every readable row of a corrupt database into a new one. It is independent of the schema.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use rusqlite::types::Value;
use rusqlite::{Connection, params_from_iter};

use super::pages::{DatabaseImage, TreeRecord};

/// The result of salvaging one table.
pub struct TableSalvage {
    pub name: String,
    pub row_count: usize,
    /// Whether part of its b-tree was unreadable, or an index lists rows that were not found.
    pub is_damaged: bool,
    /// By rowid, what the table's indexes hold of each lost row.
    pub lost_rows: HashMap<i64, HashMap<String, Value>>,
}

/// A table or an index, and the records found for it.
#[derive(Default)]
struct SalvagedTree {
    name: String,
    table: String,
    is_index_tree: bool,
    /// In the order in which they are stored.
    columns: Vec<ColumnSchema>,
    records: Vec<TreeRecord>,
    is_damaged: bool,
}

struct ColumnSchema {
    name: String,
    declared_type: String,
    is_not_null: bool,
    has_default: bool,
    /// An `INTEGER PRIMARY KEY` of a table is stored as NULL.
    is_rowid_alias: bool,
}

impl SalvagedTree {
    /// A row lacks the columns that `ALTER TABLE` added after it was written.
    fn accepts_record(&self, record: &TreeRecord) -> bool {
        let accepts_value = |(index, column): (usize, &ColumnSchema)| match record.values.get(index) {
            None => self.name == self.table && (column.has_default || !column.is_not_null),
            Some(Value::Null) => column.is_rowid_alias || !column.is_not_null,
            Some(_) if column.is_rowid_alias => false,
            Some(value) => matches!(
                (column.declared_type.as_str(), value),
                ("", _)
                    | ("INTEGER" | "REAL", Value::Integer(_))
                    | ("REAL", Value::Real(_))
                    | ("TEXT", Value::Text(_))
                    | ("BLOB", Value::Blob(_))
            ),
        };
        record.rowid.is_none() == self.is_index_tree
            && (1..=self.columns.len()).contains(&record.values.len())
            && self.columns.iter().enumerate().all(accepts_value)
    }
}

/// Fills `destination`, which has the schema of `image` and no rows.
pub fn salvage_rows(image: &DatabaseImage, destination: &Connection) -> Result<Vec<TableSalvage>> {
    let mut visited_pages = HashSet::new();
    let mut root_pages = HashMap::new();
    for record in walk_tree(image, 1, &mut visited_pages).0 {
        if let [_, Value::Text(name), _, Value::Integer(root_page), _] = &record.values[..] {
            root_pages.insert(name.clone(), *root_page as u32);
        }
    }
    let mut trees = list_trees(destination)?;
    for tree in &mut trees {
        let root_page = root_pages.get(&tree.name).copied().unwrap_or_default();
        let (mut records, is_complete) = walk_tree(image, root_page, &mut visited_pages);
        let record_count = records.len();
        records.retain(|record| tree.accepts_record(record));
        (tree.is_damaged, tree.records) = (!is_complete || records.len() < record_count, records);
    }
    // A page whose parent is lost goes to the one damaged tree whose column types it matches.
    visited_pages.extend(image.list_free_pages());
    let orphan_pages = (1..=image.get_page_count()).filter(|page_number| !visited_pages.contains(page_number));
    for page in orphan_pages.filter_map(|page_number| image.read_tree_page(page_number)) {
        let mut owners = trees
            .iter_mut()
            .filter(|tree| tree.is_damaged && page.records.iter().all(|record| tree.accepts_record(record)));
        if let (Some(owner), None) = (owners.next(), owners.next()) {
            owner.records.extend(page.records);
        }
    }
    trees.iter().filter(|tree| tree.name == tree.table).map(|table| insert_rows(table, &trees, destination)).collect()
}

/// Returns the records under `root_page`, and whether every page and cell was readable.
fn walk_tree(image: &DatabaseImage, root_page: u32, visited_pages: &mut HashSet<u32>) -> (Vec<TreeRecord>, bool) {
    let (mut records, mut is_complete, mut pending_pages) = (Vec::new(), true, vec![root_page]);
    while let Some(page_number) = pending_pages.pop() {
        match visited_pages.insert(page_number).then(|| image.read_tree_page(page_number)).flatten() {
            Some(page) => {
                is_complete &= !page.has_unreadable_cell;
                pending_pages.extend(page.children);
                records.extend(page.records);
            }
            None => is_complete = false,
        }
    }
    (records, is_complete)
}

fn list_trees(connection: &Connection) -> Result<Vec<SalvagedTree>> {
    // `sqlite_sequence` comes last, since inserting into the other tables fills it.
    let mut query = connection
        .prepare("SELECT name, tbl_name FROM sqlite_schema WHERE rootpage > 0 ORDER BY name = 'sqlite_sequence'")?;
    let names: Vec<(String, String)> = query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    let mut index_columns = connection.prepare(
        "SELECT coalesce(i.name, 'rowid'), coalesce(t.type, 'INTEGER'), coalesce(t.\"notnull\", 1), t.dflt_value NOTNULL, 0
         FROM pragma_index_xinfo(?1) AS i LEFT JOIN pragma_table_info(?2) AS t USING (cid) ORDER BY seqno",
    )?;
    let mut table_columns = connection.prepare(
        "SELECT name, type, \"notnull\", dflt_value NOTNULL,
             pk AND type = 'INTEGER' AND (SELECT max(pk) FROM pragma_table_info(?1)) = 1
         FROM pragma_table_info(?1)",
    )?;
    let read_column = |row: &rusqlite::Row| {
        let (name, declared_type, is_not_null, has_default, is_rowid_alias) = row.try_into()?;
        Ok(ColumnSchema { name, declared_type, is_not_null, has_default, is_rowid_alias })
    };
    let mut trees = Vec::new();
    for (name, table) in names {
        let mut columns: Vec<_> = index_columns.query_map([&name, &table], read_column)?.collect::<Result<_, _>>()?;
        let is_index_tree = !columns.is_empty();
        if !is_index_tree {
            columns = table_columns.query_map([&table], read_column)?.collect::<Result<_, _>>()?;
        }
        if name == "sqlite_sequence" {
            // Its columns have no declared type, so it would match any page of two columns.
            (columns[0].declared_type, columns[1].declared_type) = ("TEXT".into(), "INTEGER".into());
        }
        trees.push(SalvagedTree { name, table, is_index_tree, columns, ..SalvagedTree::default() });
    }
    Ok(trees)
}

fn insert_rows(table: &SalvagedTree, trees: &[SalvagedTree], destination: &Connection) -> Result<TableSalvage> {
    let mut row_count = 0;
    for record in &table.records {
        if table.name == "sqlite_sequence" {
            // The stored counter also covers deleted and lost rows, whose ids must not be reused.
            destination.execute("DELETE FROM sqlite_sequence WHERE name = ?", [&record.values[0]])?;
        }
        let rowid = record.rowid.map(Value::Integer);
        let stored_values = table.columns.iter().zip(&record.values).filter(|(column, _)| !column.is_rowid_alias);
        let (names, values): (Vec<_>, Vec<_>) = stored_values
            .map(|(column, value)| (format!("\"{}\"", column.name), value))
            .chain(rowid.iter().filter(|_| table.name != "sqlite_sequence").map(|rowid| ("rowid".to_owned(), rowid)))
            .unzip();
        let placeholders = vec!["?"; names.len()].join(", ");
        let sql = format!("INSERT OR IGNORE INTO \"{}\" ({}) VALUES ({placeholders})", table.name, names.join(", "));
        row_count += destination.prepare_cached(&sql)?.execute(params_from_iter(values))?;
    }
    let rowids: HashSet<_> = table.records.iter().filter_map(|record| record.rowid).collect();
    let mut lost_rows: HashMap<_, HashMap<_, _>> = HashMap::new();
    for index in trees.iter().filter(|tree| tree.table == table.name && tree.name != table.name && !table.is_index_tree)
    {
        for record in &index.records {
            if let Some(Value::Integer(rowid)) = record.values.last()
                && !rowids.contains(rowid)
            {
                let names = index.columns.iter().map(|column| column.name.clone());
                lost_rows.entry(*rowid).or_default().extend(names.zip(record.values.iter().cloned()));
            }
        }
    }
    let is_damaged = table.is_damaged || !lost_rows.is_empty();
    Ok(TableSalvage { name: table.name.clone(), row_count, is_damaged, lost_rows })
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::PathBuf;

    use super::*;

    const SCHEMA: &str = "
        CREATE TABLE events (id INTEGER PRIMARY KEY AUTOINCREMENT, number INTEGER NOT NULL, body BLOB NOT NULL);
        CREATE INDEX events_by_number ON events (number);
        CREATE TABLE labels (weight REAL, name TEXT PRIMARY KEY, note TEXT NOT NULL) WITHOUT ROWID;";

    /// Has interior, overflow and free pages, and a write-ahead log that holds the last transaction.
    fn create_database() -> (tempfile::TempDir, PathBuf, Connection) {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("test.db");
        let connection = crate::sqlite::open_database(&path, &[SCHEMA]).unwrap();
        let mut rng = fastrand::Rng::with_seed(1);
        for index in 0..300 {
            let length = if index % 10 == 0 { rng.usize(900..13_000) } else { rng.usize(..200) };
            let event = (rng.i64(..) >> rng.u32(..64), vec![index as u8; length]);
            connection.execute("INSERT INTO events (number, body) VALUES (?, ?)", event).unwrap();
            let label = (rng.f64(), format!("é{index}"), "n".repeat(length));
            connection.execute("INSERT INTO labels VALUES (?, ?, ?)", label).unwrap();
        }
        connection.execute_batch("DELETE FROM events WHERE id > 250; PRAGMA wal_checkpoint(TRUNCATE)").unwrap();
        connection.execute_batch("UPDATE labels SET note = 'in the log' WHERE name = 'é7'").unwrap();
        (directory, path, connection)
    }

    fn dump_rows(connection: &Connection) -> Vec<Vec<Value>> {
        let mut rows = Vec::new();
        for sql in ["SELECT * FROM events", "SELECT * FROM labels", "SELECT *, 0 FROM sqlite_sequence"] {
            let mut query = connection.prepare(sql).unwrap();
            rows.extend(query.query_map([], |row| (0..3).map(|i| row.get(i)).collect()).unwrap().map(Result::unwrap));
        }
        rows
    }

    fn salvage_file(path: &std::path::Path) -> (Connection, Vec<TableSalvage>) {
        let destination = Connection::open_in_memory().unwrap();
        destination.execute_batch(SCHEMA).unwrap();
        let tables = salvage_rows(&DatabaseImage::from_path(path).unwrap(), &destination).unwrap();
        (destination, tables)
    }

    #[test]
    fn intact_database_is_copied_exactly() {
        let (_directory, path, source) = create_database();
        let (destination, tables) = salvage_file(&path);
        assert!(dump_rows(&destination) == dump_rows(&source));
        assert!(tables.iter().all(|table| !table.is_damaged));
    }

    #[test]
    fn leaves_of_destroyed_root_page_are_recovered() {
        let (_directory, path, source) = create_database();
        let expected_rows = dump_rows(&source);
        let mut bytes = fs::read(&path).unwrap();
        bytes[4096..8192].fill(0xff);
        fs::write(&path, bytes).unwrap();
        let (destination, tables) = salvage_file(&path);
        assert!(tables[0].is_damaged && tables[0].lost_rows.is_empty());
        assert!(dump_rows(&destination) == expected_rows);
    }

    #[test]
    fn random_corruption_always_yields_valid_database() {
        let (_directory, path, _source) = create_database();
        let original = fs::read(&path).unwrap();
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..40 {
            let mut bytes = original.clone();
            for _ in 0..60 {
                let offset = rng.usize(..bytes.len() / 4096) * 4096 + (rng.usize(..4096) >> rng.u32(..10));
                bytes[offset] = rng.u8(..);
            }
            bytes.truncate(bytes.len() - rng.usize(..9000));
            fs::write(&path, bytes).unwrap();
            let (destination, tables) = salvage_file(&path);
            crate::sqlite::check_integrity(&destination).unwrap();
            assert!(tables.iter().map(|table| table.row_count).sum::<usize>() > 100);
        }
    }
}
