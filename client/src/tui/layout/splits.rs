//! A tab's area, divided in two again and again.

use ratatui::layout::Rect;
use serde::{Deserialize, Serialize};

use super::Page;

/// A border on each side and one cell between.
const SMALLEST: u16 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Axis {
    /// Side by side.
    Across,
    /// One above the other.
    Down,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Left,
    Right,
    Up,
    Down,
}

impl Direction {
    pub fn axis(self) -> Axis {
        if matches!(self, Self::Left | Self::Right) { Axis::Across } else { Axis::Down }
    }

    pub fn sign(self) -> i16 {
        if matches!(self, Self::Left | Self::Up) { -1 } else { 1 }
    }
}

impl Axis {
    /// Where an area starts along this axis, and its length.
    pub fn extent(self, area: Rect) -> (u16, u16) {
        match self {
            Self::Across => (area.x, area.width),
            Self::Down => (area.y, area.height),
        }
    }

    pub fn other(self) -> Self {
        if self == Self::Across { Self::Down } else { Self::Across }
    }

    pub fn can_halve(self, area: Rect) -> bool {
        self.extent(area).1 >= 2 * SMALLEST
    }

    fn cut(self, area: Rect, share: f32) -> (Rect, Rect) {
        let length = self.extent(area).1;
        let least = SMALLEST.min(length / 2);
        let first = ((f32::from(length) * share).round() as u16).clamp(least, length - least);
        let rest = length - first;
        match self {
            Self::Across => {
                (Rect { width: first, ..area }, Rect { x: area.x + first, width: rest, ..area })
            }
            Self::Down => {
                (Rect { height: first, ..area }, Rect { y: area.y + first, height: rest, ..area })
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrangement {
    Columns,
    Rows,
    MainAbove,
    MainLeft,
    Tiled,
}

impl Arrangement {
    pub const ALL: [Self; 5] =
        [Self::Columns, Self::Rows, Self::MainAbove, Self::MainLeft, Self::Tiled];
}

/// The line between the two halves of `area`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Divider {
    /// Its place among the tab's dividers, outermost first.
    pub index: usize,
    pub axis: Axis,
    pub area: Rect,
    /// Where the second half starts.
    pub at: u16,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Split {
    Leaf(Page),
    Pair { axis: Axis, share: f32, halves: Box<[Split; 2]> },
}

impl Split {
    fn pair(axis: Axis, share: f32, first: Split, second: Split) -> Self {
        Self::Pair { axis, share, halves: Box::new([first, second]) }
    }

    pub fn pages(&self) -> Vec<&Page> {
        match self {
            Self::Leaf(page) => vec![page],
            Self::Pair { halves, .. } => halves.iter().flat_map(Self::pages).collect(),
        }
    }

    pub fn pages_mut(&mut self) -> Vec<&mut Page> {
        match self {
            Self::Leaf(page) => vec![page],
            Self::Pair { halves, .. } => halves.iter_mut().flat_map(Self::pages_mut).collect(),
        }
    }

    pub fn place(&self, area: Rect, pages: &mut Vec<(Page, Rect)>, dividers: &mut Vec<Divider>) {
        match self {
            Self::Leaf(page) => pages.push((page.clone(), area)),
            Self::Pair { axis, share, halves } => {
                let (first, second) = axis.cut(area, *share);
                let at = axis.extent(second).0;
                dividers.push(Divider { index: dividers.len(), axis: *axis, area, at });
                halves[0].place(first, pages, dividers);
                halves[1].place(second, pages, dividers);
            }
        }
    }

    pub fn divide(&mut self, at: &Page, axis: Axis, new: &Page) {
        match self {
            Self::Leaf(page) if page == at => {
                *self = Self::pair(axis, 0.5, self.clone(), Self::Leaf(new.clone()));
            }
            Self::Leaf(_) => {}
            Self::Pair { halves, .. } => {
                halves.iter_mut().for_each(|half| half.divide(at, axis, new));
            }
        }
    }

    /// What is left when the pages that fail `keep` give their room to their neighbours.
    pub fn retain(self, keep: &mut impl FnMut(&Page) -> bool) -> Option<Self> {
        match self {
            Self::Leaf(page) => keep(&page).then_some(Self::Leaf(page)),
            Self::Pair { axis, share, halves } => match halves.map(|half| half.retain(keep)) {
                [Some(first), Some(second)] => Some(Self::pair(axis, share, first, second)),
                [first, second] => first.or(second),
            },
        }
    }

    fn shares(&mut self) -> Vec<&mut f32> {
        let Self::Pair { share, halves, .. } = self else { return Vec::new() };
        std::iter::once(share).chain(halves.iter_mut().flat_map(Self::shares)).collect()
    }

    pub fn move_divider(&mut self, divider: Divider, to: u16) {
        let (start, length) = divider.axis.extent(divider.area);
        if let Some(share) = self.shares().into_iter().nth(divider.index) {
            *share = (f32::from(to.saturating_sub(start)) / f32::from(length.max(1))).min(1.0);
        }
    }

    fn count_along(&self, along: Axis) -> f32 {
        let Self::Pair { axis, halves, .. } = self else { return 1.0 };
        let [first, second] = halves.each_ref().map(|half| half.count_along(along));
        if *axis == along { first + second } else { first.max(second) }
    }

    pub fn equalise(&mut self) {
        if let Self::Pair { axis, share, halves } = self {
            let [first, second] = halves.each_ref().map(|half| half.count_along(*axis));
            *share = first / (first + second);
            halves.iter_mut().for_each(Self::equalise);
        }
    }

    pub fn arrange(&mut self, arrangement: Arrangement) {
        let leaves: Vec<_> = self.pages().into_iter().cloned().map(Self::Leaf).collect();
        let main = |axis: Axis| match &leaves[..] {
            [first, rest @ ..] if !rest.is_empty() => {
                Self::pair(axis, 0.6, first.clone(), Self::even(axis.other(), rest))
            }
            _ => Self::even(axis, &leaves),
        };
        *self = match arrangement {
            Arrangement::Columns => Self::even(Axis::Across, &leaves),
            Arrangement::Rows => Self::even(Axis::Down, &leaves),
            Arrangement::MainAbove => main(Axis::Down),
            Arrangement::MainLeft => main(Axis::Across),
            Arrangement::Tiled => {
                let rows = leaves.chunks((leaves.len() - 1).isqrt() + 1);
                let rows: Vec<_> = rows.map(|row| Self::even(Axis::Across, row)).collect();
                Self::even(Axis::Down, &rows)
            }
        };
    }

    /// `parts` is never empty.
    fn even(axis: Axis, parts: &[Self]) -> Self {
        match parts {
            [only] => only.clone(),
            _ => {
                let rest = Self::even(axis, &parts[1..]);
                Self::pair(axis, 1.0 / parts.len() as f32, parts[0].clone(), rest)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn page(number: usize) -> Page {
        Page::Pane(number.to_string().into())
    }

    fn areas(split: &Split, area: Rect) -> Vec<Rect> {
        let mut pages = Vec::new();
        split.place(area, &mut pages, &mut Vec::new());
        pages.into_iter().map(|placed| placed.1).collect()
    }

    #[test]
    fn the_five_layouts() {
        let mut split = Split::even(Axis::Down, &[0, 1, 2].map(|n| Split::Leaf(page(n))));
        let expected = [
            [(30, 30), (30, 30), (30, 30)],
            [(90, 10), (90, 10), (90, 10)],
            [(90, 18), (45, 12), (45, 12)],
            [(54, 30), (36, 15), (36, 15)],
            [(45, 15), (45, 15), (90, 15)],
        ];
        for (arrangement, sizes) in Arrangement::ALL.into_iter().zip(expected) {
            split.arrange(arrangement);
            let areas = areas(&split, Rect::new(0, 0, 90, 30));
            assert_eq!(areas.iter().map(|a| (a.width, a.height)).collect::<Vec<_>>(), sizes);
        }
    }

    #[test]
    fn splits_always_tile_their_area() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut split = Split::Leaf(page(0));
        for step in 1..500 {
            let area = Rect::new(3, 1, random.u16(..60), random.u16(..30));
            let chosen = random.choice(split.pages()).unwrap().clone();
            let mut dividers = Vec::new();
            split.place(area, &mut Vec::new(), &mut dividers);
            match (random.u8(..6), random.choice(dividers)) {
                (0, _) => split.divide(&chosen, Axis::Across, &page(step)),
                (1, _) => split.divide(&chosen, Axis::Down, &page(step)),
                (2 | 3, Some(_)) => split = split.retain(&mut |page| *page != chosen).unwrap(),
                (4, Some(divider)) => split.move_divider(divider, random.u16(..99)),
                _ => split.equalise(),
            }
            let areas = areas(&split, area);
            for cell in area.positions() {
                assert_eq!(areas.iter().filter(|a| a.contains(cell)).count(), 1, "step {step}");
            }
            assert_eq!(areas.iter().map(|a| a.area()).sum::<u32>(), area.area());
        }
    }
}
