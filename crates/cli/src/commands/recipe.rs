//! `recipe` and `recipe-pack`.

use std::path::Path;

use clap::{Args, Subcommand};
use radii_engine::{EnvironmentChange, Failure, RecipeRequest, RecipeSources};
use radii_model::{Scope, schema};
use radii_platform::body::nested;
use radii_server::Plane;
use radii_template::{Object, Template, TypeKind, Value, value};
use serde_json::{Value as Json, json};

use super::{Outcome, report_absent};
use crate::context::{Context, Limits};
use crate::exit;
use crate::input::parameter;
use crate::output::{self, Asks};
use crate::sources::is_file;

const COLUMNS: &[(&str, &str)] = &[
    ("RECIPE", "/name"),
    ("TYPE", "/resourceType"),
    ("KIND", "/templateKind"),
    ("SOURCE", "/templatePath"),
];
const PARAMETERS: &[(&str, &str)] =
    &[("PARAMETER", "/name"), ("REQUIRED", "/required"), ("DESCRIPTION", "/description")];
const PACKS: &[(&str, &str)] = &[("NAME", "/name"), ("ID", "/id")];

#[derive(Args)]
pub struct Named {
    /// The name by which a resource asks for it; most use `default`
    name: String,
    /// The type that it provisions
    #[arg(long, value_name = "TYPE")]
    resource_type: String,
}

#[derive(Subcommand)]
#[command(defer = true)]
pub enum Recipe {
    /// Give the environment a recipe. Its applications follow at their next deploy
    Register {
        #[command(flatten)]
        named: Named,
        /// The language of the recipe
        #[arg(long, value_name = "KIND", default_value = "bicep", value_parser = ["bicep", "terraform"])]
        template_kind: String,
        /// A reference in an OCI registry, or a .bicep or .json file; or a Terraform module's source
        #[arg(long, value_name = "SOURCE")]
        template_path: String,
        /// The version of a module in a Terraform registry
        #[arg(long, value_name = "VERSION")]
        template_version: Option<String>,
        /// The registry has no TLS
        #[arg(long)]
        plain_http: bool,
        /// NAME=TEXT, NAME=@FILE, or @FILE with several
        #[arg(short, long = "parameters", value_name = "PARAMETER")]
        parameters: Vec<String>,
    },
    /// List the environment's recipes, the built-in ones too
    List,
    /// Show a recipe and its parameters
    Show(Named),
    /// Take a recipe from the environment
    Unregister(Named),
}

// Not deferred, since its own `--yes` must be there before the common one is handed down.
#[derive(Subcommand)]
pub enum RecipePack {
    /// List the group's recipe packs
    List,
    /// Show a recipe pack
    Show {
        /// The pack
        name: String,
    },
    /// Delete a recipe pack that no environment uses
    Delete {
        /// The pack
        name: String,
        /// Accepted as in `rad`. Nothing is asked
        #[arg(short, long, hide = true)]
        yes: bool,
    },
}

async fn recipes(plane: &Plane, scope: &Scope) -> Result<Vec<Json>, Failure> {
    let shown = plane.show_environment(scope).await?;
    let mut all = Vec::new();
    for (resource_type, named) in shown["properties"]["recipes"].as_object().into_iter().flatten() {
        for (name, recipe) in named.as_object().into_iter().flatten() {
            let mut row = recipe.clone();
            (row["name"], row["resourceType"]) = (json!(name), json!(resource_type));
            all.push(row);
        }
    }
    Ok(all)
}

fn has(row: &Json, key: &str, wanted: &str) -> bool {
    row[key].as_str().is_some_and(|it| it.eq_ignore_ascii_case(wanted))
}

impl Named {
    async fn find(&self, plane: &Plane, scope: &Scope) -> Result<Json, Failure> {
        let is_it =
            |it: &Json| it["name"] == *self.name && has(it, "resourceType", &self.resource_type);
        recipes(plane, scope).await?.into_iter().find(is_it).ok_or_else(|| {
            let message =
                format!("{scope} has no recipe `{}` for `{}`", self.name, self.resource_type);
            Failure::new("not-found", message, "see `radii recipe list`")
        })
    }

    /// Null removes it.
    async fn set(
        &self,
        context: &Context,
        plane: &Plane,
        scope: &Scope,
        recipe: Value,
    ) -> Result<(), Failure> {
        let custom = plane.resource_types().await?.into_iter().map(|it| it.name);
        let mut known = schema::resource_types().iter().map(|it| it.name.to_owned()).chain(custom);
        let spelt = known.find(|it| it.eq_ignore_ascii_case(&self.resource_type));
        let path = vec![
            "recipes".to_owned(),
            spelt.unwrap_or(self.resource_type.clone()),
            self.name.clone(),
        ];
        let properties = nested(&path, recipe);
        let change = EnvironmentChange { is_new: false, properties, replaced: path };
        let (name, control) = (
            scope.environment().unwrap_or_default(),
            context.control(&Limits::default(), Asks::Never),
        );
        plane.change_environment(scope.group(), name, &change, &control).await.map(drop)
    }
}

