//! TLS: to an outside broker, always verified, and for the embedded one.

use std::io;
use std::path::Path;
use std::sync::Arc;

use anyhow::Context;
use rumqttc::tokio_rustls::TlsConnector;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{AlertDescription, CertificateError, ClientConfig, RootCertStore};

use crate::config::Mqtt;

/// The embedded broker links a second provider, so there is no default one.
#[expect(deprecated, reason = "it lacks only post-quantum key exchange")]
pub fn provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Reads the files anew, so that a renewed certificate serves the next connection.
pub fn connector(mqtt: &Mqtt) -> anyhow::Result<TlsConnector> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &mqtt.ca_file {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    let config = ClientConfig::builder_with_provider(Arc::new(provider()))
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    let config = match &mqtt.certificate {
        None => config.with_no_client_auth(),
        Some(own) => {
            config
                .with_client_auth_cert(certificates(&own.cert_file)?, key(&own.key_file)?)
                .context("cert_file and key_file do not make a client certificate; they must match, and be of X.509 version 3")?
        }
    };
    Ok(Arc::new(config).into())
}

fn key(path: &Path) -> anyhow::Result<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_file(path)
        .with_context(|| format!("no private key in {}", path.display()))
}

#[cfg(feature = "broker")]
pub fn acceptor(
    own: &crate::config::Certificate,
) -> anyhow::Result<rumqttc::tokio_rustls::TlsAcceptor> {
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(provider()))
        .with_safe_default_protocol_versions()?;
    let config = config
        .with_no_client_auth()
        .with_single_cert(certificates(&own.cert_file)?, key(&own.key_file)?)?;
    Ok(Arc::new(config).into())
}

fn certificates(path: &Path) -> anyhow::Result<Vec<CertificateDer<'static>>> {
    let found = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .with_context(|| format!("cannot read certificates from {}", path.display()))?;
    anyhow::ensure!(
        !found.is_empty(),
        "no PEM certificate in {}",
        path.display()
    );
    Ok(found)
}

const REISSUE: &str =
    "issue it again with the extensions basicConstraints=CA:FALSE and subjectAltName=DNS:HOST";

/// The cause and the cure, if TLS is what failed.
pub fn explain(error: &io::Error) -> Option<String> {
    use AlertDescription::*;
    Some(match error.get_ref()?.downcast_ref::<rustls::Error>()? {
        rustls::Error::InvalidCertificate(
            CertificateError::UnknownIssuer | CertificateError::BadSignature,
        ) => "the broker's certificate is not signed by a trusted CA; \
              name its CA in ca_file under [mqtt]"
            .into(),
        rustls::Error::InvalidCertificate(
            CertificateError::ExpiredContext { .. } | CertificateError::NotValidYetContext { .. },
        ) => "the broker's certificate has expired or is not valid yet; \
                  renew it, or check this machine's clock"
            .into(),
        rustls::Error::InvalidCertificate(CertificateError::NotValidForNameContext {
            presented,
            ..
        }) if presented.is_empty() => {
            format!(
                "the broker's certificate has no subjectAltName, and a common name is not enough; {REISSUE}"
            )
        }
        // The verifier's own error type is not public here.
        rustls::Error::InvalidCertificate(CertificateError::Other(fault)) => match &*fault
            .to_string()
        {
            "CaUsedAsEndEntity" => format!("the broker's certificate is marked as a CA; {REISSUE}"),
            "UnsupportedCertVersion" => {
                format!("the broker's certificate is of X.509 version 1; {REISSUE}")
            }
            fault => format!("the broker's certificate is not valid: {fault}"),
        },
        rustls::Error::InvalidCertificate(fault) => {
            format!("the broker's certificate is not valid: {fault}")
        }
        rustls::Error::AlertReceived(
            alert @ (CertificateRequired | BadCertificate | UnknownCA | CertificateExpired
            | CertificateRevoked | CertificateUnknown | DecryptError),
        ) => format!(
            "the broker wants a client certificate that it trusts ({alert:?}); \
             check cert_file and key_file under [mqtt]"
        ),
        other => format!("TLS failed: {other}; does this port speak TLS?"),
    })
}
