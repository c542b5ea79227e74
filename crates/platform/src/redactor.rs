//! Keeps known secrets out of what a platform or a tool says.

use std::collections::BTreeSet;

use radii_template::SECRET_TEXT;

/// Anything shorter turns up in ordinary text, where masking it would give it away.
const SHORTEST: usize = 4;

/// Holds the longest first, so that a URL is masked before the password in it.
pub struct Redactor(Vec<String>);

impl Redactor {
    pub fn mask(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, SECRET_TEXT))
    }
}

impl FromIterator<String> for Redactor {
    fn from_iter<I: IntoIterator<Item = String>>(secrets: I) -> Self {
        let whole: BTreeSet<_> = secrets.into_iter().collect();
        // Logs come line by line, and errors quote as JSON does.
        let lines = whole.iter().flat_map(|it| it.lines().chain([it.as_str()])).map(str::trim);
        let quoted = |line| serde_json::Value::from(line).to_string().trim_matches('"').to_owned();
        let forms: BTreeSet<_> = lines.flat_map(|line| [line.to_owned(), quoted(line)]).collect();
        let mut forms: Vec<_> = forms.into_iter().filter(|it| it.len() >= SHORTEST).collect();
        forms.sort_by_key(|form| std::cmp::Reverse(form.len()));
        Self(forms)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_whole_line_by_line_and_quoted() {
        let secrets = ["hunter2", "redis://:hunter2@cache", "first\n  sec\"ond", "on", "a\nb\nc"];
        let redactor: Redactor = secrets.into_iter().map(str::to_owned).collect();
        assert_eq!(
            redactor.mask(r#"on redis://:hunter2@cache: first, then "sec\"ond""#),
            r#"on (secret): (secret), then "(secret)""#
        );
        assert_eq!(redactor.mask("a\nb\nc, a"), "(secret), a");
    }
}
