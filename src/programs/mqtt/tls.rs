//! TLS: to an outside broker, always verified, and for the embedded one.

use std::io;
use std::sync::Arc;

use rumqttc::tokio_rustls::TlsConnector;
use rustls::{AlertDescription, CertificateError};

use crate::config::Mqtt;
use crate::tls;

/// Reads the files anew, so that a renewed certificate serves the next connection.
pub fn connector(mqtt: &Mqtt) -> anyhow::Result<TlsConnector> {
    let config = tls::client(mqtt.ca_file.as_deref(), mqtt.certificate.as_ref())?;
    Ok(Arc::new(config).into())
}

#[cfg(feature = "broker")]
pub fn acceptor(
    own: &crate::config::Certificate,
) -> anyhow::Result<rumqttc::tokio_rustls::TlsAcceptor> {
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(tls::provider()))
        .with_safe_default_protocol_versions()?;
    let config = config
        .with_no_client_auth()
        .with_single_cert(tls::certificates(&own.cert_file)?, tls::key(&own.key_file)?)?;
    Ok(Arc::new(config).into())
}

const REISSUE: &str =
    "issue it again with the extensions basicConstraints=CA:FALSE and subjectAltName=DNS:HOST";

/// The end of a sentence about the certificate.
fn certificate_fault(fault: &CertificateError) -> String {
    use CertificateError::*;
    match fault {
        UnknownIssuer | BadSignature => {
            "is not signed by a trusted CA; name its CA in ca_file under [mqtt]".into()
        }
        ExpiredContext { .. } | NotValidYetContext { .. } => {
            "has expired or is not valid yet; renew it, or check this machine's clock".into()
        }
        NotValidForNameContext { presented, .. } if presented.is_empty() => {
            format!("has no subjectAltName, and a common name is not enough; {REISSUE}")
        }
        // The verifier's own error type is not public here.
        Other(fault) => match &*fault.to_string() {
            "CaUsedAsEndEntity" => format!("is marked as a CA; {REISSUE}"),
            "UnsupportedCertVersion" => format!("is of X.509 version 1; {REISSUE}"),
            fault => format!("is not valid: {fault}"),
        },
        fault => format!("is not valid: {fault}"),
    }
}

/// The cause and the cure, if TLS is what failed.
pub fn explain(error: &io::Error) -> Option<String> {
    use AlertDescription::*;
    Some(match error.get_ref()?.downcast_ref::<rustls::Error>()? {
        rustls::Error::InvalidCertificate(fault) => {
            format!("the broker's certificate {}", certificate_fault(fault))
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
