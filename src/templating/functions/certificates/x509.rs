//! X.509 certificates with the fields and extensions that Sprig asks of Go.

use std::net::IpAddr;
use std::time::Duration;

use sha2::{Digest, Sha256};
use x509_cert::attr::AttributeTypeAndValue;
use x509_cert::builder::profile::BuilderProfile;
use x509_cert::builder::{self, Builder, CertificateBuilder};
use x509_cert::certificate::{CertificateInner, Raw, TbsCertificate};
use x509_cert::der::asn1::{Any, BitString, Ia5String, OctetString, PrintableStringRef};
use x509_cert::der::oid::db::{rfc4519, rfc5280};
use x509_cert::der::{self, DateTime, Decode, Encode, Tag};
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::ext::pkix::{
    AuthorityKeyIdentifier, BasicConstraints, ExtendedKeyUsage, KeyUsage, KeyUsages, SubjectAltName,
    SubjectKeyIdentifier,
};
use x509_cert::ext::{Extension, ToExtension};
use x509_cert::name::{Name, RdnSequence};
use x509_cert::serial_number::SerialNumber;
use x509_cert::spki::{SubjectPublicKeyInfoOwned, SubjectPublicKeyInfoRef};
use x509_cert::time::{Time, Validity};

use super::key::Key;
use super::pem;
use crate::model::{Error, Result, Text, bail, error};

fn cannot_create(fault: impl std::fmt::Display) -> Error {
    error!("error creating certificate: {fault}")
}

/// All that a certificate says, but for the keys. Whatever could be wrong with it shows when it is built.
pub struct Request {
    subject: Name,
    alternative_names: Vec<GeneralName>,
    serial: SerialNumber,
    validity: Validity,
    is_authority: bool,
}

impl Request {
    /// `valid` is in Unix seconds.
    pub fn new(common_name: &[u8], serial: [u8; 16], valid: [i64; 2]) -> Result<Request> {
        // An end before 1970 comes from Go's overflow at 292 years. Such a certificate has expired either way.
        let [from, until] =
            valid.map(|seconds| DateTime::from_unix_duration(Duration::from_secs(seconds.max(0) as u64)));
        let common_name = str::from_utf8(common_name).map_err(|_| cannot_create("the name is not valid UTF-8"))?;
        Ok(Request {
            subject: name(common_name).map_err(cannot_create)?,
            alternative_names: Vec::new(),
            serial: SerialNumber::new(&serial).map_err(cannot_create)?,
            validity: Validity::new(
                Time::from(from.map_err(cannot_create)?),
                Time::from(until.map_err(cannot_create)?),
            ),
            is_authority: false,
        })
    }

    pub fn for_authority(self) -> Request {
        Request { is_authority: true, ..self }
    }

    pub fn add_host(&mut self, host: &Text) -> Result<()> {
        let name = Ia5String::new(&**host).map_err(|_| cannot_create(format!("the DNS name `{host}` is not ASCII")))?;
        self.alternative_names.push(GeneralName::DnsName(name));
        Ok(())
    }

    pub fn add_address(&mut self, text: &Text) -> Result<()> {
        let address: IpAddr = text.lossy().parse().map_err(|_| error!("error parsing ip: {text}"))?;
        self.alternative_names.push(address.to_canonical().into());
        Ok(())
    }

    /// The certificate in PEM. Without an `issuer` it is signed with its own key.
    pub fn issue(&self, key: &Key, issuer: Option<(&Issuer, &Key)>) -> Result<Text> {
        let signer = issuer.map_or(key, |(_, key)| key);
        let public_key = SubjectPublicKeyInfoOwned::from_key(key).map_err(cannot_create)?;
        let profile = Profile { request: self, issuer: issuer.map(|(issuer, _)| issuer) };
        let mut builder =
            CertificateBuilder::new(profile, self.serial.clone(), self.validity, public_key).map_err(cannot_create)?;
        let signature = signer.sign(&builder.finalize(signer).map_err(cannot_create)?)?;
        let signature = BitString::from_bytes(&signature).map_err(cannot_create)?;
        let certificate = builder.assemble(signature, signer).map_err(cannot_create)?;
        Ok(pem::encode("CERTIFICATE", &certificate.to_der().map_err(cannot_create)?))
    }

