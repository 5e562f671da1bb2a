//! Bars for downloads, on a terminal only.

use std::io::IsTerminal;
use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

use super::Address;

static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

/// The bar leaves the screen when it is dropped.
pub(super) fn bar(address: &Address, length: Option<u64>) -> ProgressBar {
    if !std::io::stderr().is_terminal() {
        return ProgressBar::hidden();
    }
    let (bar, layout) = match length {
        Some(length) => (ProgressBar::new(length), "{bar:20} {bytes:>10} of {total_bytes:10} {wide_msg}"),
        None => (ProgressBar::no_length(), "{spinner} {bytes:>10} {wide_msg}"),
    };
    let style = ProgressStyle::with_template(layout).expect("the layout is valid");
    BARS.add(bar.with_style(style).with_message(address.to_string()).with_finish(ProgressFinish::AndClear))
}
