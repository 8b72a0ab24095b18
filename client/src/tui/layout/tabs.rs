//! The tabs, and the preview that follows the tree until it is opened.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::{Arrangement, Axis, Page, splits::Split};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tab {
    pub name: Option<String>,
    pub root: Split,
    focus: Page,
    #[serde(skip)]
    last_focus: Option<Page>,
    #[serde(skip)]
    pub zoomed: bool,
    /// Typing goes to every pane of the tab.
    #[serde(skip)]
    pub synchronized: bool,
    #[serde(skip)]
    arrangement: Option<Arrangement>,
}

impl Tab {
    fn new(page: Page) -> Self {
        Self {
            name: None,
            root: Split::Leaf(page.clone()),
            focus: page,
            last_focus: None,
            zoomed: false,
            synchronized: false,
            arrangement: None,
        }
    }

    pub fn focus(&self) -> &Page {
        &self.focus
    }

    fn holds(&self, page: &Page) -> bool {
        self.root.pages().contains(&page)
    }

    pub fn set_focus(&mut self, page: Page) {
        if page != self.focus && self.holds(&page) {
            self.last_focus = Some(std::mem::replace(&mut self.focus, page));
            self.zoomed = false;
        }
    }

    pub fn focus_last(&mut self) {
        if let Some(page) = self.last_focus.clone() {
            self.set_focus(page);
        }
    }

    /// The page `step` places from the focus, going round.
    pub fn neighbour(&self, step: isize) -> Page {
        let pages = self.root.pages();
        let here = pages.iter().position(|page| **page == self.focus).unwrap_or(0);
        pages[around(here, step, pages.len())].clone()
    }

    pub fn swap(&mut self, step: isize) {
        let other = self.neighbour(step);
        for page in self.root.pages_mut() {
            if *page == other {
                *page = self.focus.clone();
            } else if *page == self.focus {
                *page = other.clone();
            }
        }
    }

    /// With `None`, the one after the last used.
    pub fn arrange(&mut self, arrangement: Option<Arrangement>) {
        let all = Arrangement::ALL;
        let last = all.iter().position(|one| Some(*one) == self.arrangement);
        let chosen = arrangement.unwrap_or(all[last.map_or(0, |last| (last + 1) % all.len())]);
        self.root.arrange(chosen);
        (self.arrangement, self.zoomed) = (Some(chosen), false);
    }

    fn retain(mut self, keep: &mut impl FnMut(&Page) -> bool) -> Option<Self> {
        self.root = self.root.retain(keep)?;
        if !self.holds(&self.focus) {
            let last = self.last_focus.take().filter(|page| self.holds(page));
            self.focus = last.unwrap_or_else(|| self.neighbour(0));
            self.zoomed = false;
        }
        Some(self)
    }
}

fn around(index: usize, step: isize, count: usize) -> usize {
    (index as isize + step).rem_euclid(count as isize) as usize
}

pub struct Tabs {
    tabs: Vec<Tab>,
    /// `None` while the preview is shown.
    active: Option<usize>,
    preview: Tab,
    /// The page that last had the keyboard, and the one in the tab before that.
    worked_in: Option<Page>,
    previous: Option<Page>,
}

impl Tabs {
    /// Starts from remembered tabs, less the pages that fail `exists`.
    pub fn restore(tabs: Vec<Tab>, exists: impl Fn(&Page) -> bool) -> Self {
        let mut restored = Self {
            tabs,
            active: None,
            preview: Tab::new(Page::Queue),
            worked_in: None,
            previous: None,
        };
        let mut seen = HashSet::new();
        restored.retain(|page| exists(page) && seen.insert(page.clone()));
        restored
    }

    pub fn all(&self) -> &[Tab] {
        &self.tabs
    }

    pub fn active(&self) -> Option<usize> {
        self.active
    }

    pub fn current(&self) -> &Tab {
        self.active.map_or(&self.preview, |index| &self.tabs[index])
    }

    pub fn current_mut(&mut self) -> &mut Tab {
        self.active.map_or(&mut self.preview, |index| &mut self.tabs[index])
    }

    pub fn page(&self) -> &Page {
        self.current().focus()
    }

    pub fn previous(&self) -> Option<&Page> {
        self.previous.as_ref()
    }

    /// Notes that the keyboard has entered the focused split.
    pub fn enter(&mut self) {
        let last = self.worked_in.replace(self.page().clone());
        if last.as_ref().is_some_and(|last| !self.current().holds(last)) {
            self.previous = last;
        }
    }

    pub fn worked_in(&self) -> Option<&Page> {
        self.worked_in.as_ref().filter(|page| self.tabs.iter().any(|tab| tab.holds(page)))
    }

    /// Goes to the tab that holds the page, or else previews it.
    pub fn show(&mut self, page: Page) {
        let holder = self.tabs.iter().position(|tab| tab.holds(&page));
        self.active = holder;
        match holder {
            Some(index) => self.tabs[index].set_focus(page),
            None => self.preview = Tab::new(page),
        }
    }

    /// Makes the preview a tab, if it is what is shown.
    pub fn keep(&mut self) {
        if self.active.is_none() {
            self.active = Some(self.tabs.len());
            self.tabs.push(std::mem::replace(&mut self.preview, Tab::new(Page::Queue)));
        }
    }

    /// Puts a page beside the focus, taking it from wherever it was.
    pub fn split(&mut self, axis: Axis, page: Page) {
        self.keep();
        if *self.page() != page {
            self.retain(|held| *held != page);
            let tab = self.current_mut();
            tab.root.divide(&tab.focus, axis, &page);
            tab.set_focus(page);
        }
    }

    /// The focused page of the tab `step` places on, going round.
    pub fn neighbour(&self, step: isize) -> Option<&Page> {
        let last = self.tabs.len().checked_sub(1)?;
        let here = self.active.unwrap_or(if step > 0 { last } else { 0 });
        Some(self.tabs[around(here, step, last + 1)].focus())
    }

    pub fn shift(&mut self, step: isize) {
        if let Some(here) = self.active {
            let there = here.saturating_add_signed(step).min(self.tabs.len() - 1);
            self.tabs.swap(here, there);
            self.active = Some(there);
        }
    }

    pub fn replace(&mut self, old: &Page, new: &Page) {
        self.retain(|page| page != new);
        for page in self.worked_in.iter_mut().chain(&mut self.previous).filter(|it| *it == old) {
            *page = new.clone();
        }
        for tab in &mut self.tabs {
            for page in tab.root.pages_mut().into_iter().chain([&mut tab.focus]) {
                if page == old {
                    *page = new.clone();
                }
            }
        }
    }

    /// Closes the splits whose page fails `keep`, and the tabs that this empties.
    pub fn retain(&mut self, mut keep: impl FnMut(&Page) -> bool) {
        let was_active = self.active.take();
        for (index, tab) in std::mem::take(&mut self.tabs).into_iter().enumerate() {
            if let Some(tab) = tab.retain(&mut keep) {
                self.active =
                    self.active.or((was_active == Some(index)).then_some(self.tabs.len()));
                self.tabs.push(tab);
            }
        }
        if let (Some(closed), None) = (was_active, self.active) {
            let before = self.previous.take();
            let before = before.and_then(|page| self.tabs.iter().position(|tab| tab.holds(&page)));
            self.active = before.or(self.tabs.len().checked_sub(1).map(|last| last.min(closed)));
        }
    }
}