/// Reading it now finds a wrong source or parameter before any application does.
fn entry(
    context: &Context,
    source: String,
    plain_http: bool,
    given: &[String],
) -> Result<Value, Failure> {
    let source = if is_file(&source) { absolute(source) } else { source };
    let disk = context.disk();
    let request = RecipeRequest { plain_http, ..RecipeRequest::new(&source, Path::new("")) };
    let template = disk.load(&request)?.map(|it| it.template).unwrap_or_default();
    let mut parameters = Object::new();
    for argument in given {
        parameters.extend(parameter(argument, &template, &disk)?);
    }
    let names = template.parameter_names();
    if let Some(stray) =
        parameters.keys().find(|key| !names.iter().any(|it| it.eq_ignore_ascii_case(key)))
    {
        let hint = format!("use one of {}", names.join(", "));
        return Err(Failure::new(
            "parameter",
            format!("the recipe has no parameter `{stray}`"),
            hint,
        ));
    }
    let is_secure = |key: &str| {
        template.parameters.iter().any(|(name, it)| {
            name.eq_ignore_ascii_case(key)
                && matches!(it.schema.kind, Some(TypeKind::SecureString | TypeKind::SecureObject))
        })
    };
    for (_, value) in parameters.iter_mut().filter(|(key, _)| is_secure(key)) {
        *value = std::mem::take(value).into_secret();
    }
    Ok(
        value!({ "templateKind": "bicep", "templatePath": source, "plainHttp": plain_http, "parameters": parameters }),
    )
}

/// A module is not fetched before a plan, so its parameters are text or JSON as they are given.
fn module_entry(
    context: &Context,
    source: String,
    version: Option<String>,
    given: &[String],
) -> Result<Value, Failure> {
    let source = if radii_model::Recipe::is_folder(&source) { absolute(source) } else { source };
    let mut parameters = Object::new();
    for argument in given {
        parameters.extend(parameter(argument, &Template::default(), &context.disk())?);
    }
    Ok(
        value!({ "templateKind": "terraform", "templatePath": source, "templateVersion": version, "parameters": parameters }),
    )
}

fn absolute(path: String) -> String {
    std::path::absolute(&path).map_or(path, |it| it.to_string_lossy().into_owned())
}

impl Recipe {
    pub fn run(self, context: &Context) -> Outcome {
        context.with_plane(async |plane| self.run_with(context, &plane).await)
    }

    async fn run_with(self, context: &Context, plane: &Plane) -> Outcome {
        let (format, scope) =
            (context.globals.output, plane.find_environment(&context.target()?).await?);
        match self {
            Self::Register {
                named,
                template_kind,
                template_path,
                template_version,
                plain_http,
                parameters,
            } => {
                let stray = |flag: &str| {
                    let message = format!("a {template_kind} recipe takes no `{flag}`");
                    Failure::new("recipe", message, "leave it out, or change `--template-kind`")
                };
                let entry = match template_kind.as_str() {
                    "terraform" if plain_http => Err(stray("--plain-http")),
                    "terraform" => {
                        module_entry(context, template_path, template_version, &parameters)
                    }
                    _ if matches!(plane, Plane::Remote(_)) && is_file(&template_path) => {
                        let hint = "publish it with `radii bicep publish`, and register it from the registry";
                        Err(Failure::new(
                            "recipe",
                            "the server cannot read a file of this machine",
                            hint,
                        ))
                    }
                    _ if template_version.is_some() => Err(stray("--template-version")),
                    _ => entry(context, template_path, plain_http, &parameters),
                };
                named.set(context, plane, &scope, entry?).await?;
                output::single(format, named.find(plane, &scope).await?, COLUMNS);
            }
            Self::List => output::listing(format, &recipes(plane, &scope).await?, COLUMNS),
            Self::Show(named) => {
                let mut shown = named.find(plane, &scope).await?;
                let declared =
                    plane.recipe_parameters(&scope, &named.resource_type, &named.name).await?;
                shown["declaredParameters"] = declared.clone().into();
                output::show(format, &shown, |shown| {
                    output::single(format, shown.clone(), COLUMNS);
                    output::say("");
                    output::listing(format, &declared, PARAMETERS);
                });
            }
            Self::Unregister(named) => {
                let before = match named.find(plane, &scope).await {
                    Err(failure) if failure.has_code("not-found") => {
                        return Ok(report_absent(context, &failure));
                    }
                    found => found?,
                };
                named.set(context, plane, &scope, Value::Null).await?;
                if named.find(plane, &scope).await.is_ok_and(|after| after == before) {
                    let hint =
                        "register another in its place, or change the environment's `recipePacks`";
                    return Err(Failure::new(
                        "recipe",
                        "that recipe is built in, or comes from a pack",
                        hint,
                    ));
                }
                output::show(format, &before, |_| {
                    output::say(format_args!("Unregistered `{}`.", named.name))
                });
            }
        }
        Ok(exit::DONE)
    }
}

impl RecipePack {
    pub fn run(self, context: &Context) -> Outcome {
        context.with_plane(async |plane| self.run_with(context, &plane).await)
    }

    async fn run_with(self, context: &Context, plane: &Plane) -> Outcome {
        let (format, group) = (context.globals.output, context.target()?.group);
        let all = plane.recipe_packs(&group).await?;
        let find = |name: &str| {
            let missing = || {
                Failure::new(
                    "not-found",
                    format!("group `{group}` has no recipe pack `{name}`"),
                    "see `radii recipe-pack list`",
                )
            };
            all.iter().find(|it| has(it, "name", name)).ok_or_else(missing)
        };
        match self {
            Self::List => output::listing(format, &all, PACKS),
            Self::Show { name } => output::show(format, find(&name)?, |shown| {
                output::single(format, shown.clone(), PACKS);
                output::say(format_args!("\n{:#}", shown["properties"]));
            }),
            Self::Delete { name, .. } => {
                let pack = match find(&name) {
                    Ok(pack) => pack,
                    Err(failure) => return Ok(report_absent(context, &failure)),
                };
                plane
                    .delete_recipe_pack(
                        &group,
                        &name,
                        &context.control(&Limits::default(), Asks::Never),
                    )
                    .await?;
                output::show(format, pack, |_| {
                    output::say(format_args!("Deleted the recipe pack `{name}`."))
                });
            }
        }
        Ok(exit::DONE)
    }
}
