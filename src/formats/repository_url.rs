//! The addresses of git and chart repositories: when two are the same, and how to show one.

/// The form in which addresses are compared: lower case, without `oci://`, a final slash or `.git`.
pub fn normalize(url: &str) -> String {
    let lower = url.trim().to_lowercase();
    let bare = lower.strip_prefix("oci://").unwrap_or(&lower).trim_end_matches('/');
    bare.strip_suffix(".git").unwrap_or(bare).to_owned()
}

/// The address without the user and password that an HTTP one may hold.
pub fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| *scheme != "ssh") else {
        return url.to_owned();
    };
    let authority = &rest[..rest.find('/').unwrap_or(rest.len())];
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}

/// The HTTPS address that most git hosts offer beside `git@host:path` or `ssh://git@host:port/path`.
pub fn ssh_as_https(url: &str) -> Option<String> {
    let (authority, path) = match url.strip_prefix("ssh://") {
        Some(rest) => rest.split_once('/')?,
        None => url.split_once(':').filter(|(authority, _)| authority.contains('@') && !authority.contains('/'))?,
    };
    let host = authority.rsplit('@').next()?.split(':').next()?;
    Some(format!("https://{host}/{}", path.trim_start_matches('/')))
}

/// The address as a message may show it: a query can hold a token too.
pub fn redacted(url: &str) -> String {
    let bare = without_credentials(url);
    bare.split_once('?').map_or_else(|| bare.clone(), |(address, _)| format!("{address}?…"))
}

/// Whether the text starts with a scheme such as `https://`.
pub fn has_scheme(text: &str) -> bool {
    let is_scheme_byte = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.');
    text.split_once("://").is_some_and(|(scheme, _)| !scheme.is_empty() && scheme.bytes().all(is_scheme_byte))
}

/// Whether the text is a commit's full name.
pub fn is_commit(text: &str) -> bool {
    text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_repository_are_equal() {
        assert_eq!(normalize(" HTTPS://Example.com/Team/Repo.git/"), "https://example.com/team/repo");
        assert_eq!(normalize("oci://example.com/charts/"), "example.com/charts");
    }

    #[test]
    fn messages_show_no_credentials() {
        assert_eq!(redacted("https://me:p@ss@example.com/a@b?token=1"), "https://example.com/a@b?…");
        assert_eq!(redacted("git@example.com:team/repo.git"), "git@example.com:team/repo.git");
    }
}
