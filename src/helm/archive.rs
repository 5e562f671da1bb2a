//! Unpacks a packaged chart, in memory.

use std::io::Read;

use bytes::Bytes;
use flate2::bufread::MultiGzDecoder;

use super::chart::ChartFile;
use crate::model::{Error, Kind, Limit, Limits, MemoryTree, Result, bail, error, paths};

fn not_whole(label: &str, cause: std::io::Error) -> Error {
    error!("`{label}` is not a whole gzipped tar archive: {cause}")
        .hint("make it with `helm package`, or download it again")
}

/// The tar archive inside a packaged chart.
pub fn decompress(label: &str, packed: &[u8], limits: &Limits) -> Result<Bytes> {
    let damaged = |cause| not_whole(label, cause);
    let most = limits.get(Limit::ArchiveBytes);
    // A gzip file ends with its unpacked size, which is only a guess at what to reserve.
    let claimed = packed.last_chunk().map_or(0, |size| u32::from_le_bytes(*size) as usize);
    let mut tar = Vec::with_capacity(claimed.min(most).min(packed.len().saturating_mul(64)) + 1);
    MultiGzDecoder::new(packed).take((most as u64).saturating_add(1)).read_to_end(&mut tar).map_err(damaged)?;
    limits.check(Limit::ArchiveBytes, tar.len(), &format!("`{label}` unpacks"))?;
    Ok(tar.into())
}

/// The files of a tar archive, in its order.
pub fn files(label: &str, tar: &Bytes) -> Result<Vec<ChartFile>> {
    let damaged = |cause| not_whole(label, cause);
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
    names.into_iter().map(|name| Ok(ChartFile { path: root.enter(&name, Kind::File)?, name })).collect()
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
