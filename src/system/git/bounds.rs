//! Finds out what a pack unpacks to before libgit2 sees it, because libgit2 holds each object whole in memory.

use flate2::{Decompress, FlushDecompress, Status};

use crate::model::{Error, Limit, Limits, Result, error};

/// A history unpacks to many times its pack, since each version of a file counts in full.
const MULTIPLE_OF_DOWNLOAD: usize = 32;
/// `PACK`, a version and the number of objects.
const HEADER_BYTES: usize = 12;
/// The two kinds of object that are changes to another, which they name by an offset or by its id.
const DELTA_BY_OFFSET: u8 = 6;
const DELTA_BY_ID: u8 = 7;
const ID_BYTES: usize = 20;

/// Fails if one object is larger than `archive-bytes`, or if all together are far larger than `download-bytes`.
pub fn check_pack(pack: &[u8], limits: &Limits) -> Result<()> {
    let (header, mut rest) = pack.split_first_chunk::<HEADER_BYTES>().ok_or_else(damaged)?;
    let count = u32::from_be_bytes([header[8], header[9], header[10], header[11]]);
    let mut inflater = Inflater { stream: Decompress::new(true), buffer: vec![0; 64 << 10] };
    let mut total = 0;
    let mut pay = |size: usize| {
        limits.check(Limit::ArchiveBytes, size, "a file of the git repository unpacks")?;
        total += size;
        limits.check(Limit::DownloadBytes, total / MULTIPLE_OF_DOWNLOAD, "what the git server sent unpacks far")
    };

    for _ in 0..count {
        let kind = rest.first().ok_or_else(damaged)? >> 4 & 7;
        let size = read_size(&mut rest, 4)?;
        pay(size)?;
        match kind {
            DELTA_BY_OFFSET => drop(read_size(&mut rest, 7)?),
            DELTA_BY_ID => rest = rest.get(ID_BYTES..).ok_or_else(damaged)?,
            _ => {}
        }
        let start = inflater.skip(&mut rest, size)?;
        if matches!(kind, DELTA_BY_OFFSET | DELTA_BY_ID) {
            // A delta starts with the sizes of its base and of its result.
            let mut start = &start[..];
            read_size(&mut start, 7)?;
            pay(read_size(&mut start, 7)?)?;
        }
    }
    Ok(())
}

fn damaged() -> Error {
    error!("what the git server sent is damaged")
}

/// Reads a number whose bytes each say in their top bit whether more follow. The first has `first_bits` of it.
fn read_size(rest: &mut &[u8], first_bits: u32) -> Result<usize> {
    let mut size = 0;
    let mut shift = 0;
    let mut bits = first_bits;
    while let Some((byte, after)) = rest.split_first().filter(|_| shift < usize::BITS - 7) {
        *rest = after;
        size |= (usize::from(*byte) & ((1 << bits) - 1)) << shift;
        if byte & 0x80 == 0 {
            return Ok(size);
        }
        shift += bits;
        bits = 7;
    }
    Err(damaged())
}

struct Inflater {
    stream: Decompress,
    buffer: Vec<u8>,
}

impl Inflater {
    /// Moves past one zlib stream that claims to hold `size` bytes, and gives the first few of them.
    fn skip(&mut self, rest: &mut &[u8], size: usize) -> Result<Vec<u8>> {
        const KEPT_BYTES: usize = 32;
        self.stream.reset(true);
        let mut start = Vec::new();
        loop {
            let read_before = self.stream.total_in();
            let written_before = self.stream.total_out();
            let status =
                self.stream.decompress(rest, &mut self.buffer, FlushDecompress::None).map_err(|_| damaged())?;
            let read = (self.stream.total_in() - read_before) as usize;
            let written = (self.stream.total_out() - written_before) as usize;
            *rest = &rest[read..];
            start.extend(self.buffer[..written].iter().take(KEPT_BYTES - start.len()));

            if status == Status::StreamEnd {
                return Ok(start);
            }
            if read + written == 0 || self.stream.total_out() > size as u64 {
                return Err(damaged());
            }
        }
    }
}
