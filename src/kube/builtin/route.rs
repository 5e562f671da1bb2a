//! OpenShift's Route, as `library-go/pkg/route/validation` checks it.

use crate::kube::field::Field;
use crate::kube::names::{DNS_LABEL, DNS_SUBDOMAIN};

const MOST_ALTERNATE_BACKENDS: usize = 3;

pub fn check(spec: &Field<'_>) {
    if !spec.is_set() {
        return;
    }
    for name in [spec.at("host"), spec.at("subdomain")] {
        name.spelt(DNS_SUBDOMAIN);
        let has_long_part =
            DNS_SUBDOMAIN.accepts(name.text()) && !name.text().split('.').all(|part| DNS_LABEL.accepts(part));
        name.refuse_if(has_long_part, "has a part of more than 63 characters");
    }
    let path = spec.at("path");
    path.refuse_if(!path.is_empty() && !path.text().starts_with('/'), "must start with `/`");
    spec.at("wildcardPolicy").one_of(&["None", "Subdomain"]);

    let alternates = spec.at("alternateBackends");
    alternates.refuse_if(alternates.count() > MOST_ALTERNATE_BACKENDS, "may have three items at most");
    for backend in spec.given("to").into_iter().chain(alternates.items()) {
        backend.at("kind").one_of(&["Service"]);
        backend.at("weight").within(0..=256);
        // Decoding has reported a name that is absent.
        backend.at("name").refuse_if(backend.at("name").value.as_str() == Some(""), "is required");
    }

    let Some(tls) = spec.given("tls") else { return };
    tls.at("insecureEdgeTerminationPolicy").one_of(&["None", "Allow", "Redirect"]);
    // The server puts the termination in small letters, and guesses one that is left out.
    match tls.at("termination").text().to_ascii_lowercase().as_str() {
        "passthrough" => {
            path.forbid("with the termination `passthrough`");
            for key in ["certificate", "key", "caCertificate", "destinationCACertificate"] {
                tls.at(key).forbid("with the termination `passthrough`");
            }
            let insecure = tls.at("insecureEdgeTerminationPolicy");
            insecure.refuse_if(insecure.text() == "Allow", "cannot be `Allow` with the termination `passthrough`");
        }
        "edge" => tls.at("destinationCACertificate").forbid("with the termination `edge`"),
        "reencrypt" => {}
        _ => tls.at("termination").one_of(&["edge", "passthrough", "reencrypt"]),
    }
}
