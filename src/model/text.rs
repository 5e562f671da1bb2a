//! A string as Go has it: any bytes, usually UTF-8.

use std::borrow::{Borrow, Cow};
use std::fmt;
use std::ops::Deref;

use ecow::EcoBytes;

/// Immutable bytes that are cheap to clone. Up to 15 of them need no allocation.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Text(EcoBytes);

impl Text {
    pub const EMPTY: Text = Text(EcoBytes::new());

    /// Builds the text in place, for callers that know its length beforehand.
    pub fn build(capacity: usize, fill: impl FnOnce(&mut EcoBytes)) -> Text {
        let mut bytes = EcoBytes::with_capacity(capacity);
        fill(&mut bytes);
        Text(bytes)
    }

    /// `None` if the bytes are not UTF-8.
    pub fn as_str(&self) -> Option<&str> {
        std::str::from_utf8(self).ok()
    }

    /// Bytes that are not UTF-8 become U+FFFD.
    pub fn lossy(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self)
    }
}

impl Deref for Text {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0.as_slice()
    }
}

impl AsRef<[u8]> for Text {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Borrow<[u8]> for Text {
    #[inline]
    fn borrow(&self) -> &[u8] {
        self
    }
}

impl From<&[u8]> for Text {
    #[inline]
    fn from(bytes: &[u8]) -> Text {
        // ecow's own conversion copies a long slice byte by byte.
        match bytes.len() <= EcoBytes::INLINE_LIMIT {
            true => Text(bytes.into()),
            false => Text::build(bytes.len(), |text| text.extend_from_slice(bytes)),
        }
    }
}

macro_rules! text_from {
    ($($source:ty),*) => {$(
        impl From<$source> for Text {
            #[inline]
            fn from(source: $source) -> Text {
                let bytes: &[u8] = source.as_ref();
                bytes.into()
            }
        }
    )*};
}
text_from!(&str, String, &String, Vec<u8>, Cow<'_, [u8]>);

impl From<&Text> for Text {
    fn from(text: &Text) -> Text {
        text.clone()
    }
}

impl PartialEq<str> for Text {
    fn eq(&self, other: &str) -> bool {
        **self == *other.as_bytes()
    }
}

impl PartialEq<&str> for Text {
    fn eq(&self, other: &&str) -> bool {
        **self == *other.as_bytes()
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.lossy())
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(bstr::BStr::new(&**self), f)
    }
}
