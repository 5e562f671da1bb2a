//! Unpacks a packaged chart, in memory.

use std::io::Read;

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;

use super::chart::ChartFile;
use crate::model::{Error, Kind, Limit, Limits, MemoryTree, Result, bail, error, paths};

/// The files in the archive's order, and the bytes that they take.
pub fn unpack(label: &str, packed: &[u8], limits: &Limits) -> Result<(Vec<ChartFile>, usize)> {
    let damaged = |cause: std::io::Error| -> Error {
        error!("`{label}` is not a whole gzipped tar archive: {cause}")
            .hint("make it with `helm package`, or download it again")
    };
    let most = limits.get(Limit::ArchiveBytes);
    // A gzip file ends with its unpacked size, which is only a guess at what to reserve.
    let claimed = packed.last_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize);
    let mut tar = Vec::with_capacity(claimed.min(most).min(packed.len().saturating_mul(64)) + 1);
    MultiGzDecoder::new(packed).take((most as u64).saturating_add(1)).read_to_end(&mut tar).map_err(damaged)?;
    limits.check(Limit::ArchiveBytes, tar.len(), &format!("`{label}` unpacks"))?;

    let tar = Bytes::from(tar);
    let mut contents = Vec::new();
    for entry in tar::Archive::new(std::io::Cursor::new(&tar[..])).entries_with_seek().map_err(damaged)? {
        let entry = entry.map_err(damaged)?;
        let (kind, path) = (entry.header().entry_type(), String::from_utf8_lossy(&entry.path_bytes()).into_owned());
        if kind.is_dir() || kind.is_pax_global_extensions() || path.ends_with('/') {
            continue;
        }
        let (start, size) = (entry.raw_file_position() as usize, entry.size() as usize);
        if kind.is_gnu_sparse() || start.saturating_add(size) > tar.len() {
            return Err(damaged(std::io::ErrorKind::UnexpectedEof.into()));
        }
        contents.push((
            name_in_chart(&path).map_err(|error| error.prefixed(format!("`{label}`")))?,
            tar.slice(start..start + size),
        ));
    }
    if contents.is_empty() {
        bail!("`{label}` holds no files");
    }
    let names: Vec<String> = contents.iter().map(|(name, _)| name.clone()).collect();
    let root = MemoryTree::root(label, contents);
    let files = names.into_iter().map(|name| Ok(ChartFile { path: root.enter(&name, Kind::File)?, name }));
    Ok((files.collect::<Result<_>>()?, tar.len()))
}

/// The path without its first folder, whatever that is called.
fn name_in_chart(path: &str) -> Result<String> {
    let separator = if path.contains('\\') { '\\' } else { '/' };
    let (top, inside) = path.split_once(separator).unwrap_or((path, ""));
    let name = paths::clean(&inside.replace(separator, "/"));
    let has_drive = matches!(name.as_bytes(), [letter, b':', b'/', ..] if letter.is_ascii_alphabetic());
    if name == "." || top == "Chart.yaml" || name.starts_with("..") || name.starts_with('/') || has_drive {
        return Err(
            error!("the entry `{path}` lies outside the chart's folder").hint("make the archive with `helm package`")
        );
    }
    Ok(name)
}
