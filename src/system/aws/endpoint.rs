//! Where a service of AWS is.

use super::profiles::Profiles;
use crate::model::{Annotate, Result, error};
use crate::system::http::{Address, Client, Tls};
use crate::system::{Host, read_file, variable};

/// The names of one service.
pub(super) struct Service {
    /// In host names, signatures and policies.
    pub name: &'static str,
    /// In the settings for its endpoint.
    setting: &'static str,
    /// In front of an action, in the header `X-Amz-Target`.
    pub target: &'static str,
    /// In messages.
    pub title: &'static str,
}

pub(super) const KMS: Service = Service { name: "kms", setting: "kms", target: "TrentService", title: "AWS KMS" };
pub(super) const PARAMETER_STORE: Service =
    Service { name: "ssm", setting: "ssm", target: "AmazonSSM", title: "AWS Parameter Store" };
pub(super) const SECRETS_MANAGER: Service = Service {
    name: "secretsmanager",
    setting: "secrets_manager",
    target: "secretsmanager",
    title: "AWS Secrets Manager",
};
pub(super) const TOKEN_SERVICE: Service = Service { name: "sts", setting: "sts", target: "", title: "AWS STS" };

/// The domains of the partitions, by the start of their regions' names.
const DOMAINS: [(&str, &str); 5] = [
    ("cn-", "amazonaws.com.cn"),
    ("eusc-", "amazonaws.eu"),
    ("us-iso-", "c2s.ic.gov"),
    ("us-isob-", "sc2s.sgov.gov"),
    ("", "amazonaws.com"),
];

/// One service in one region.
pub(super) struct Endpoint {
    pub service: &'static str,
    pub region: String,
    pub address: Address,
    /// The operator wrote the address, so it need not be among the allowed hosts too.
    is_named: bool,
}

impl Endpoint {
    pub fn of(service: &Service, region: &str, profiles: &Profiles) -> Result<Endpoint> {
        if !is_region(region) {
            return Err(error!("`{region}` is not a region of AWS").hint("write it like `eu-west-1`"));
        }
        let own = profiles.chosen("")?;
        let named = variable(&format!("AWS_ENDPOINT_URL_{}", service.setting.to_uppercase()))
            .or_else(|| variable("AWS_ENDPOINT_URL"))
            .or_else(|| profiles.endpoint_of_service(own, service.setting).map(String::from))
            .or_else(|| own.get("endpoint_url").map(String::from));

        let address = match &named {
            Some(url) => Address::parse(url).within(|| "the endpoint that is set for AWS")?,
            None => {
                let fips = variable("AWS_USE_FIPS_ENDPOINT").or_else(|| own.get("use_fips_endpoint").map(String::from));
                let variant = if fips.is_some_and(|value| value.eq_ignore_ascii_case("true")) { "-fips" } else { "" };
                let (_, domain) =
                    DOMAINS.iter().find(|(start, _)| region.starts_with(start)).expect("the last fits all");
                Address::parse(&format!("https://{}{variant}.{region}.{domain}", service.name))?
            }
        };
        Ok(Endpoint { service: service.name, region: region.to_owned(), address, is_named: named.is_some() })
    }

    pub fn client(&self, host: &Host, profiles: &Profiles) -> Result<Client> {
        let in_profile = profiles.chosen("")?.get("ca_bundle").map(String::from);
        let bundle = variable("AWS_CA_BUNDLE").or(in_profile).map(|file| read_file(&file)).transpose();
        let tls = Tls { authorities: bundle.within(|| "`AWS_CA_BUNDLE`")?.unwrap_or_default(), ..Tls::default() };
        if self.is_named {
            Ok(host.service_client(&self.address.full(), tls)?.for_secret_store())
        } else {
            Ok(host.client(tls))
        }
    }
}

/// Whether a text has the form of `us-gov-west-1`. It becomes a part of a host's name, and anyone can own the
/// bucket `kms.s3-us-west-2.amazonaws.com`.
fn is_region(text: &str) -> bool {
    let parts: Vec<&str> = text.split('-').collect();
    let is_word = |part: &&str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_lowercase());
    matches!(&parts[..], [words @ .., number] if words.len() >= 2 && words.iter().all(is_word) && words[0].len() <= 4
        && number.bytes().all(|byte| byte.is_ascii_digit()) && !number.is_empty())
}
