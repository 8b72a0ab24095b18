use fastrand::Rng;
use muster_shared::screen::{Frame, Row, Size, View};

use super::{all_rows, feed, output, view};
use crate::screen::{Baseline, Screen};

const SEEDS: u64 = 100;

/// Runs `check` on each seed, and names the one that fails.
fn for_each_seed(check: impl Fn(&mut Rng) + std::panic::RefUnwindSafe) {
    for seed in 0..SEEDS {
        let outcome = std::panic::catch_unwind(|| check(&mut Rng::with_seed(seed)));
        assert!(outcome.is_ok(), "seed {seed} failed");
    }
}

fn history_limit(rng: &mut Rng) -> usize {
    [0, 7, 100, 1000][rng.usize(..4)]
}

fn assert_same(left: &mut Screen, right: &mut Screen) {
    assert_eq!(view(left), view(right));
    let (left, right) = (all_rows(left), all_rows(right));
    assert_eq!(left.len(), right.len());
    left.iter().zip(&right).for_each(|(left, right)| assert_eq!(left, right));
}

#[test]
fn viewers_match_the_screen_whichever_frames_they_skip() {
    for_each_seed(|rng| {
        let mut screen = Screen::new(output::size(rng), history_limit(rng));
        // One viewer takes every frame and one takes few. Each redraws only what is damaged.
        let mut viewers = [1, 7].map(|rate| (rate, Baseline::default(), View::default(), vec![]));
        for piece in output::pieces(rng, 120) {
            feed(&mut screen, piece);
            if rng.u8(..15) == 0 {
                screen.resize(output::size(rng));
            }
            for (rate, baseline, copy, drawn) in &mut viewers {
                if rng.u8(..*rate) != 0 {
                    continue;
                }
                let expected = view(&mut screen);
                let sent =
                    postcard::to_stdvec(&screen.frame(baseline).unwrap_or_default()).unwrap();
                let damage = copy.apply(postcard::from_bytes::<Frame>(&sent).unwrap());
                drawn.resize(copy.rows().len(), Row::default());
                damage.scroll.into_iter().for_each(|scroll| scroll.apply(drawn));
                for row in damage.rows.into_iter().map(usize::from) {
                    drawn[row] = copy.rows()[row].clone();
                }
                assert_eq!(*copy, expected);
                assert_eq!(*drawn, screen.history(copy.top(), usize::MAX).rows);
                assert_eq!(screen.frame(baseline), None);
            }
        }
    });
}

#[test]
fn shortcuts_equal_parsing_every_byte() {
    for_each_seed(|rng| {
        let (size, limit) = (output::size(rng), history_limit(rng));
        let (mut fast, mut plain) = (Screen::new(size, limit), Screen::new(size, limit));
        for piece in output::pieces(rng, 100) {
            feed(&mut fast, &piece);
            piece.chunks(1).for_each(|byte| plain.parser.advance_all(&mut plain.terminal, byte));
            assert_eq!(fast.take_replies(), plain.take_replies());
            assert_eq!(fast.take_notes(), plain.take_notes());
            match rng.u8(..20) {
                0 => fast.settle(),
                1 => assert_eq!(fast.lines(), plain.lines()),
                2 => {
                    let size = output::size(rng);
                    fast.resize(size);
                    plain.resize(size);
                }
                _ => {}
            }
        }
        assert_same(&mut fast, &mut plain);
    });
}

#[test]
fn a_restored_screen_carries_on_as_if_never_stopped() {
    for_each_seed(|rng| {
        let (size, limit) = (output::size(rng), history_limit(rng));
        let (mut steady, mut restarted) = (Screen::new(size, limit), Screen::new(size, limit));
        for piece in output::pieces(rng, 100) {
            feed(&mut steady, &piece);
            feed(&mut restarted, &piece);
            assert_eq!(steady.take_replies(), restarted.take_replies());
            if rng.u8(..15) == 0 {
                let size = output::size(rng);
                steady.resize(size);
                restarted.resize(size);
            }
            if rng.u8(..3) == 0 {
                restarted = Screen::restore(&restarted.checkpoint(), limit).unwrap();
                assert_eq!(steady.lines(), restarted.lines());
            }
        }
        assert_eq!(steady.terminal.outbox.statuses, restarted.terminal.outbox.statuses);
        assert_same(&mut steady, &mut restarted);
    });
}

#[test]
fn history_after_resizes_reads_like_a_tall_screen_of_the_last_width() {
    for_each_seed(|rng| {
        // Blanks that end a line are the one thing that a resize may drop.
        let text: String = (0..20).map(|_| output::line(rng).replace("\r\n", ".\r\n")).collect();
        let mut resized = Screen::new(Size::new(rng.u16(8..50), rng.u16(1..9)), 10_000);
        for line in text.split_inclusive(' ') {
            feed(&mut resized, line);
            if rng.u8(..20) == 0 {
                resized.resize(Size::new(rng.u16(2..50), rng.u16(1..9)));
            }
        }
        resized.resize(Size::MIN);
        let cols = rng.u16(8..50);
        resized.resize(Size::new(cols, rng.u16(1..9)));
        let mut tall = Screen::new(Size::new(cols, 500), 0);
        feed(&mut tall, text);
        let rows = all_rows(&mut resized);
        assert_eq!(rows, view(&mut tall).rows()[..rows.len()]);
        assert!(rows.len() > usize::from(view(&mut tall).cursor().row));
    });
}

#[test]
fn a_damaged_checkpoint_is_refused_or_usable() {
    for_each_seed(|rng| {
        let mut screen = Screen::new(output::size(rng), 100);
        output::pieces(rng, 40).iter().for_each(|piece| feed(&mut screen, piece));
        let sound = screen.checkpoint();
        assert!(Screen::restore(&sound[..rng.usize(..sound.len())], 100).is_err());
        for _ in 0..10 {
            let mut damaged = sound.clone();
            damaged[rng.usize(..sound.len())] = rng.u8(..) >> rng.u8(..8);
            let Ok(mut screen) = Screen::restore(&damaged, 100) else { continue };
            for _ in 0..3 {
                (0..3).for_each(|_| feed(&mut screen, output::anything(rng)));
                screen.resize(output::size(rng));
            }
            assert!(all_rows(&mut screen).len() >= view(&mut screen).rows().len());
        }
    });
}
