//! What agents have spent, as they report it.

use std::{fmt, iter::Sum};

use postcard_schema::Schema;
use serde::{Deserialize, Serialize};

/// One agent's conversation so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
#[serde(default)]
pub struct Usage {
    /// In millionths of a dollar. Only an agent's own figure, never an estimate.
    pub cost: Option<u64>,
    pub tokens: Option<Tokens>,
    /// How full its context window is.
    pub context_percent: Option<u8>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, Schema)]
pub struct Tokens {
    /// Cached ones included.
    pub input: u64,
    pub output: u64,
}

/// The usage of several agents. Tokens count only where there is no cost, so nothing counts twice.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Spent {
    cost: u64,
    tokens: u64,
}

impl Usage {
    pub fn dollars(&self) -> Option<f64> {
        self.cost.map(|cost| cost as f64 / 1e6)
    }

    pub fn spent(&self) -> Spent {
        let tokens = self.tokens.map_or(0, |tokens| tokens.input.saturating_add(tokens.output));
        self.cost.map_or(Spent { cost: 0, tokens }, |cost| Spent { cost, tokens: 0 })
    }
}

impl Sum for Spent {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |sum, part| Self {
            cost: sum.cost.saturating_add(part.cost),
            tokens: sum.tokens.saturating_add(part.tokens),
        })
    }
}

/// `$1.40`, `12k tok`, `$1.40+12k tok`, or nothing.
impl fmt::Display for Spent {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cost {
            0 => {}
            1..5000 => out.write_str("<$0.01")?,
            cost => write!(out, "${:.2}", cost as f64 / 1e6)?,
        }
        let (plus, tokens) = (if self.cost > 0 { "+" } else { "" }, self.tokens as f64);
        match self.tokens {
            0 => Ok(()),
            1..1000 => write!(out, "{plus}{tokens} tok"),
            1000..9950 => write!(out, "{plus}{:.1}k tok", tokens / 1e3),
            9950..999_500 => write!(out, "{plus}{:.0}k tok", tokens / 1e3),
            _ => write!(out, "{plus}{:.1}M tok", tokens / 1e6),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_total_counts_each_agent_once_in_its_own_unit() {
        let total = |parts: &[(Option<u64>, u64)]| {
            let usage = |&(cost, input): &_| Usage {
                cost,
                tokens: Some(Tokens { input, output: 0 }),
                ..Usage::default()
            };
            parts.iter().map(|part| usage(part).spent()).sum::<Spent>().to_string()
        };
        assert_eq!(total(&[]), "");
        assert_eq!(total(&[(Some(1_000_000), 500), (Some(400_000), 0)]), "$1.40");
        assert_eq!(total(&[(Some(900), 500), (None, 2100)]), "<$0.01+2.1k tok");
        assert_eq!(total(&[(None, 999_499)]), "999k tok");
        assert_eq!(total(&[(None, 999_500)]), "1.0M tok");
    }
}
