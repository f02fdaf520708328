//! Who gets an answer, and what a browser may do with it.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::files::PAGE;
use crate::config::Http;

/// Trusted types with no policy make the browser refuse any text that is set as markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 4] = [
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

fn text(headers: &HeaderMap, name: HeaderName) -> &str {
    let value = headers.get(name).map(HeaderValue::as_bytes);
    str::from_utf8(value.unwrap_or_default()).unwrap_or_default()
}

/// Keeps other web sites out. A site that points its own name at this address (DNS rebinding) still sends
/// that name as the host. A proxy passes on whatever name it has itself, and may show the page in a frame of
/// its own site.
pub async fn origin(
    State(settings): State<Arc<Http>>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    request: Request,
    next: Next,
) -> Response {
    let refusal = match settings.proxy {
        Some(proxy) => (peer.ip().to_canonical() != proxy.to_canonical())
            .then_some("angd answers only the proxy that is named under [http]\n"),
        None => (!is_ours(text(request.headers(), header::HOST), &settings.hosts)).then_some(
            "angd does not answer to this host name; use localhost or an IP address, \
            or add the name to hosts under [http]\n",
        ),
    };
    let mut response = match refusal {
        None => next.run(request).await,
        Some(why) => (StatusCode::FORBIDDEN, why).into_response(),
    };
    let framers = settings.proxy.map_or("none", |_| "self");
    let policy = HeaderValue::try_from(format!("{POLICY}; frame-ancestors '{framers}'"));
    let policy = policy.expect("the policy is ASCII");
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, policy);
    for (name, value) in HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    response
}

fn is_ours(host: &str, names: &[String]) -> bool {
    let name = |host: &str| {
        let authority: Authority = host.parse().ok().filter(|_| !host.contains('@'))?;
        Some(authority.host().trim_end_matches('.').to_ascii_lowercase())
    };
    name(host).is_some_and(|host| {
        host == "localhost"
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || names.iter().any(|ours| name(ours).as_ref() == Some(&host))
    })
}

/// Why a request that changes something may have been made by another site, with the cookie of a proxy's login.
/// A browser lets another site send JSON only if the server agrees, which this one never does.
pub fn cross_site(headers: &HeaderMap) -> Option<&'static str> {
    let kind = text(headers, header::CONTENT_TYPE).split(';').next();
    if !kind.is_some_and(|kind| kind.trim().eq_ignore_ascii_case("application/json")) {
        return Some("a command needs the header Content-Type: application/json");
    }
    let is_own = match text(headers, HeaderName::from_static("sec-fetch-site")) {
        // Over plain HTTP, a browser says only where the page is from.
        "" => has_own_origin(headers),
        site => site == "same-origin",
    };
    (!is_own).then_some(
        "angd takes no commands from other sites; a proxy must pass on Host or X-Forwarded-Host",
    )
}

/// Whether a request names no origin, or the host that it is sent to. A proxy may leave out that one's port.
fn has_own_origin(headers: &HeaderMap) -> bool {
    let origin = text(headers, header::ORIGIN);
    let authority = origin
        .split_once("://")
        .and_then(|(_, rest)| rest.parse::<Authority>().ok());
    let is_host = |name| {
        let host = text(headers, name);
        authority
            .as_ref()
            .is_some_and(|own| *own == host || own.host() == host)
    };
    origin.is_empty()
        || [header::HOST, HeaderName::from_static("x-forwarded-host")]
            .into_iter()
            .any(is_host)
}

/// Whether a request has the token, or needs none.
pub fn admits(settings: &Http, headers: &HeaderMap) -> bool {
    let given = text(headers, header::AUTHORIZATION).split_once(' ');
    let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    settings.token.as_ref().is_none_or(|token| {
        given.is_some_and(|(_, given)| given.as_bytes().ct_eq(token.0.as_bytes()).into())
    })
}

pub async fn token(State(settings): State<Arc<Http>>, request: Request, next: Next) -> Response {
    if admits(&settings, request.headers()) {
        return next.run(request).await;
    }
    let challenge = [(header::WWW_AUTHENTICATE, "Bearer realm=\"angd\"")];
    let body = match request.uri().path() {
        // The page then asks for the token.
        "/" => Html(PAGE).into_response(),
        _ => "angd needs its token, in the header Authorization: Bearer TOKEN\n".into_response(),
    };
    (StatusCode::UNAUTHORIZED, challenge, body).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_and_known_names_are_ours() {
        let names = ["Gateway.local".to_owned(), "box:8383".to_owned()];
        for host in "localhost LOCALHOST.:1 127.0.0.1:8383 [::1]:80 gateway.LOCAL:9 box".split(' ')
        {
            assert!(is_ours(host, &names), "{host}");
        }
        let others = " example.test localhost.example.test 127.0.0.1.example.test:8383 \
            example.test@localhost a.gateway.local localhost/x";
        for host in others.split(' ') {
            assert!(!is_ours(host, &names), "{host}");
        }
    }
}