    /// What this certificate will say as an issuer, so that it need not be signed for that.
    pub fn as_issuer(&self, key: &Key) -> Result<Issuer> {
        let public_key = SubjectPublicKeyInfoOwned::from_key(key).map_err(cannot_create)?;
        let key_id = self.is_authority.then(|| key_id(public_key.subject_public_key.raw_bytes()));
        Ok(Issuer { name: self.subject.clone(), key_id, public_key })
    }
}

fn name(common_name: &str) -> der::Result<Name> {
    let mut parts = RdnSequence::default();
    if !common_name.is_empty() {
        let tag = if PrintableStringRef::new(common_name).is_ok() { Tag::PrintableString } else { Tag::Utf8String };
        let value = Any::new(tag, common_name.as_bytes())?;
        parts.push(vec![AttributeTypeAndValue { oid: rfc4519::COMMON_NAME, value }].try_into()?);
    }
    Ok(Name::hazmat_from_rdn_sequence(parts))
}

/// RFC 7093's first method, as in Go.
fn key_id(public_key: &[u8]) -> OctetString {
    OctetString::new(&Sha256::digest(public_key)[..20]).expect("20 bytes fit")
}

/// What a certificate passes on to those that its key signs.
#[derive(Clone)]
pub struct Issuer {
    name: Name,
    key_id: Option<OctetString>,
    public_key: SubjectPublicKeyInfoOwned,
}

impl Issuer {
    pub fn from_pem(text: &[u8]) -> Result<Issuer> {
        let Some((_, der)) = pem::decode(text) else { bail!("unable to decode certificate") };
        let unreadable = |fault| error!("error parsing certificate: {fault}");
        let certificate = CertificateInner::<Raw>::from_der(&der).map_err(unreadable)?;
        let fields = certificate.tbs_certificate();
        Ok(Issuer {
            name: fields.subject().clone(),
            key_id: fields.get_extension::<SubjectKeyIdentifier>().map_err(unreadable)?.map(|(_, id)| id.0),
            public_key: fields.subject_public_key_info().clone(),
        })
    }

    pub fn check_key(&self, key: &Key) -> Result<()> {
        let own = SubjectPublicKeyInfoOwned::from_key(key).map_err(cannot_create)?;
        if own.subject_public_key != self.public_key.subject_public_key {
            return Err(cannot_create("the authority's private key does not match its certificate"));
        }
        Ok(())
    }
}

struct Profile<'a> {
    request: &'a Request,
    issuer: Option<&'a Issuer>,
}

impl BuilderProfile for Profile<'_> {
    fn get_issuer(&self, subject: &Name) -> Name {
        self.issuer.map_or(subject, |issuer| &issuer.name).clone()
    }

    fn get_subject(&self) -> Name {
        self.request.subject.clone()
    }

    fn build_extensions(
        &self,
        key: SubjectPublicKeyInfoRef<'_>,
        _: SubjectPublicKeyInfoRef<'_>,
        _: &TbsCertificate,
    ) -> builder::Result<Vec<Extension>> {
        let Request { subject, alternative_names, is_authority, .. } = self.request;
        let mut usage = KeyUsages::DigitalSignature | KeyUsages::KeyEncipherment;
        if *is_authority {
            usage |= KeyUsages::KeyCertSign;
        }
        let purposes = ExtendedKeyUsage(vec![rfc5280::ID_KP_SERVER_AUTH, rfc5280::ID_KP_CLIENT_AUTH]);
        let mut all = vec![
            (true, &KeyUsage(usage)).to_extension(subject, &[])?,
            (false, &purposes).to_extension(subject, &[])?,
            (true, &BasicConstraints { ca: *is_authority, path_len_constraint: None }).to_extension(subject, &[])?,
        ];
        if *is_authority {
            let id = SubjectKeyIdentifier(key_id(key.subject_public_key.raw_bytes()));
            all.push((false, &id).to_extension(subject, &[])?);
        }
        // Go leaves this out when both have the same name.
        if let Some(id) = self.issuer.filter(|issuer| issuer.name != *subject).and_then(|issuer| issuer.key_id.clone())
        {
            let id = AuthorityKeyIdentifier { key_identifier: Some(id), ..Default::default() };
            all.push((false, &id).to_extension(subject, &[])?);
        }
        if !alternative_names.is_empty() {
            all.push((subject.is_empty(), &SubjectAltName(alternative_names.clone())).to_extension(subject, &[])?);
        }
        Ok(all)
    }
}
