//! Where each part of the interface goes on a terminal of a given size.

use muster_shared::screen::Size;
use ratatui::layout::{Margin, Position, Rect};

use super::{Direction, Divider, Page, Tab};

/// Under this many columns the tree and the tab take turns.
const NARROW: u16 = 60;

#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    pub page: Page,
    /// With its border, if it has one.
    pub outer: Rect,
    pub inner: Rect,
}

impl Slot {
    fn bare(page: &Page, area: Rect) -> Self {
        Self { page: page.clone(), outer: area, inner: area }
    }

    pub fn has_border(&self) -> bool {
        self.outer != self.inner
    }

    /// The part of the right border that carries a pane's scroll thumb.
    pub fn track(&self) -> Rect {
        Rect { x: self.inner.right(), width: self.has_border().into(), ..self.inner }
    }

    pub fn room(&self) -> Size {
        Size::new(self.inner.width, self.inner.height).clamped()
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Regions {
    pub screen: Rect,
    pub sidebar: Rect,
    pub tab_bar: Rect,
    pub status: Rect,
    pub slots: Vec<Slot>,
    pub dividers: Vec<Divider>,
}

impl Regions {
    /// One page and nothing else.
    pub fn solo(size: Size, page: &Page) -> Self {
        let screen = Rect::new(0, 0, size.cols, size.rows);
        Self { screen, slots: vec![Slot::bare(page, screen)], ..Self::default() }
    }

    pub fn new(size: Size, tab: &Tab, in_tree: bool) -> Self {
        let Size { cols, rows } = size;
        let screen = Rect::new(0, 0, cols, rows);
        let side = match (cols < NARROW, in_tree) {
            (true, true) => cols,
            (true, false) => 0,
            (false, false) if tab.zoomed => 0,
            (false, _) => (cols / 4).clamp(26, 38),
        };
        let mut regions = Self {
            screen,
            sidebar: Rect::new(0, 0, side, rows - 1),
            tab_bar: Rect::new(side, 0, cols - side, (rows > 1).into()),
            status: Rect::new(0, rows - 1, cols, 1),
            ..Self::default()
        };
        let main = Rect::new(side, 1, cols - side, rows.saturating_sub(2));
        let mut placed = Vec::new();
        if !tab.zoomed {
            tab.root.place(main, &mut placed, &mut regions.dividers);
        } else if side == 0 && tab.focus().pane().is_some() {
            regions.slots.push(Slot::bare(tab.focus(), main));
        } else {
            placed.push((tab.focus().clone(), main));
        }
        let framed = |(page, outer): (Page, Rect)| Slot {
            page,
            outer,
            inner: outer.inner(Margin::new(1, 1)),
        };
        regions.slots.extend(placed.into_iter().map(framed));
        regions.slots.retain(|slot| !slot.inner.is_empty());
        regions
    }

    pub fn slot(&self, page: &Page) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.page == *page)
    }

    pub fn slot_at(&self, at: Position) -> Option<&Slot> {
        self.slots.iter().find(|slot| slot.outer.contains(at))
    }

    pub fn beside(&self, page: &Page, direction: Direction) -> Option<&Page> {
        let area = self.slot(page)?.outer;
        let at = match direction {
            Direction::Left => Position::new(area.x.checked_sub(1)?, area.y),
            Direction::Right => Position::new(area.right(), area.y),
            Direction::Up => Position::new(area.x, area.y.checked_sub(1)?),
            Direction::Down => Position::new(area.x, area.bottom()),
        };
        self.slot_at(at).map(|slot| &slot.page)
    }

    /// The divider whose pair of borders is at a cell.
    pub fn divider_at(&self, at: Position) -> Option<Divider> {
        self.dividers.iter().copied().find(|divider| {
            let along = divider.axis.extent(Rect::new(at.x, at.y, 0, 0)).0;
            divider.area.contains(at) && (along == divider.at || along + 1 == divider.at)
        })
    }

    /// The divider that resizes a page: the one after it, else the one before.
    pub fn divider_of(&self, page: &Page, direction: Direction) -> Option<Divider> {
        let (area, axis) = (self.slot(page)?.outer, direction.axis());
        let (start, length) = axis.extent(area);
        [start + length, start].into_iter().find_map(|edge| {
            let fits = |d: &Divider| d.axis == axis && d.at == edge && d.area.intersects(area);
            self.dividers.iter().copied().find(fits)
        })
    }
}
