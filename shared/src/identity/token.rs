//! An invite as one word: `muster1`, then base32 of its fields and a checksum.

use std::{fmt, str::FromStr};

use data_encoding::BASE32_DNSSEC;
use ring::digest::{SHA256, digest};
use serde::{Deserialize, Serialize};

use super::{Pin, Secret};
use crate::{Code, Failure, Result, rpc::Party};

const PREFIX: &str = "muster1";
const CHECKSUM_BYTES: usize = 4;

#[derive(Clone, Debug, PartialEq)]
pub struct Token {
    pub party: Party,
    /// `HOST:PORT`, all tried at once. Empty when the coordinator has no port.
    pub addresses: Vec<String>,
    pub pin: Pin,
    pub secret: Secret,
    pub door: Option<SshDoor>,
}

/// What a client needs on the coordinator's host in order to come in through ssh.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SshDoor {
    /// The coordinator's own binary.
    pub program: String,
    /// The coordinator's tunnel socket.
    pub socket: String,
}

type Fields = (Party, Vec<String>, [u8; 32], Secret, Option<SshDoor>);

impl Token {
    /// Refuses a token made for the other kind of party, before it is spent.
    pub fn for_party(self, party: Party) -> Result<Self> {
        let (invited, command) = match self.party {
            _ if self.party == party => return Ok(self),
            Party::Node => ("a node", "muster node --join TOKEN"),
            Party::Client => ("a person", "muster join TOKEN"),
        };
        Err(Failure::new(Code::BadToken, format!("this token invites {invited}"))
            .hint(format!("use it with `{command}`")))
    }
}

fn checksum(bytes: &[u8]) -> Vec<u8> {
    digest(&SHA256, bytes).as_ref()[..CHECKSUM_BYTES].to_vec()
}

impl fmt::Display for Token {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { party, addresses, pin, secret, door } = self.clone();
        let fields: Fields = (party, addresses, pin.0, secret, door);
        let mut bytes = postcard::to_stdvec(&fields).map_err(|_| fmt::Error)?;
        bytes.extend(checksum(&bytes));
        write!(formatter, "{PREFIX}{}", BASE32_DNSSEC.encode(&bytes))
    }
}

impl FromStr for Token {
    type Err = Failure;

    /// Forgives the line breaks and quotes that a token picks up when it is pasted.
    fn from_str(text: &str) -> Result<Self> {
        let word: String = text.chars().filter(char::is_ascii_alphanumeric).collect();
        let Some(encoded) = word.strip_prefix(PREFIX) else {
            let message = format!("this is not a Muster token: those start with `{PREFIX}`");
            return Err(Failure::new(Code::BadToken, message)
                .hint("get one with `muster invite` on the coordinator"));
        };
        let decode = || -> Option<Fields> {
            let bytes = BASE32_DNSSEC.decode(encoded.as_bytes()).ok()?;
            let (body, sum) = bytes.split_at(bytes.len().checked_sub(CHECKSUM_BYTES)?);
            (checksum(body) == sum).then(|| postcard::from_bytes(body).ok())?
        };
        let (party, addresses, pin, secret, door) = decode().ok_or_else(|| {
            Failure::new(Code::BadToken, "this token is cut short or mistyped")
                .hint("copy the whole of it again")
        })?;
        Ok(Self { party, addresses, pin: Pin(pin), secret, door })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn token() -> Token {
        Token {
            party: Party::Client,
            addresses: vec!["fleet.example:7070".into(), "[::1]:7070".into()],
            pin: Pin([9; 32]),
            secret: Secret::generate().unwrap(),
            door: Some(SshDoor { program: "/bin/muster".into(), socket: "/s".into() }),
        }
    }

    #[test]
    fn survives_pasting() {
        let token = token();
        let text = token.to_string();
        let pasted = format!("\u{feff}\"{}\r\n  {}\"\n", &text[..40], &text[40..]);
        assert_eq!(pasted.parse(), Ok(token));
    }

    #[test]
    fn every_cut_and_every_typo_is_refused() {
        let text = token().to_string();
        for at in 0..text.len() {
            let other = if &text[at..=at] == "0" { "1" } else { "0" };
            let typo = format!("{}{other}{}", &text[..at], &text[at + 1..]);
            assert_eq!(text[..at].parse::<Token>().unwrap_err().code, Code::BadToken);
            assert_eq!(typo.parse::<Token>().unwrap_err().code, Code::BadToken);
        }
    }
}
