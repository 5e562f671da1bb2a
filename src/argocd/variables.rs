//! Argo CD's build variables, and their substitution into an Application's fields.

use std::borrow::Cow;

use crate::model::Map;

const PREFIX: &str = "ARGOCD_APP_";
const NAMES: [&str; 9] = [
    "NAME",
    "NAMESPACE",
    "PROJECT_NAME",
    "REVISION",
    "REVISION_SHORT",
    "REVISION_SHORT_8",
    "SOURCE_REPO_URL",
    "SOURCE_PATH",
    "SOURCE_TARGET_REVISION",
];

#[derive(Clone, Default)]
pub struct Variables {
    /// `namespace_name` for an Application outside Argo CD's own namespace.
    pub name: String,
    /// The destination's.
    pub namespace: String,
    pub project: String,
    /// The commit, or the chart's version.
    pub revision: String,
    pub url: String,
    pub path: String,
    pub target_revision: String,
}

impl Variables {
    /// From the variables that Argo CD gives a plugin.
    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Variables {
        let get = |name: &str| variable(&format!("{PREFIX}{name}")).unwrap_or_default();
        Variables {
            name: get("NAME"),
            namespace: get("NAMESPACE"),
            project: get("PROJECT_NAME"),
            revision: get("REVISION"),
            url: get("SOURCE_REPO_URL"),
            path: get("SOURCE_PATH"),
            target_revision: get("SOURCE_TARGET_REVISION"),
        }
    }

    /// The Application's `metadata.name`.
    pub fn application(&self) -> &str {
        self.name.split_once('_').map_or(&self.name, |(_, name)| name)
    }

    fn get(&self, name: &str) -> &str {
        let short = |length: usize| &self.revision[..self.revision.floor_char_boundary(length)];
        match name {
            "NAME" => &self.name,
            "NAMESPACE" => &self.namespace,
            "PROJECT_NAME" => &self.project,
            "REVISION" => &self.revision,
            "REVISION_SHORT" => short(7),
            "REVISION_SHORT_8" => short(8),
            "SOURCE_REPO_URL" => &self.url,
            "SOURCE_PATH" => &self.path,
            "SOURCE_TARGET_REVISION" => &self.target_revision,
            _ => "",
        }
    }

    pub fn to_map(&self) -> Map {
        NAMES.iter().map(|name| (format!("{PREFIX}{name}"), self.get(name))).collect()
    }

    /// Go's `os.Expand`, where `$$` is a dollar sign and an unknown name is nothing.
    pub fn expand<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.expand_with(text, &[])
    }

    /// The same, with further variables by their whole names.
    pub fn expand_with<'a>(&self, text: &'a str, more: &[(&str, &str)]) -> Cow<'a, str> {
        if !text.contains('$') {
            return text.into();
        }
        let (mut expanded, mut rest) = (String::new(), text);
        while let Some((before, after)) = rest.split_once('$') {
            let (name, length) = name_at(after);
            expanded += before;
            expanded += match (name, length) {
                ("", 0) | ("$", _) => "$",
                _ => match name.strip_prefix(PREFIX) {
                    Some(name) => self.get(name),
                    None => more.iter().find(|(known, _)| *known == name).map_or("", |(_, value)| value),
                },
            };
            rest = &after[length..];
        }
        (expanded + rest).into()
    }
}

/// The name that follows a dollar sign, and the bytes that it takes with its braces.
fn name_at(text: &str) -> (&str, usize) {
    if let Some(inside) = text.strip_prefix('{') {
        return inside.split_once('}').map_or(("", 1), |(name, _)| (name, name.len() + 2));
    }
    let length = match text.bytes().next() {
        Some(b'*' | b'#' | b'$' | b'@' | b'!' | b'?' | b'-' | b'0'..=b'9') => 1,
        _ => text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || *byte == b'_').count(),
    };
    (&text[..length], length)
}

#[cfg(test)]
mod tests {
    use super::Variables;

    #[test]
    fn dollar_signs_expand_as_in_go() {
        let variables = Variables { name: "web".into(), revision: "0123456789".into(), ..Variables::default() };
        for (text, expected) in [
            ("$ARGOCD_APP_NAME/${ARGOCD_APP_NAME}x", "web/webx"),
            ("$ARGOCD_APP_REVISION_SHORT $ARGOCD_APP_REVISION_SHORT_8", "0123456 01234567"),
            ("$$HOME $HOME $1x", "$HOME  x"),
            ("a$ $é ${} ${open end$", "a$ $é  open end$"),
        ] {
            assert_eq!(variables.expand(text), expected);
        }
    }
}
