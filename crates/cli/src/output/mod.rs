//! Everything that is printed. Data goes to stdout, and progress and faults to stderr.

mod diagnostics;
pub mod graph;
mod markdown;
pub mod plan;
mod progress;
pub mod sarif;

use std::fmt::Display;
use std::io::{ErrorKind, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::{AnsiColor, Style};
use clap::ValueEnum;
pub use diagnostics::{diagnostics, failure};
pub use progress::{Asks, Terminal};
use serde::Serialize;

#[derive(Clone, Copy, Default, PartialEq, ValueEnum)]
pub enum Format {
    /// For people
    #[default]
    #[value(aliases = ["text", "tree", "plain-text"])]
    Table,
    /// For programs
    Json,
    /// For `app graph`
    Mermaid,
    /// For `app graph`
    Dot,
    /// For `check`
    Sarif,
    /// For `plan`
    Markdown,
}

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const RED: Style = AnsiColor::Red.on_default().bold();
pub const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const CYAN: Style = AnsiColor::Cyan.on_default();

static IS_CLOSED: AtomicBool = AtomicBool::new(false);
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// A line of data. A reader that has gone away is no fault; a full disk is.
pub fn say(text: impl Display) {
    write_line(anstream::stdout().lock(), text);
}

/// For programs to read, so no character is taken for a style and left out.
pub fn verbatim(text: impl Display) {
    write_line(std::io::stdout().lock(), text);
}

fn write_line(mut out: impl Write, text: impl Display) {
    // Formatted first, or each line of it would be a system call.
    let Err(error) = out.write_all(format!("{text}\n").as_bytes()) else { return };
    if !IS_CLOSED.swap(true, Ordering::Relaxed) && error.kind() != ErrorKind::BrokenPipe {
        HAS_FAILED.store(true, Ordering::Relaxed);
        note(format_args!("{RED}error{RED:#}: cannot write the output: {error}"));
        note(format_args!("  {BOLD}hint:{BOLD:#} make room, or send the output elsewhere"));
    }
}

pub fn is_closed() -> bool {
    IS_CLOSED.load(Ordering::Relaxed)
}

pub fn has_failed() -> bool {
    HAS_FAILED.load(Ordering::Relaxed)
}

/// A line of progress.
pub fn note(text: impl Display) {
    let _ = anstream::stderr().lock().write_all(format!("{text}\n").as_bytes());
}

pub fn json(value: &impl Serialize) {
    verbatim(serde_json::to_string_pretty(value).unwrap_or_default());
}

/// Prints `value` as JSON if that was asked for, and otherwise lets `for_people` print it.
pub fn show<T: Serialize>(format: Format, value: &T, for_people: impl FnOnce(&T)) {
    if format == Format::Json { json(value) } else { for_people(value) }
}

pub fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) {
    let mut table = comfy_table::Table::new();
    table.load_style(comfy_table::presets::NOTHING).set_header(header).add_rows(rows);
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    say(table.trim_fmt());
}

/// A table of JSON values, with a column for each heading and JSON pointer.
pub fn listing(format: Format, items: &Vec<serde_json::Value>, columns: &[(&str, &str)]) {
    show(format, items, |items| {
        let header: Vec<_> = columns.iter().map(|(heading, _)| *heading).collect();
        table(
            &header,
            items
                .iter()
                .map(|item| columns.iter().map(|(_, path)| cell(item.pointer(path))).collect()),
        );
    });
}

/// One JSON value: whole, or as the one row of a listing.
pub fn single(format: Format, item: serde_json::Value, columns: &[(&str, &str)]) {
    show(format, &item, |item| listing(format, &vec![item.clone()], columns));
}

pub fn cell(value: Option<&serde_json::Value>) -> String {
    match value {
        None | Some(serde_json::Value::Null) => "-".to_owned(),
        Some(serde_json::Value::String(text)) => printable(text),
        Some(other) => other.to_string(),
    }
}

/// Text from outside, without the characters that would steer a terminal.
pub fn printable(text: &str) -> String {
    let plain = anstream::adapter::strip_str(text).to_string();
    plain.replace(|letter: char| letter.is_control() && !"\t\n".contains(letter), "")
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
