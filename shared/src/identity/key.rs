//! Keys, the pins that name them, and single-use secrets.

use std::{fmt, path::Path, str::FromStr};

use data_encoding::HEXLOWER;
use rcgen::{KeyPair, PublicKeyData};
use ring::{
    digest::{SHA256, digest},
    hmac,
    rand::{SystemRandom, generate},
};
use serde::{Deserialize, Serialize};

use crate::{
    Code, Context, Failure, Result,
    home::{read_if_present, write_durably},
};

/// An Ed25519 key pair. The private half never leaves its file.
pub struct Identity(KeyPair);

impl Identity {
    pub fn generate() -> Result<Self> {
        KeyPair::generate_for(&rcgen::PKCS_ED25519).map(Self).attempting("generate a key")
    }

    pub fn load_or_create(path: &Path) -> Result<Self> {
        if let Some(pem) = read_if_present(path)? {
            let key = KeyPair::from_pem(&pem).attempting(format_args!("read {}", path.display()));
            return key.map(Self).map_err(|f| f.hint("restore the key, or delete it and rejoin"));
        }
        let identity = Self::generate()?;
        write_durably(path, identity.0.serialize_pem().as_bytes())?;
        Ok(identity)
    }

    pub fn pin(&self) -> Pin {
        Pin::of(&self.public_der())
    }

    pub(crate) fn public_der(&self) -> Vec<u8> {
        self.0.subject_public_key_info()
    }

    pub(crate) fn private_der(&self) -> Vec<u8> {
        self.0.serialize_der()
    }

    /// A secret for `purpose` that is the same after every restart.
    pub(crate) fn derive(&self, purpose: &str) -> hmac::Tag {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.private_der()), purpose.as_bytes())
    }
}

pub fn sha256_hex(bytes: &[u8]) -> String {
    HEXLOWER.encode(digest(&SHA256, bytes).as_ref())
}

/// The SHA-256 of a public key. Hexadecimal in files and on screen.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pin(pub(super) [u8; 32]);

impl Pin {
    pub(crate) fn of(public_der: &[u8]) -> Self {
        let mut bytes = [0; 32];
        bytes.copy_from_slice(digest(&SHA256, public_der).as_ref());
        Self(bytes)
    }
}

impl fmt::Display for Pin {
    /// Honours a precision, so that `{pin:.12}` gives a short form.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&HEXLOWER.encode(&self.0))
    }
}

impl fmt::Debug for Pin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{self:.12}")
    }
}

impl FromStr for Pin {
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self> {
        let bytes = HEXLOWER.decode(text.as_bytes()).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or_else(|| Failure::new(Code::Invalid, "a pin is 64 hexadecimal digits"))
    }
}

impl TryFrom<String> for Pin {
    type Error = Failure;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Pin> for String {
    fn from(pin: Pin) -> Self {
        pin.to_string()
    }
}

/// What an invite's holder shows, once, to have its key pinned.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, postcard_schema::Schema)]
pub struct Secret([u8; 16]);

impl Secret {
    pub fn generate() -> Result<Self> {
        Ok(Self(generate(&SystemRandom::new()).attempting("get random bytes")?.expose()))
    }

    /// What the coordinator stores in the secret's place.
    pub fn hash(&self) -> String {
        sha256_hex(&self.0)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret")
    }
}
