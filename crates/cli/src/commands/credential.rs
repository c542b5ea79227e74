//! `credential`. Its providers, kinds and flags are the ones that the platforms declare.

use std::collections::BTreeMap;
use std::io::{BufRead, IsTerminal, Read};

use clap::error::ErrorKind;
use clap::{Arg, ArgMatches, Args, FromArgMatches, Subcommand};
use radii_engine::Failure;
use radii_platform::{Credential as Stored, CredentialForm};
use radii_server::Plane;
use radii_template::{Value, decode, limits};
use serde_json::json;

use super::Outcome;
use crate::context::{Context, Limits};
use crate::output::{self, Asks};
use crate::{exit, platforms};

const COLUMNS: &[(&str, &str)] = &[("PROVIDER", "/provider"), ("NAME", "/name"), ("KIND", "/kind")];

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Credential {
    /// Store a login, encrypted. Without one, Radii uses the cloud's own tools and variables
    Register(Registration),
    /// List the stored logins
    List,
    /// Show a login, without its secrets
    Show(Named),
    /// Forget a login
    Unregister(Named),
}

#[derive(Args)]
pub struct Named {
    /// Such as azure or aws
    provider: String,
    /// Which of the provider's logins
    #[arg(long, default_value = Stored::DEFAULT)]
    name: String,
}

pub struct Registration {
    form: &'static CredentialForm,
    name: String,
    /// In step with the form's fields.
    values: Vec<String>,
}

impl Credential {
    pub fn run(self, context: &Context) -> Outcome {
        let format = context.globals.output;
        let control = context.control(&Limits::default(), Asks::Never);
        context.with_plane(async |plane| {
            match self {
                Self::Register(registration) => {
                    let credential = registration.credential()?;
                    plane.register_credential(&credential, &control).await?;
                    output::single(format, shown(&credential), COLUMNS);
                }
                Self::List => {
                    let all = plane.credentials().await?.iter().map(shown).collect();
                    output::listing(format, &all, COLUMNS);
                }
                Self::Show(named) => {
                    output::show(format, &shown(&named.find(&plane).await?), |it| {
                        output::single(format, it.clone(), COLUMNS);
                        output::say(format_args!("\n{:#}", it["fields"]));
                    })
                }
                Self::Unregister(named) => {
                    let credential = &named.find(&plane).await?;
                    plane.unregister_credential(credential, &control).await?;
                    output::show(format, &shown(credential), |_| {
                        let Stored { provider, name, .. } = credential;
                        output::say(format_args!("Forgot the {provider} credential `{name}`."));
                    });
                }
            }
            Ok(exit::DONE)
        })
    }
}

fn shown(credential: &Stored) -> serde_json::Value {
    let Stored { provider, name, kind, fields } = credential;
    let fields: BTreeMap<_, _> = fields.iter().map(|(flag, it)| (flag, it.masked())).collect();
    json!({ "provider": provider, "name": name, "kind": kind, "fields": fields })
}

impl Named {
    async fn find(&self, plane: &Plane) -> Result<Stored, Failure> {
        let Self { provider, name } = self;
        let is_it = |it: &Stored| {
            it.provider.eq_ignore_ascii_case(provider) && it.name.eq_ignore_ascii_case(name)
        };
        plane.credentials().await?.into_iter().find(is_it).ok_or_else(|| {
            let message = format!("there is no {provider} credential `{name}`");
            Failure::new("not-found", message, "see `radii credential list`")
        })
    }
}

impl Registration {
    fn credential(self) -> Result<Stored, Failure> {
        let mut fields = BTreeMap::new();
        for (field, mut text) in self.form.fields.iter().zip(self.values) {
            if field.is_secret && text == "-" {
                text = secret_from_input()?;
            }
            if text.trim().is_empty() {
                let message = format!("`--{}` is empty", field.flag);
                return Err(Failure::new("credential", message, "give it a value"));
            }
            let value = Value::from(text.trim());
            let value = if field.is_secret { value.into_secret() } else { value };
            fields.insert(field.flag.to_owned(), value);
        }
        let CredentialForm { provider, kind, .. } = *self.form;
        let name = self.name.to_lowercase();
        Ok(Stored { provider: provider.into(), name, kind: kind.into(), fields })
    }
}

/// One line from a terminal, and otherwise all of it, since a key file has many.
fn secret_from_input() -> Result<String, Failure> {
    let (mut input, mut bytes) = (std::io::stdin().lock(), Vec::new());
    let read = match input.is_terminal() {
        true => input.read_until(b'\n', &mut bytes),
        false => input.take(limits::FILE_SIZE as u64 + 1).read_to_end(&mut bytes),
    };
    read.map_err(|error| {
        Failure::new(
            "credential",
            format!("cannot read standard input: {error}"),
            "pipe the secret in",
        )
    })?;
    Ok(decode("standard input", &bytes)?)
}

/// By provider, then kind. Platforms of one cloud declare the same forms.
fn forms() -> BTreeMap<&'static str, BTreeMap<&'static str, &'static CredentialForm>> {
    let mut forms = BTreeMap::<_, BTreeMap<_, _>>::new();
    for form in platforms::all().iter().flat_map(|platform| platform.credential_forms()) {
        forms.entry(form.provider).or_default().insert(form.kind, form);
    }
    forms
}

fn form_command(form: &CredentialForm) -> clap::Command {
    let flags = form.fields.iter().map(|field| {
        let more = if field.is_secret { "; - reads it from standard input" } else { "" };
        let flag = Arg::new(field.flag).long(field.flag).value_name("TEXT").required(true);
        flag.help(format!("{}{more}", field.help)).allow_hyphen_values(field.is_secret)
    });
    let name = Arg::new("name").long("name").value_name("NAME").default_value(Stored::DEFAULT);
    let name = name.help("What an environment's provider calls it in `credential`");
    clap::Command::new(form.kind).about(form.title).args(flags).arg(name)
}

impl Args for Registration {
    fn augment_args(command: clap::Command) -> clap::Command {
        let choice = |it: clap::Command| it.subcommand_required(true).arg_required_else_help(true);
        choice(command).subcommands(forms().into_iter().map(|(provider, kinds)| {
            let command = clap::Command::new(provider).about(format!("A login to {provider}"));
            choice(command).subcommands(kinds.into_values().map(form_command))
        }))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Registration {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let read = || {
            let (provider, matches) = matches.subcommand()?;
            let (kind, matches) = matches.subcommand()?;
            let form = *forms().get(provider)?.get(kind)?;
            let text = |flag| matches.get_one::<String>(flag).cloned();
            let values = form.fields.iter().map(|field| text(field.flag)).collect::<Option<_>>()?;
            Some(Self { form, name: text("name")?, values })
        };
        read().ok_or_else(|| clap::Error::new(ErrorKind::MissingSubcommand))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        Self::from_arg_matches(matches).map(|it| *self = it)
    }
}
