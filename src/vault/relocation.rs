//! Rewrites the paths in the index after a directory has moved.

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Result;
use rusqlite::Connection;
use serde_json::Value;

use super::Vault;
use super::store::{CommitDurability, VaultStore, as_path_bytes, get_index_path, get_path_column};
use crate::settings::Relocation;

impl Vault {
    /// Applies `relocation` in one transaction, at most once.
    pub(crate) fn apply_relocation(&self, relocation: &Relocation) -> Result<()> {
        if !get_index_path(&self.settings.paths).exists() {
            return Ok(());
        }
        // `Vault::open_store` would finish abandoned checkpoints at their old paths.
        let store = VaultStore::open(self.settings.clone())?;
        let _store_lock = store.acquire_shared_lock()?;
        store.commit(CommitDurability::Synced, |index| {
            if index.execute("INSERT OR IGNORE INTO relocations VALUES (?)", [relocation.id])? == 0 {
                return Ok(());
            }
            relocate_changes(&store, index, relocation)?;
            relocate_path_columns(index, relocation)?;
            relocate_checkpoints(index, relocation)
        })
    }

    /// Lists the project paths in the journal.
    pub(crate) fn list_projects(&self) -> Result<Vec<PathBuf>> {
        let (store, _store_lock) = self.open_store()?;
        store.with_index(|index| select_paths(index, "acts", "project"))
    }
}

fn select_paths(index: &Connection, table: &str, column: &str) -> Result<Vec<PathBuf>> {
    let mut query = index.prepare(&format!("SELECT DISTINCT {column} FROM {table} WHERE {column} IS NOT NULL"))?;
    query.query_and_then([], |row| get_path_column(row, 0))?.collect()
}

/// A record whose signature is invalid moves too, so that it is still reported, but it is not signed again.
fn relocate_changes(store: &VaultStore, index: &Connection, relocation: &Relocation) -> Result<()> {
    let mut moved_projects: HashSet<_> = select_paths(index, "acts", "project")?.into_iter().collect();
    moved_projects.retain(|project| relocation.map_path(project).is_some());
    let mut updates = Vec::new();
    let mut query = index.prepare(
        "SELECT changes.id, project, path, before, after, signature FROM changes JOIN acts ON acts.id = act",
    )?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let path = get_path_column(row, 2)?;
        if let Some(new_path) = relocation.map_path(&path)
            && (relocation.updates_other_projects || moved_projects.contains(&get_path_column(row, 1)?))
        {
            let (before, after) = (row.get_ref(3)?.as_blob()?, row.get_ref(4)?.as_blob()?);
            let sign_change = |path: &Path| store.cipher.sign_fields(&[as_path_bytes(path), before, after]);
            let signature = row.get_ref(5)?.as_blob()?;
            // Emptying it keeps a record that was signed for `new_path` from becoming valid there.
            let new_signature =
                if signature == sign_change(&path) { sign_change(&new_path).to_vec() } else { Vec::new() };
            updates.push((row.get::<_, i64>(0)?, new_path, new_signature));
        }
    }
    let mut update_row = index.prepare("UPDATE changes SET path = ?, signature = ? WHERE id = ?")?;
    for (id, path, signature) in updates {
        update_row.execute((as_path_bytes(&path), signature, id))?;
    }
    Ok(())
}

/// Updates every column named `path` or `project`, except the signed one.
fn relocate_path_columns(index: &Connection, relocation: &Relocation) -> Result<()> {
    let mut query = index.prepare(
        "SELECT t.name, c.name FROM sqlite_schema AS t, pragma_table_info(t.name) AS c
         WHERE t.type = 'table' AND t.name != 'changes' AND c.name IN ('path', 'project')",
    )?;
    let columns: Vec<(String, String)> = query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    for (table, column) in columns {
        // A new path can equal another row's old path, so new values carry a NUL prefix until all are set.
        let mut update_row = index.prepare(&format!("UPDATE {table} SET {column} = ? WHERE {column} = ?"))?;
        for path in select_paths(index, &table, &column)? {
            if let Some(new_path) = relocation.map_path(&path) {
                update_row.execute(([b"\0", as_path_bytes(&new_path)].concat(), as_path_bytes(&path)))?;
            }
        }
        let sql = format!(
            "UPDATE OR REPLACE {table} SET {column} = substr({column}, 2) WHERE {column} >= x'00' AND {column} < x'01'"
        );
        index.execute(&sql, [])?;
    }
    Ok(())
}

fn relocate_checkpoints(index: &Connection, relocation: &Relocation) -> Result<()> {
    let mut query = index.prepare("SELECT id, header FROM checkpoints WHERE json_valid(header)")?;
    let headers: Vec<(i64, String)> = query.query_map([], |row| row.try_into())?.collect::<Result<_, _>>()?;
    for (id, header) in headers {
        let mut header = serde_json::from_str(&header)?;
        relocate_json_paths(&mut header, relocation)?;
        index.execute("UPDATE checkpoints SET header = ? WHERE id = ?", (header.to_string(), id))?;
    }
    Ok(())
}

/// Updates each serialized `OsString` in `value`.
fn relocate_json_paths(value: &mut Value, relocation: &Relocation) -> Result<()> {
    if let Ok(path) = <OsString as serde::Deserialize>::deserialize(&*value) {
        if let Some(new_path) = relocation.map_path(Path::new(&path)) {
            *value = serde_json::to_value(new_path.as_os_str())?;
        }
        return Ok(());
    }
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|item| relocate_json_paths(item, relocation)),
        Value::Object(fields) => fields.values_mut().try_for_each(|field| relocate_json_paths(field, relocation)),
        _ => Ok(()),
    }
}
