//! PEM blocks. Go's reader is lenient where the RustCrypto one is strict: it takes any line length, headers,
//! and text around the block, all of which values files have.

use bstr::ByteSlice;
use data_encoding::BASE64;

use crate::formats::radix::decode_base64;
use crate::model::Text;

pub fn encode(label: &str, der: &[u8]) -> Text {
    let lines: String = der.chunks(48).map(|line| BASE64.encode(line) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n").into()
}

/// The label and the content of the first well-formed block.
pub fn decode(text: &[u8]) -> Option<(&[u8], Vec<u8>)> {
    let (mut open, mut body) = (None, Vec::new());
    for line in text.lines().map(<[u8]>::trim_ascii_end) {
        let label_after = |mark: &[u8]| line.strip_prefix(mark)?.strip_suffix(b"-----");
        if let Some(label) = label_after(b"-----BEGIN ") {
            (open, body) = (Some(label), Vec::new());
        } else if let Some(label) = label_after(b"-----END ") {
            if open.take() == Some(label)
                && let Ok(der) = decode_base64(&body)
            {
                return Some((label, der));
            }
        } else if !(body.is_empty() && line.contains(&b':')) {
            body.extend(line.iter().filter(|byte| !matches!(byte, b' ' | b'\t')));
        }
    }
    None
}
