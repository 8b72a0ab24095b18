//! The sequences that ask a terminal to show a notification.

use data_encoding::BASE64;
use muster_shared::{config::Escape, text::one_line};

/// tmux passes on only what is wrapped for it, and only with `allow-passthrough` on.
pub fn notification(escape: Escape, title: &str, body: &str, in_tmux: bool) -> String {
    let (title, body) = (one_line(title, 120), one_line(body, 300));
    let payloads = match escape {
        Escape::Off => vec![],
        // Text that began with a number would be read as another command.
        Escape::Osc9 => vec![format!("9;Muster: {}", one_line(&format!("{title}. {body}"), 300))],
        Escape::Osc777 => {
            vec![format!("777;notify;{};{}", title.replace(';', ","), body.replace(';', ","))]
        }
        Escape::Osc99 => {
            let id = fastrand::u32(..);
            let [title, body] = [title, body].map(|text| BASE64.encode(text.as_bytes()));
            vec![format!("99;i={id}:d=0:e=1;{title}"), format!("99;i={id}:e=1:p=body;{body}")]
        }
    };
    let (before, after) = if in_tmux { ("\x1bPtmux;\x1b", "\x1b\\") } else { ("", "") };
    payloads.iter().map(|payload| format!("{before}\x1b]{payload}\x07{after}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_end_a_sequence_or_add_a_field() {
        let made = |escape, in_tmux| notification(escape, "4;a\x07", "b\x1b\\\u{9c};c", in_tmux);
        assert_eq!(made(Escape::Off, true), "");
        assert_eq!(made(Escape::Osc9, false), "\x1b]9;Muster: 4;a. b \\ ;c\x07");
        assert_eq!(
            made(Escape::Osc777, true),
            "\x1bPtmux;\x1b\x1b]777;notify;4,a;b \\ ,c\x07\x1b\\"
        );
        let kitty = made(Escape::Osc99, false);
        assert!(kitty.contains(":d=0:e=1;NDth\x07") && kitty.ends_with(":p=body;YiBcIDtj\x07"));
    }
}
