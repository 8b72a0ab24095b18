//! Turns a person's input into the bytes that the program expects.

use muster_shared::screen::{Input, KeyCode, Mouse, MouseKind, MouseReporting};

use super::keys;
use super::modes::Mode;
use super::terminal::Terminal;

const ARROWS_PER_NOTCH: usize = 3;

pub fn encode(terminal: &Terminal, input: &Input, out: &mut Vec<u8>) {
    let modes = &terminal.modes;
    match input {
        Input::Key(key) => {
            out.extend(keys::encode(*key, modes, terminal.grid.keyboard.flags).bytes())
        }
        Input::Text(text) => out.extend_from_slice(text.as_bytes()),
        Input::Paste(text) if modes.is(Mode::BracketedPaste) => {
            out.extend_from_slice(b"\x1b[200~");
            out.extend_from_slice(pasted(text).as_bytes());
            out.extend_from_slice(b"\x1b[201~");
        }
        Input::Paste(text) => {
            out.extend_from_slice(
                pasted(text).replace("\r\n", "\r").replace('\n', "\r").as_bytes(),
            );
        }
        Input::Mouse(mouse) if modes.mouse() == MouseReporting::Off => scroll(terminal, mouse, out),
        Input::Mouse(mouse) => report(terminal, mouse, out),
        Input::Focus(_) if !modes.is(Mode::Focus) => {}
        Input::Focus(true) => out.extend_from_slice(b"\x1b[I"),
        Input::Focus(false) => out.extend_from_slice(b"\x1b[O"),
    }
}

/// Pasted text stays text: with no controls left, it can neither end the paste nor act as a key.
fn pasted(text: &str) -> String {
    let is_control = |c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r');
    text.replace("\x1b[201~", "").replace(is_control, "")
}

/// A full-screen program that does not take the mouse gets the wheel as arrow keys.
fn scroll(terminal: &Terminal, mouse: &Mouse, out: &mut Vec<u8>) {
    let arrow = match mouse.kind {
        MouseKind::ScrollUp => KeyCode::Up,
        MouseKind::ScrollDown => KeyCode::Down,
        _ => return,
    };
    if terminal.main.is_some() && terminal.modes.is(Mode::AlternateScroll) {
        (0..ARROWS_PER_NOTCH).for_each(|_| encode(terminal, &Input::Key(arrow.into()), out));
    }
}

fn report(terminal: &Terminal, mouse: &Mouse, out: &mut Vec<u8>) {
    let modes = &terminal.modes;
    let sgr = modes.is(Mode::MouseSgr);
    let (button, needs) = match mouse.kind {
        MouseKind::Press(button) => (button as u32, MouseReporting::Presses),
        MouseKind::Release(button) => (if sgr { button as u32 } else { 3 }, MouseReporting::Clicks),
        MouseKind::Drag(button) => (32 + button as u32, MouseReporting::Drags),
        MouseKind::Move => (35, MouseReporting::Motion),
        MouseKind::ScrollUp => (64, MouseReporting::Clicks),
        MouseKind::ScrollDown => (65, MouseReporting::Clicks),
        MouseKind::ScrollLeft => (66, MouseReporting::Clicks),
        MouseKind::ScrollRight => (67, MouseReporting::Clicks),
    };
    if modes.mouse() < needs {
        return;
    }
    let held =
        if modes.mouse() == MouseReporting::Presses { 0 } else { mouse.modifiers.bits() & 7 };
    let code = button | u32::from(held) << 2;
    let size = terminal.grid.size();
    let x = u32::from(mouse.col.min(size.cols - 1)) + 1;
    let y = u32::from(mouse.row.min(size.rows - 1)) + 1;
    let offset = [code, x, y].map(|value| value + 32);
    if sgr {
        let end = if matches!(mouse.kind, MouseKind::Release(_)) { 'm' } else { 'M' };
        out.extend(format!("\x1b[<{code};{x};{y}{end}").bytes());
    } else if modes.is(Mode::MouseDecimal) {
        out.extend(format!("\x1b[{};{x};{y}M", code + 32).bytes());
    } else if modes.is(Mode::MouseUtf8) {
        let values: String = offset.into_iter().filter_map(char::from_u32).collect();
        out.extend(format!("\x1b[M{values}").bytes());
    } else if let [Ok(code), Ok(x), Ok(y)] = offset.map(u8::try_from) {
        out.extend_from_slice(&[0x1b, b'[', b'M', code, x, y]);
    }
}
