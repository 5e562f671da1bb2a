//! ConfigMap, Secret, ResourceQuota and LimitRange.

use crate::formats::json::{self, Numbers};
use crate::kube::decode::base64;
use crate::kube::field::Field;
use crate::kube::names::{DATA_KEY, QUALIFIED_NAME};
use crate::kube::quantity::Quantity;
use crate::model::{Limits, Text, Value};

const MOST_DATA_BYTES: usize = 1 << 20;
const ACCOUNT_ANNOTATION: &str = "kubernetes.io/service-account.name";
/// The resources with no domain that a quota can limit, beside huge pages.
const QUOTA_RESOURCES: &[&str] = &[
    "configmaps",
    "cpu",
    "ephemeral-storage",
    "limits.cpu",
    "limits.ephemeral-storage",
    "limits.memory",
    "memory",
    "persistentvolumeclaims",
    "pods",
    "replicationcontrollers",
    "requests.cpu",
    "requests.ephemeral-storage",
    "requests.memory",
    "requests.storage",
    "resourcequotas",
    "secrets",
    "services",
    "services.loadbalancers",
    "services.nodeports",
    "storage",
];

fn length(value: &Value) -> usize {
    value.as_text().map_or(0, |text| text.len())
}

/// The number of bytes that a text in base64 stands for.
fn decoded_length(value: &Value) -> usize {
    let text = value.as_text().map_or(&[][..], |text| text);
    text.iter().filter(|byte| !b"=\r\n".contains(byte)).count() * 3 / 4
}

fn check_size(object: &Field<'_>, bytes: usize) {
    if bytes > MOST_DATA_BYTES {
        object.refuse(format!("may hold {MOST_DATA_BYTES} bytes of data, and holds {bytes}"));
    }
}

pub fn check_config_map(config_map: &Field<'_>) {
    let data = config_map.at("data");
    let mut bytes = 0;
    for (key, entry) in data.entries() {
        entry.keyed(key, DATA_KEY);
        bytes += length(entry.value);
    }
    for (key, entry) in config_map.at("binaryData").entries() {
        entry.keyed(key, DATA_KEY);
        entry.refuse_if(data.value.get(key).is_some(), "has a key that `data` has too");
        bytes += decoded_length(entry.value);
    }
    check_size(config_map, bytes);
}

pub fn check_secret(secret: &Field<'_>) {
    let encoded = secret.at("data");
    let plain = secret.at("stringData");
    let mut bytes = 0;
    for (key, entry) in plain.entries() {
        entry.keyed(key, DATA_KEY);
        bytes += length(entry.value);
    }
    for (key, entry) in encoded.entries().filter(|(key, _)| plain.value.get(key).is_none()) {
        entry.keyed(key, DATA_KEY);
        bytes += decoded_length(entry.value);
    }
    check_size(secret, bytes);

    let secret_type = secret.at("type").value.as_str().unwrap_or_default().to_owned();
    let has = |key: &str| plain.value.get(key).or(encoded.value.get(key)).is_some();
    let require = |key: &str| {
        if !has(key) {
            encoded.refuse(format!("needs the key `{key}` in a Secret of the type `{secret_type}`"));
        }
    };
    match secret_type.strip_prefix("kubernetes.io/").unwrap_or_default() {
        "tls" => ["tls.crt", "tls.key"].into_iter().for_each(require),
        "ssh-auth" => require("ssh-privatekey"),
        "basic-auth" if !has("username") => require("password"),
        name @ ("dockercfg" | "dockerconfigjson") => {
            let key = Text::from(format!(".{name}"));
            require(&key.lossy());
            if plain.value.get(&key).is_some() {
                check_json(&plain.key(&key), plain.key(&key).text().as_bytes());
            } else if has(&key.lossy()) {
                check_json(&encoded.key(&key), &base64(encoded.key(&key).text().as_bytes()).unwrap_or_default());
            }
        }
        "service-account-token" => _ = secret.at("metadata.annotations").key(&ACCOUNT_ANNOTATION.into()).require(),
        _ => {}
    }
}

fn check_json(entry: &Field<'_>, text: &[u8]) {
    let is_object = matches!(json::read(text, Numbers::Floats, &Limits::DEFAULT), Ok(Value::Map(_) | Value::Null));
    entry.refuse_if(!is_object, "must hold a JSON object");
}

pub fn check_quota(spec: &Field<'_>) {
    for (key, amount) in spec.at("hard").entries() {
        let name = key.as_str().unwrap_or_default();
        if name.contains('/') {
            amount.keyed(key, QUALIFIED_NAME);
        } else if !QUOTA_RESOURCES.contains(&name) && !name.trim_start_matches("requests.").starts_with("hugepages-") {
            amount.refuse("is not a resource that a quota can limit");
        }
        amount
            .refuse_if(Quantity::of(amount.value).is_some_and(|amount| amount < Quantity::ZERO), "cannot be negative");
    }
}

pub fn check_limit_range(spec: &Field<'_>) {
    let limits = spec.at("limits");
    limits.unique("type");
    for limit in limits.items() {
        let limited = limit.at("type");
        if !limited.require().text().contains('/') {
            limited.one_of(&["Pod", "Container", "PersistentVolumeClaim"]);
        }
        if limited.text() == "Pod" {
            limit.at("default").forbid("with the type `Pod`");
            limit.at("defaultRequest").forbid("with the type `Pod`");
        }

        let ascending = ["min", "defaultRequest", "default", "max"];
        for (position, lower) in ascending.iter().enumerate() {
            for (resource, amount) in limit.at(lower).entries() {
                let bound = |key: &str| limit.value.dig(key).get(resource).and_then(Quantity::of);
                let is_below = |key: &&&str| bound(key).is_some() && bound(key) < Quantity::of(amount.value);
                if let Some(higher) = ascending[position + 1..].iter().find(is_below) {
                    amount.refuse(format!("is above the one in `{higher}`"));
                }
            }
        }
    }
}
