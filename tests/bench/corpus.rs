//! Seeded text for panes to print: lines of about 100 columns, as varied as a real log, so that they compress like one.

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq)]
pub enum Text {
    Plain,
    Coloured,
    Cjk,
}

const WORDS: &str = "accept batch branch client column cursor decode driver encode filter flush header import invoice \
                     journal lookup merge migrate order packet payload reader record replica route signal upload";

impl Text {
    pub const ALL: [Self; 3] = [Self::Plain, Self::Coloured, Self::Cjk];

    pub fn name(self) -> &'static str {
        match self {
            Self::Plain => "plain",
            Self::Coloured => "coloured",
            Self::Cjk => "CJK",
        }
    }

    pub fn lines(self, count: usize) -> String {
        let mut writer = Writer { rng: Rng::with_seed(1), words: WORDS.split(' ').collect() };
        (0..count).map(|number| writer.line(self, number)).collect()
    }
}

struct Writer {
    rng: Rng,
    words: Vec<&'static str>,
}

impl Writer {
    fn line(&mut self, text: Text, number: usize) -> String {
        let time = format!("[{:>6}.{:03}]", number / 40, number % 40 * 25);
        match text {
            Text::Plain => format!("{time} {}\n", self.prose(82)),
            Text::Coloured => {
                let (level, accent) = (self.rng.u8(31..=36), self.rng.u8(16..232));
                let [verb, before, name, after] = [1, 34, 12, 18].map(|width| self.prose(width));
                format!(
                    "\x1b[2m{time}\x1b[0m \x1b[1;{level}m{verb}\x1b[0m {before} \x1b[38;5;{accent}m{name}\x1b[0m {after}\n"
                )
            }
            Text::Cjk => format!("{time} {}\n", [(); 5].map(|()| self.wide_phrase()).join(" ")),
        }
    }

    /// At least `width` columns.
    fn prose(&mut self, width: usize) -> String {
        let mut prose = self.token();
        while prose.len() < width {
            prose.push(' ');
            prose += &self.token();
        }
        prose
    }

    fn token(&mut self) -> String {
        let [word, other] = [(); 2].map(|()| self.words[self.rng.usize(..self.words.len())]);
        match self.rng.u8(..10) {
            0 => format!("lib/{word}/{other}.rs:{}", self.rng.u16(1..800)),
            1 => format!("{word}#{:08x}", self.rng.u32(..)),
            2 => format!("{}kB", self.rng.u16(..4000)),
            _ => word.into(),
        }
    }

    /// Han, hiragana or hangul, and an emoji.
    fn wide_phrase(&mut self) -> String {
        let script = match self.rng.u8(..4) {
            0 => 'ぁ'..='ん',
            1 => '가'..='돿',
            _ => '一'..='妸',
        };
        let mut phrase: String = (0..7).map(|_| self.rng.char(script.clone())).collect();
        phrase.push(self.rng.char('😀'..='😏'));
        phrase
    }
}
