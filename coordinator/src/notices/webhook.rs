//! One HTTP request to ntfy, Slack or anything that takes JSON.

use std::time::Duration;

use data_encoding::BASE64;
use muster_shared::{
    VERSION,
    config::{Webhook, WebhookKind},
    state::{Notice, NoticeKind},
    text::one_line,
};
use serde_json::json;
use ureq::{
    Agent, Error,
    tls::{PemItem, RootCerts, TlsConfig, parse_pem},
};

use super::channels::{Message, Miss};

const JSON: &str = "application/json";

/// Blocks for at most `timeout`.
pub fn post(hook: &Webhook, message: &Message, timeout: Duration) -> Result<(), Miss> {
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(muster_shared::link::crypto_provider())
        .root_certs(authorities(&hook.ca_file)?);
    let config = Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(timeout))
        .http_status_as_error(false)
        // A redirect would turn the POST into a GET that seems to succeed.
        .max_redirects(0)
        .user_agent(format!("muster/{VERSION}"));
    let mut request = config.build().new_agent().post(&hook.url);
    if !hook.token.is_empty() {
        request = request.header("Authorization", format!("Bearer {}", hook.token));
    }
    let notice = &message.notice;
    let sent = match hook.kind {
        WebhookKind::Json => request.content_type(JSON).send(message.json.to_string()),
        WebhookKind::Slack => request.content_type(JSON).send(for_slack(notice)),
        WebhookKind::Ntfy => request
            .content_type("text/plain; charset=utf-8")
            // Encoded, since a header holds only ASCII and a title may itself look encoded.
            .header("Title", format!("=?UTF-8?B?{}?=", BASE64.encode(notice.title.as_bytes())))
            .header("Priority", if notice.kind == NoticeKind::Waiting { "high" } else { "default" })
            .send(if notice.body.is_empty() { &notice.title } else { &notice.body }),
    };
    let status = sent.map_err(explain)?.status();
    let why = format!("the server answered {status}");
    match status.as_u16() {
        200..300 => Ok(()),
        408 | 429 | 500.. => Err(Miss::Passing(why)),
        _ => Err(Miss::Final(why)),
    }
}

/// With markup off and these three escaped, no text can become a link or a mention.
fn for_slack(Notice { title, body, .. }: &Notice) -> String {
    let text = format!("{title}\n{body}");
    let text = text.trim_end().replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    json!({ "text": text, "mrkdwn": false, "parse": "none", "unfurl_links": false, "unfurl_media": false })
        .to_string()
}

fn authorities(ca_file: &str) -> Result<RootCerts, Miss> {
    if ca_file.is_empty() {
        return Ok(RootCerts::WebPki);
    }
    let pem = std::fs::read(ca_file)
        .map_err(|cause| Miss::Final(format!("its ca_file cannot be read: {cause}")))?;
    let certificates = parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    match &certificates.collect::<Vec<_>>()[..] {
        [] => Err(Miss::Final("its ca_file holds no PEM certificate".to_owned())),
        found => Ok(RootCerts::new_with_certs(found)),
    }
}

/// Some of the library's messages quote the URL, so only those that cannot are passed on.
fn explain(error: Error) -> Miss {
    let passing = |why: &str| Miss::Passing(one_line(why, 200));
    match error {
        Error::Io(cause) if cause.kind() == std::io::ErrorKind::InvalidData => {
            Miss::Final(one_line(&cause.to_string(), 200))
        }
        Error::Rustls(cause) => Miss::Final(one_line(&cause.to_string(), 200)),
        Error::Io(cause) => passing(&cause.to_string()),
        Error::Timeout(_) => passing("the server did not answer in time"),
        Error::HostNotFound => passing("its host was not found"),
        Error::ConnectionFailed | Error::ConnectProxyFailed(_) => passing("could not connect"),
        Error::BadUri(_) | Error::Http(_) => {
            Miss::Final("its url is not an http or https address, or its token is unfit".to_owned())
        }
        _ => Miss::Final("the exchange was not valid HTTP".to_owned()),
    }
}
