//! `access`: who may use a server, and what they did.

use clap::{Args, Subcommand};
use radii_engine::{Failure, Grant, Grants, Role};
use radii_server::{NewToken, Plane};
use serde_json::{Value as Json, json};

use super::Outcome;
use crate::context::{Context, Limits};
use crate::exit;
use crate::output::{self, Asks, Format};

const TOKENS: &[(&str, &str)] =
    &[("NAME", "/name"), ("GRANTS", "/grants"), ("EXPIRES", "/expires")];
const TRUSTS: &[(&str, &str)] =
    &[("NAME", "/name"), ("ISSUER", "/issuer"), ("CLAIMS", "/claims"), ("GRANTS", "/grants")];
const AUDIT: &[(&str, &str)] = &[
    ("TIME", "/time"),
    ("CALLER", "/caller"),
    ("ACTION", "/action"),
    ("OUTCOME", "/outcome"),
    ("SUBJECT", "/subject"),
];

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Access {
    /// Manage the tokens that a server takes
    #[command(subcommand)]
    Token(Token),
    /// Manage the OIDC logins that a server takes, such as those of CI jobs
    #[command(subcommand)]
    Trust(Trust),
    /// List who changed what, read secrets or was refused, newest first
    Audit {
        /// How many entries, up to 1000
        #[arg(long, default_value = "100", value_parser = clap::value_parser!(u32).range(1..=1000))]
        limit: u32,
        /// Only those before the entry with this id
        #[arg(long, value_name = "ID")]
        before: Option<String>,
    },
    /// Show who the workspace's server takes you for
    Whoami,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Token {
    /// Make a token, and print it this once
    Create {
        /// What lists and the audit log call it
        name: String,
        #[command(flatten)]
        grants: GrantArgs,
        /// How long it lasts, such as 12h or 90d
        #[arg(long, default_value = "30d", value_name = "TIME", value_parser = seconds)]
        expires: i64,
    },
    /// List the tokens
    List,
    /// End a token at once
    Revoke {
        /// The token's name
        name: String,
    },
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Trust {
    /// Let in the OIDC tokens of an issuer that have these claims
    Add {
        /// What to call the trust
        name: String,
        /// As tokens have it in `iss`
        #[arg(long, value_name = "URL")]
        issuer: String,
        /// What tokens must have in `aud`; radii asks GitHub for the server's URL
        #[arg(long, value_name = "TEXT")]
        audience: String,
        /// A claim that must match; a `*` at the end stands for any rest
        #[arg(long = "claim", required = true, value_name = "NAME=VALUE", value_parser = claim)]
        claims: Vec<(String, String)>,
        #[command(flatten)]
        grants: GrantArgs,
    },
    /// List the trusts
    List,
    /// End a trust at once
    Remove {
        /// The trust's name
        name: String,
    },
}

#[derive(Args)]
pub struct GrantArgs {
    /// viewer, deployer or operator: everywhere, in a group, or in one of its environments
    #[arg(long = "grant", required = true, value_name = "ROLE[:GROUP[/ENVIRONMENT]]", value_parser = grant)]
    grants: Vec<Grant>,
    /// A vendor's type that the deployer may declare, such as AWS.S3/Bucket or 'Microsoft.Storage/*'
    #[arg(long, value_name = "TYPE")]
    allow_native: Vec<String>,
    /// Punch-through that the deployer may set, such as docker.HostConfig.Memory or '*'
    #[arg(long, value_name = "PATH")]
    allow_punch_through: Vec<String>,
}

fn grant(text: &str) -> Result<Grant, String> {
    let (role, place) = text.split_once(':').map_or((text, None), |(role, it)| (role, Some(it)));
    let role = serde_json::from_value(role.to_lowercase().into());
    let role: Role = role.map_err(|_| "the roles are viewer, deployer and operator")?;
    let mut names = place.into_iter().flat_map(|it| it.splitn(2, '/')).map(str::to_lowercase);
    Ok(Grant { group: names.next(), environment: names.next(), ..Grant::everywhere(role) })
}

fn claim(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn seconds(text: &str) -> Result<i64, String> {
    let days = jiff::SpanRelativeTo::days_are_24_hours();
    let length = text.parse::<jiff::Span>().and_then(|it| it.to_duration(days));
    length
        .map(|it| it.as_secs())
        .map_err(|_| "write a number and a unit, such as 12h or 90d".to_owned())
}

impl GrantArgs {
    fn read(self, context: &Context) -> Result<Grants, Failure> {
        let Self { mut grants, allow_native, allow_punch_through } = self;
        // Left unread, either would give far more than was meant.
        if context.globals.group.is_some() || context.globals.environment.is_some() {
            let hint = "write the place in the grant, as in `--grant deployer:GROUP/ENVIRONMENT`";
            return Err(Failure::new("grant", "`-g` and `-e` do not narrow a grant", hint));
        }
        let allows = !allow_native.is_empty() || !allow_punch_through.is_empty();
        if allows && grants.iter().all(|it| it.role != Role::Deployer) {
            let message = "`--allow-native` and `--allow-punch-through` are for a deployer";
            return Err(Failure::new("grant", message, "leave them out; an operator may do both"));
        }
        for grant in grants.iter_mut().filter(|it| it.role == Role::Deployer) {
            (grant.natives, grant.punch_through) =
                (allow_native.clone(), allow_punch_through.clone());
        }
        Ok(Grants(grants))
    }
}

/// In a table, grants are put in words.
fn list(format: Format, mut rows: Vec<Json>, columns: &[(&str, &str)]) {
    for row in rows.iter_mut().filter(|_| format != Format::Json) {
        let grants: Vec<Grant> = serde_json::from_value(row["grants"].take()).unwrap_or_default();
        row["grants"] = Vec::from_iter(grants.iter().map(Grant::to_string)).join(", ").into();
    }
    output::listing(format, &rows, columns);
}

impl Access {
    pub fn run(self, context: &Context) -> Outcome {
        context.with_plane(async |plane| self.run_with(context, &plane).await)
    }

    async fn run_with(self, context: &Context, plane: &Plane) -> Outcome {
        let (format, control) =
            (context.globals.output, context.control(&Limits::default(), Asks::Never));
        let done = |verb: &str, name: &str| {
            output::show(format, &json!({ "name": name }), |_| {
                output::say(format_args!("{verb} `{name}`."))
            });
        };
        match self {
            Self::Token(Token::Create { name, grants, expires }) => {
                let new = NewToken { name, grants: grants.read(context)?, seconds: expires };
                output::show(format, &plane.create_token(&new, &control).await?, |made| {
                    output::say(output::cell(made.get("token")));
                    if !output::is_closed() {
                        let expires = output::cell(made.get("expires"));
                        output::note(format_args!(
                            "It lasts until {expires}, and cannot be shown again."
                        ));
                    }
                });
                if output::is_closed() {
                    plane.revoke_token(&new.name, &control).await?;
                    let message = "the token could not be printed, so it has been revoked";
                    return Err(Failure::new("file", message, "run the same command again"));
                }
            }
            Self::Token(Token::List) => list(format, plane.tokens().await?, TOKENS),
            Self::Token(Token::Revoke { name }) => {
                plane.revoke_token(&name, &control).await?;
                done("Revoked", &name);
            }
            Self::Trust(Trust::Add { name, issuer, audience, claims, grants }) => {
                let (count, grants) = (claims.len(), grants.read(context)?);
                let trust = radii_server::Trust {
                    name,
                    issuer,
                    audience,
                    claims: claims.into_iter().collect(),
                    grants,
                };
                if trust.claims.len() < count {
                    return Err(Failure::new(
                        "grant",
                        "a claim is given twice",
                        "add a trust for each of its values",
                    ));
                }
                plane.add_trust(&trust, &control).await?;
                done("Added", &trust.name);
            }
            Self::Trust(Trust::List) => list(format, plane.trusts().await?, TRUSTS),
            Self::Trust(Trust::Remove { name }) => {
                plane.remove_trust(&name, &control).await?;
                done("Removed", &name);
            }
            Self::Audit { limit, before } => {
                output::listing(format, &plane.audit(&before, &limit).await?, AUDIT)
            }
            Self::Whoami => {
                let Plane::Remote(client) = plane else {
                    let hint = "whoever holds the store and its key may do anything";
                    return Err(Failure::new("workspace", "the workspace is not a server", hint));
                };
                output::show(format, &client.whoami().await?, |it| {
                    list(format, vec![it.clone()], &TOKENS[..2])
                });
            }
        }
        Ok(exit::DONE)
    }
}
