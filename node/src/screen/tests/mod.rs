mod behaviour;
mod input;
mod limits;
mod output;
mod peers;
mod properties;

use std::time::Instant;

use muster_shared::screen::{Row, RowNumber, Size, View};

use super::{Baseline, Screen};

fn screen(cols: u16, rows: u16, output: &str) -> Screen {
    let mut screen = Screen::new(Size::new(cols, rows), 10_000);
    feed(&mut screen, output);
    screen
}

fn feed(screen: &mut Screen, output: impl AsRef<[u8]>) {
    screen.feed(output.as_ref(), Instant::now());
}

/// What a new viewer sees, once any synchronized update has timed out.
fn view(screen: &mut Screen) -> View {
    screen.sync_deadline().into_iter().for_each(|deadline| screen.expire_sync(deadline));
    let mut view = View::default();
    view.apply(screen.frame(&mut Baseline::default()).unwrap());
    view
}

/// History and then the screen, fetched page by page.
fn all_rows(screen: &mut Screen) -> Vec<Row> {
    let (mut rows, mut next) = (Vec::new(), RowNumber(0));
    loop {
        let page = screen.history(next, usize::MAX);
        if page.rows.is_empty() {
            return rows;
        }
        next = page.first + page.rows.len() as u64;
        rows.extend(page.rows);
    }
}
