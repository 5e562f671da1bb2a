//! Any name as one harmless part of a path. Different names stay different.

use super::url;

pub fn encode(name: &str) -> String {
    let mut stem = String::new();
    for character in name.chars() {
        if character.is_alphanumeric() || matches!(character, '-' | '_') || (character == '.' && !stem.is_empty()) {
            stem.push(character);
        } else {
            character.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| stem += &format!("%{byte:02X}"));
        }
    }
    stem
}

/// `None` if no name gives this stem.
pub fn decode(stem: &str) -> Option<String> {
    String::from_utf8(url::unescape(stem.as_bytes()).ok()?).ok().filter(|name| encode(name) == stem)
}

/// `CLUSTER/APP.yaml`
pub fn application_file(cluster: &str, application: &str) -> String {
    format!("{}/{}.yaml", encode(cluster), encode(application))
}
