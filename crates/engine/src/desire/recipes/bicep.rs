//! Fetches a Bicep recipe and evaluates it.

use std::sync::Arc;

use radii_model::schema::{self, Kind};
use radii_model::{Declaration, Environment, Recipe, RecipeCall, RecipeRun, ResourceId};
use radii_template::{Diagnostic, Template, evaluate};

use super::{LoadedRecipe, RecipeRequest, RecipeSources, Runner, built_in, called_by, plain};
use crate::desire::host::TemplateHost;

pub(super) fn request<'a>(
    environment: &Environment,
    recipe: &'a Recipe,
    source: &'a str,
) -> RecipeRequest<'a> {
    let host = source.trim_start_matches("br:").split('/').next().unwrap_or_default();
    let mut logins = environment.recipe_settings.registries.iter();
    let login =
        logins.find(|(known, _)| known.eq_ignore_ascii_case(host)).and_then(|(_, login)| {
            let text = |key| Some(login.get(key)?.exposed().as_str()?.to_owned());
            text("username").zip(text("password"))
        });
    RecipeRequest {
        plain_http: recipe.plain_http,
        login,
        ..RecipeRequest::new(source, &recipe.folder)
    }
}

pub(super) fn fetch(
    sources: &dyn RecipeSources,
    request: &RecipeRequest<'_>,
) -> Result<Option<LoadedRecipe>, Vec<Diagnostic>> {
    match built_in::template(request.source) {
        Some(template) => Ok(Some(LoadedRecipe { template, digest: None })),
        None => sources.load(request),
    }
}

impl Runner<'_> {
    pub(super) fn run_bicep(
        &mut self,
        recipe: &Recipe,
        source: &str,
        call: &RecipeCall<'_>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<RecipeRun> {
        let id = &call.declaration.id;
        let template = self.load(recipe, source, call, diagnostics)?;
        let needs_cluster =
            template.extensions.values().any(|it| it.name.eq_ignore_ascii_case("kubernetes"));
        if needs_cluster && self.runtime.get("kubernetes").is_none() {
            let message = format!(
                "its recipe makes Kubernetes objects, and this environment is on {}",
                self.environment.kind
            );
            let hint =
                "give the environment a recipe of portable resources, or deploy to Kubernetes";
            diagnostics.push(Diagnostic::error("unsupported", message).hint(hint));
            return None;
        }

        let (context, mut parameters) = (self.context(call), recipe.parameters.clone());
        if template.parameter_names().contains(&"context") {
            parameters.insert("context".to_owned(), context);
        } else {
            parameters.values_mut().for_each(|it| *it = plain::expand(it, &context));
        }

        let mut host = TemplateHost {
            group: id.group(),
            owner: &format!("recipe {}", id.key()),
            kept: self.kept,
            chance: self.chance,
            providers: &self.environment.providers,
            deployed: None,
            leans_on_outputs: false,
        };
        host.keep_name();
        let evaluation = evaluate(&template, &parameters, &mut host);
        let mut faults = evaluation.diagnostics.clone();
        let mut resources = Vec::new();
        for resource in &evaluation.resources {
            match Declaration::evaluated(resource, id.group(), &call.declaration.folder, self.types)
            {
                Ok(declaration) if resource.existing && declaration.native.is_none() => {}
                Ok(declaration) => {
                    faults.extend(wrong_application(&declaration));
                    resources.push(declaration);
                }
                Err(fault) => faults.push(fault),
            }
        }
        faults.retain(Diagnostic::is_error);
        let result = plain::result(&evaluation.outputs, recipe, &mut faults);
        let is_complete = faults.is_empty() && evaluation.postponed.is_empty();
        diagnostics.extend(faults.into_iter().map(|fault| called_by(call, fault)));
        Some(RecipeRun {
            resources,
            result,
            result_origin: evaluation.output_origins.get("result").cloned().unwrap_or_default(),
            is_complete,
        })
    }

    fn load(
        &mut self,
        recipe: &Recipe,
        source: &str,
        call: &RecipeCall<'_>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Option<Arc<Template>> {
        if !self.used.loaded.contains_key(source) {
            let located = |mut fault: Diagnostic| {
                fault.location.get_or_insert_with(|| recipe.at.clone());
                called_by(call, fault)
            };
            let request = RecipeRequest {
                digest: self.pins.get(source).map(String::as_str),
                offline: self.chance.is_none(),
                ..request(self.environment, recipe, source)
            };
            let loaded = fetch(self.sources, &request)
                .map_err(|faults| diagnostics.extend(faults.into_iter().map(located)))
                .ok()??;
            self.used.loaded.insert(source.to_owned(), loaded);
        }
        self.used.loaded.get(source).map(|it| it.template.clone())
    }
}

/// What a recipe makes goes with its caller, so nothing else reads its `application`.
fn wrong_application(made: &Declaration) -> Option<Diagnostic> {
    let text = made.kind().and(made.property("application"))?.as_str()?;
    let named = ResourceId::parse(text).and_then(|id| schema::resource_type(id.type_name()));
    if text.is_empty() || named.is_some_and(|it| it.kind == Kind::Application) {
        return None;
    }
    let origin = made.origin().child("properties").child("application");
    let wrong = Diagnostic::error("dangling", format!("'{text}' is not an application's id"));
    Some(wrong.hint("give `context.application.id`").at(origin.location()).chain(origin.chain()))
}
