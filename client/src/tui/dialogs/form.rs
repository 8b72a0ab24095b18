//! A dialog of labelled fields.

use muster_shared::{
    Result,
    screen::{Input, Key, KeyCode, Modifiers},
};
use ratatui::{layout::Rect, text::Span};

use super::{Editor, Intent, Reaction};
use crate::tui::{
    chrome::{
        sketch::{Hit, Sketch, hint, indent, row, wrap},
        status::Status,
        theme,
    },
    net::requests::JobId,
};

const WIDTH: u16 = 68;
const LABEL: u16 = 10;
const TEXT_ROWS: u16 = 6;

pub struct Field {
    label: &'static str,
    /// Shown while it is empty.
    placeholder: &'static str,
    is_required: bool,
    is_secret: bool,
    control: Control,
}

enum Control {
    Text(Editor),
    Choice(Vec<String>, usize),
}

impl Field {
    pub fn text(label: &'static str, editor: Editor, placeholder: &'static str) -> Self {
        Self {
            label,
            placeholder,
            is_required: false,
            is_secret: false,
            control: Control::Text(editor),
        }
    }

    pub fn choice(label: &'static str, options: Vec<String>, chosen: Option<&str>) -> Self {
        let chosen = options.iter().position(|option| Some(&**option) == chosen).unwrap_or(0);
        Self {
            label,
            placeholder: "",
            is_required: true,
            is_secret: false,
            control: Control::Choice(options, chosen),
        }
    }

    /// Its text is never drawn.
    pub fn secret(label: &'static str, placeholder: &'static str) -> Self {
        Self { is_secret: true, ..Self::text(label, Editor::default(), placeholder) }
    }

    pub fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    fn value(&self) -> String {
        match &self.control {
            Control::Text(editor) => editor.text().trim().to_owned(),
            Control::Choice(options, chosen) => options.get(*chosen).cloned().unwrap_or_default(),
        }
    }

    fn is_multiline(&self) -> bool {
        matches!(&self.control, Control::Text(editor) if editor.is_multiline())
    }

    fn input(&mut self, input: &Input) -> bool {
        let (options, chosen) = match &mut self.control {
            Control::Text(editor) => return editor.input(input),
            Control::Choice(options, chosen) => (options, chosen),
        };
        let Input::Key(key) = input else { return false };
        let mut onward = (1..=options.len()).map(|step| (*chosen + step) % options.len());
        let next = match key.code {
            KeyCode::Right | KeyCode::Char(' ') => onward.next(),
            KeyCode::Left => onward.nth_back(1),
            KeyCode::Char(first) => onward.find(|index| options[*index].starts_with(first)),
            _ => None,
        };
        *chosen = next.unwrap_or(*chosen);
        next.is_some()
    }
}

type Submit = Box<dyn Fn(Vec<String>) -> Result<Intent> + Send>;

pub struct Form {
    title: String,
    note: String,
    verb: &'static str,
    fields: Vec<Field>,
    focus: usize,
    submit: Submit,
    error: Option<String>,
    /// The request that is under way.
    pub job: Option<JobId>,
}

impl Form {
    /// `submit` gets the fields' values, trimmed.
    pub fn new<const N: usize>(
        title: impl Into<String>,
        verb: &'static str,
        fields: [Field; N],
        submit: impl Fn([String; N]) -> Result<Intent> + Send + 'static,
    ) -> Self {
        let submit = move |mut values: Vec<String>| {
            submit(std::array::from_fn(|i| {
                values.get_mut(i).map(std::mem::take).unwrap_or_default()
            }))
        };
        Self {
            title: title.into(),
            note: String::new(),
            verb,
            focus: fields.iter().position(|it| matches!(it.control, Control::Text(_))).unwrap_or(0),
            fields: fields.into(),
            submit: Box::new(submit),
            error: None,
            job: None,
        }
    }

    /// Leaves out the last field if it offers no choice. Its value is then empty.
    pub fn last_only_if_open(mut self) -> Self {
        self.fields.pop_if(
            |last| matches!(&last.control, Control::Choice(options, _) if options.len() < 2),
        );
        self
    }

    pub fn note(self, note: &str) -> Self {
        Self { note: note.to_owned(), ..self }
    }

    pub fn fail(&mut self, problem: impl ToString) {
        (self.job, self.error) = (None, Some(problem.to_string()));
    }

    pub(super) fn input(&mut self, input: &Input) -> Reaction {
        let key = if let Input::Key(key) = input { Some(*key) } else { None };
        if is_cancel(key) {
            return Reaction::Done(Intent::Nothing);
        }
        if self.job.is_some() || self.fields[self.focus].input(input) {
            return Reaction::Stay;
        }
        let count = self.fields.len();
        match key.map(|key| (key.code, key.modifiers)) {
            Some((KeyCode::Enter, _)) => return self.submit(),
            Some((KeyCode::Tab, Modifiers::SHIFT) | (KeyCode::Up, _)) => self.focus += count - 1,
            Some((KeyCode::Tab | KeyCode::Down, _)) => self.focus += 1,
            None if matches!(self.fields[self.focus].control, Control::Text(_)) => {
                self.fail("That is too long to paste here. Put it in a file and name the file.");
            }
            _ => {}
        }
        self.focus %= count;
        Reaction::Stay
    }

