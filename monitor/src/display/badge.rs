//! A badge is a short text on a coloured background.

/// What a colour tells the reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// All is well.
    Good,
    /// Something is not quite right.
    Fair,
    /// Something needs attention.
    Bad,
    /// Work is going on.
    Busy,
    /// The text is neither good nor bad news.
    Plain,
}

impl Tone {
    /// Returns the class that gives an element this colour.
    pub fn css_class(self) -> &'static str {
        match self {
            Self::Good => "good",
            Self::Fair => "fair",
            Self::Bad => "bad",
            Self::Busy => "busy",
            Self::Plain => "plain",
        }
    }
}

/// A short text with its colour.
pub struct Badge {
    /// The colour.
    pub tone: Tone,
    /// The text.
    pub text: String,
}

impl Badge {
    /// Makes a badge.
    pub fn new(tone: Tone, text: impl Into<String>) -> Self {
        let text = text.into();
        Self { tone, text }
    }
}
