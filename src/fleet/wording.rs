//! How messages and reports count things and list them.

/// "1 cluster", "2 clusters".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first `most` items with commas between them, and the number of the others: "a, b and 3 more".
pub fn listed<S: AsRef<str>>(items: &[S], most: usize) -> String {
    listed_with(items, most, str::to_owned)
}

/// The same, with each item written by `show`, which may quote or escape it.
pub fn listed_with<S: AsRef<str>>(items: &[S], most: usize, show: impl Fn(&str) -> String) -> String {
    let shown: Vec<String> = items.iter().take(most).map(|item| show(item.as_ref())).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        rest => format!("{} and {rest} more", shown.join(", ")),
    }
}