    pub(super) fn click(&mut self, index: usize) -> Reaction {
        self.focus = index.min(self.fields.len() - 1);
        match self.fields[self.focus].control {
            Control::Choice(..) => self.input(&Input::Key(KeyCode::Right.into())),
            Control::Text(_) => Reaction::Stay,
        }
    }

    pub(super) fn submit(&mut self) -> Reaction {
        if self.job.is_some() {
            return Reaction::Stay;
        }
        self.error = None;
        match self.fields.iter().position(|field| field.is_required && field.value().is_empty()) {
            Some(index) => {
                self.focus = index;
                self.fail(format!("Fill in the {}.", self.fields[index].label.to_lowercase()));
            }
            None => match (self.submit)(self.fields.iter().map(Field::value).collect()) {
                Ok(Intent::Run(request)) => return Reaction::Submit(request),
                Ok(intent) => return Reaction::Done(intent),
                Err(failure) => self.fail(failure),
            },
        }
        Reaction::Stay
    }

    pub(super) fn draw(&mut self, sketch: &mut Sketch, status: &Status) {
        let width = sketch.dialog_width(WIDTH);
        let (message, style) = match (self.job.and_then(|job| status.job(job)), &self.error) {
            (Some(progress), _) => (format!("{} {progress}", theme::SPINNER), theme::ACCENT),
            (None, Some(error)) => (error.clone(), theme::BAD),
            (None, None) => (self.note.clone(), theme::MUTED),
        };
        let message: Vec<_> =
            wrap(&message, width).into_iter().filter(|it| !it.is_empty()).take(8).collect();
        let fixed =
            (self.fields.len() * 2 + message.len() + usize::from(!message.is_empty())) as u16 + 2;
        let spare = sketch.buffer.area.height.saturating_sub(fixed + 2).min(TEXT_ROWS - 1);
        let extra = |field: &Field| if field.is_multiline() { spare } else { 0 };
        let inner =
            sketch.dialog(&self.title, width, fixed + self.fields.iter().map(extra).sum::<u16>());
        let mut line = 1;
        for (index, field) in self.fields.iter_mut().enumerate() {
            let area = Rect { height: 1 + extra(field), ..row(inner, line) }.intersection(inner);
            line += 2 + usize::from(extra(field));
            sketch.hit(area, Hit::Item(index));
            draw_field(sketch, area, field, index == self.focus && self.job.is_none());
        }
        for (index, text) in message.into_iter().enumerate() {
            sketch.text(row(inner, line + index), Span::styled(text, style));
        }
        let footer = row(inner, usize::from(inner.height.saturating_sub(1)));
        if self.job.is_some() {
            sketch.button(footer, hint("esc", "carry on in the background"), Hit::Cancel);
            return;
        }
        let rest = sketch.button(footer, hint("enter", self.verb), Hit::Submit);
        let rest = sketch.button(rest, hint("esc", "cancel"), Hit::Cancel);
        let mut more = if self.fields.len() > 1 { hint("tab", "next field") } else { "".into() };
        match &self.fields[self.focus] {
            field if field.is_multiline() => more.extend(hint("ctrl+j", "new line")),
            Field { control: Control::Choice(..), .. } => more.extend(hint("← →", "choose")),
            _ => {}
        }
        sketch.text(rest, more);
    }
}

pub(super) fn is_cancel(key: Option<Key>) -> bool {
    [KeyCode::Escape.into(), Key::new(KeyCode::Char('c'), Modifiers::CTRL)].map(Some).contains(&key)
}

fn draw_field(sketch: &mut Sketch, area: Rect, field: &mut Field, has_keyboard: bool) {
    let style = if has_keyboard { theme::ACCENT.bold() } else { theme::MUTED };
    sketch.text(area, Span::styled(field.label, style));
    let area = indent(area, LABEL);
    match &mut field.control {
        Control::Text(editor) => {
            sketch.fill(area, theme::BAR);
            if editor.text().is_empty() {
                sketch.text(indent(area, 1), Span::styled(field.placeholder, theme::MUTED));
            }
            let mut dots =
                field.is_secret.then(|| Editor::line(&"•".repeat(editor.text().len().min(200))));
            dots.as_mut().unwrap_or(editor).draw(sketch, indent(area, 1), has_keyboard);
        }
        Control::Choice(options, chosen) => {
            let width = |first: usize| {
                options[first..=*chosen].iter().map(|it| it.len() + 2).sum::<usize>()
            };
            let first =
                (0..*chosen).find(|first| width(*first) < area.width.into()).unwrap_or(*chosen);
            let spans = options.iter().enumerate().skip(first).map(|(index, option)| {
                let style = if index == *chosen {
                    theme::cursor_row(has_keyboard).bold()
                } else {
                    theme::MUTED
                };
                Span::styled(format!(" {option} "), style)
            });
            sketch.text(area, spans.collect::<Vec<_>>());
        }
    }
}
