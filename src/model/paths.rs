//! Slash-separated paths as text, with the results of Go's `path` package. No file is looked at.

/// The shortest equal path: no `.`, no doubled or final slash, and `..` only at the start of a relative path.
pub fn clean(path: &str) -> String {
    let is_suspect = |pair: &[u8]| matches!(pair, b"//" | b"/.");
    if !path.is_empty() && !path.starts_with('.') && !path.ends_with('/') && !path.as_bytes().windows(2).any(is_suspect)
    {
        return path.to_owned();
    }
    let rooted = path.starts_with('/');
    let mut kept: Vec<&str> = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        match (part, kept.last()) {
            ("..", Some(&last)) if last != ".." => drop(kept.pop()),
            ("..", None) if rooted => {}
            _ => kept.push(part),
        }
    }
    match (rooted, kept.join("/")) {
        (true, joined) => format!("/{joined}"),
        (false, joined) if joined.is_empty() => ".".into(),
        (false, joined) => joined,
    }
}

/// The last component.
pub fn base(path: &str) -> &str {
    match path.trim_end_matches('/') {
        "" if path.is_empty() => ".",
        "" => "/",
        trimmed => trimmed.rsplit('/').next().unwrap_or(trimmed),
    }
}

/// All but the last component, cleaned.
pub fn dir(path: &str) -> String {
    clean(&path[..path.rfind('/').map_or(0, |slash| slash + 1)])
}

/// The last component's ending, with its dot.
pub fn extension(path: &str) -> &str {
    path.rfind(['.', '/']).map(|at| &path[at..]).filter(|ending| ending.starts_with('.')).unwrap_or("")
}

/// The path without its `.yaml` or `.yml`, if it has one.
pub fn yaml_stem(path: &str) -> Option<&str> {
    path.strip_suffix(".yaml").or(path.strip_suffix(".yml"))
}

/// `folder/name`, or `name` if the folder is empty.
pub fn child(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { [folder, "/", name].concat() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cleaning_follows_go() {
        for (path, cleaned) in [
            ("", "."),
            ("a//b/../../..", ".."),
            ("/../a/", "/a"),
            ("./a/.", "a"),
            ("a/./b", "a/b"),
            ("/a/b.c", "/a/b.c"),
            ("../../a", "../../a"),
        ] {
            assert_eq!(clean(path), cleaned);
        }
    }

    #[test]
    fn parts_follow_go() {
        assert_eq!([base(""), base("//"), base("a/b/")], [".", "/", "b"]);
        assert_eq!([dir("a"), dir("/a/b/"), dir("/a")], [".", "/a/b", "/"]);
        assert_eq!([extension("a.tar.gz"), extension("a.b/c"), extension(".rc")], [".gz", "", ".rc"]);
    }
}
