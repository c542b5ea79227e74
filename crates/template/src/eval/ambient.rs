//! The functions that read the template, the deployment or the account.

use std::borrow::Cow;

use super::expression::Held;
use super::ids::{self, Target};
use super::{Env, Evaluator, Flow, ScopeId};
use crate::functions::{self, check_count};
use crate::{Diagnostic, Expr, Value, nearest, value};

const MANY: usize = usize::MAX;

/// Each name, with the least and the most arguments that it takes.
const FUNCTIONS: &[(&str, usize, usize)] = &[
    ("copyIndex", 0, 2),
    ("deployer", 0, 0),
    ("deployment", 0, 0),
    ("environment", 0, 0),
    ("extensionResourceId", 3, MANY),
    ("extensions", 1, 1),
    ("externalInputs", 1, 1),
    ("lambdaVariables", 1, 1),
    ("managementGroup", 0, 0),
    ("managementGroupResourceId", 2, MANY),
    ("newGuid", 0, 0),
    ("parameters", 1, 1),
    ("pickZones", 3, 5),
    ("providers", 1, 2),
    ("reference", 1, 3),
    ("references", 1, 2),
    ("resourceGroup", 0, 0),
    ("resourceId", 2, MANY),
    ("resourceInfo", 1, 1),
    ("roleDefinitions", 1, 1),
    ("subscription", 0, 0),
    ("subscriptionResourceId", 2, MANY),
    ("tenant", 0, 0),
    ("tenantResourceId", 2, MANY),
    ("utcNow", 0, 1),
    ("variables", 1, 1),
];

impl<'a> Evaluator<'a> {
    pub(super) fn ambient<'e>(
        &mut self,
        call: &Expr,
        name: &str,
        args: &[&Value],
        env: Env<'e>,
    ) -> Flow<Held<'e>>
    where
        'a: 'e,
    {
        let Some(&(name, least, most)) =
            FUNCTIONS.iter().find(|entry| entry.0.eq_ignore_ascii_case(name))
        else {
            return self.action(name, args, env.scope);
        };
        check_count(name, args.len(), least, most)?;
        let text = |index: usize| {
            args[index]
                .as_str()
                .ok_or_else(|| format!("argument {} of `{name}` must be a plain string", index + 1))
        };
        let full = |index: usize| {
            args.get(index)
                .and_then(|arg| arg.as_str())
                .is_some_and(|arg| arg.eq_ignore_ascii_case("full"))
        };
        let names = self.scopes[env.scope].names;
        let value = match name {
            "reference" => return self.reference(env.scope, args[0], full(2)),
            _ if name.ends_with("Id") => self.form_id(name, args, names)?,
            _ if args.iter().any(|arg| arg.is_deferred()) => Value::unknown(),
            "parameters" => return self.parameter_or_argument(text(0)?, env).map(Cow::Borrowed),
            "variables" => return self.variable(env.scope, text(0)?).map(Cow::Borrowed),
            "lambdaVariables" => return self.lambda_variable(text(0)?, env).map(Cow::Borrowed),
            "copyIndex" => self.copy_index(args, env)?,
            "references" => self.references(env.scope, text(0)?, full(1))?,
            "resourceInfo" => self.resource_info(env.scope, text(0)?)?,
            "extensions" => self.extension_config(names, text(0)?)?,
            "newGuid" => self.new_guid()?,
            "utcNow" => {
                let pattern = if args.is_empty() { "yyyyMMddTHHmmssZ" } else { text(0)? };
                let now = self.host.utc_now();
                now.map_or_else(
                    || Ok(Value::unknown()),
                    |now| functions::format_time(now, pattern).map(Value::from),
                )?
            }
            "deployment" => self.deployment(names),
            "environment" => public_cloud(),
            "resourceGroup" | "subscription" | "managementGroup" | "tenant" => {
                self.scope_object(name, names)?
            }
            _ => {
                let warning = Diagnostic::warning(
                    "unsupported-function",
                    format!("Radii cannot compute `{name}()`, so its value stays unknown"),
                );
                let index = self.record(
                    env.scope,
                    &call.location,
                    warning.hint("pass the value as a parameter"),
                );
                self.warnings.push(index);
                Value::unknown()
            }
        };
        self.budget.admit(value).map(Cow::Owned)
    }

    fn action(&mut self, name: &str, args: &[&Value], scope: ScopeId) -> Flow<Held<'a>> {
        if !name.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("list")) {
            let near =
                nearest(name, functions::names().chain(FUNCTIONS.iter().map(|entry| entry.0)));
            let advice = near.map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
            return Err(format!("there is no function `{name}`{advice}").into());
        }
        check_count(name, args.len(), 1, 3)?;
        if args.get(2).is_some_and(|body| {
            !body.is_null() && !body.as_object().is_some_and(|it| it.is_empty())
        }) {
            return Err(format!("Radii cannot send a request body with `{name}`; pass its result as a secure parameter").into());
        }
        self.list(scope, name, args[0])
    }

    fn copy_index(&mut self, args: &[&Value], env: Env) -> Flow<Value> {
        let (name, offset) = match args {
            [] => (None, 0),
            [Value::Int(offset)] => (None, *offset),
            [Value::String(name)] => (Some(name.as_str()), 0),
            [Value::String(name), Value::Int(offset)] => (Some(name.as_str()), *offset),
            _ => return Err("`copyIndex` takes a loop's name, an offset, or both".into()),
        };
        let index = self.iteration(name, env)?.0;
        if offset == 0 {
            Ok(index.clone())
        } else {
            functions::call("add", &[index, &offset.into()], self.budget)
        }
    }

    fn new_guid(&mut self) -> Flow<Value> {
        let (parameter, count) = self
            .trail
            .default_of
            .as_mut()
            .ok_or("`newGuid()` can only be used in a parameter's default")?;
        let key = format!("{parameter}#{count}");
        *count += 1;
        Ok(self.host.new_guid(&key))
    }

    fn extension_config(&mut self, scope: ScopeId, alias: &str) -> Flow<Value> {
        let config =
            self.extension(scope, alias)?.map(|extension| extension.config).unwrap_or_default();
        let entries = config
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, value)| (name.clone(), value!({ "value": value })));
        Ok(value!({ "config": Value::Object(entries.collect()) }))
    }

    fn deployment(&self, scope: ScopeId) -> Value {
        let scope = &self.scopes[scope];
        let template =
            value!({ "contentVersion": "1.0.0.0", "metadata": scope.template.metadata.clone() });
        let properties = value!({ "template": template, "mode": "Incremental", "provisioningState": "Accepted" });
        match scope.target {
            Target::Group { .. } => {
                value!({ "name": &scope.deployment_name, "properties": properties })
            }
            _ => {
                value!({ "name": &scope.deployment_name, "location": &self.azure.location, "properties": properties })
            }
        }
    }

    fn scope_object(&self, name: &str, scope: ScopeId) -> Flow<Value> {
        let (target, tenant) = (&self.scopes[scope].target, &self.azure.tenant);
        Ok(match (name, target, target.subscription()) {
            ("resourceGroup", Target::Group { group, .. }, _) => value!({
                "id": target.id(), "name": group, "type": "Microsoft.Resources/resourceGroups",
                "location": &self.azure.location, "tags": Value::unknown(),
                "properties": { "provisioningState": "Succeeded" },
            }),
            ("subscription", _, Some(subscription)) => value!({
                "id": format!("/subscriptions/{subscription}"), "subscriptionId": subscription,
                "tenantId": tenant, "displayName": Value::unknown(),
            }),
            ("managementGroup", Target::ManagementGroup(group), _) => value!({
                "id": target.id(), "name": group, "type": "/providers/Microsoft.Management/managementGroups",
                "properties": { "tenantId": tenant, "displayName": Value::unknown(), "details": Value::unknown() },
            }),
            ("tenant", ..) => value!({
                "id": format!("/tenants/{tenant}"), "tenantId": tenant,
                "countryCode": Value::unknown(), "displayName": Value::unknown(),
            }),
            _ => {
                return Err(format!(
                    "`{name}()` has no value at the scope that this template deploys to"
                )
                .into());
            }
        })
    }

    /// `resourceId` and its kin: optional scope names, then the type, then the resource's names.
    fn form_id(&self, name: &str, args: &[&Value], scope: ScopeId) -> Flow<Value> {
        let skipped = usize::from(name == "extensionResourceId");
        let is_type = |arg: &&Value| arg.as_str().is_some_and(|text| text.contains('/'));
        let Some(at) = args[skipped..].iter().position(is_type).map(|at| at + skipped) else {
            if args.iter().any(|arg| arg.is_deferred()) {
                return Ok(Value::unknown().secret_if(args.iter().any(|arg| arg.has_secret())));
            }
            return Err(format!(
                "`{name}` needs a resource type, such as `Microsoft.Storage/storageAccounts`"
            )
            .into());
        };
        let target = &self.scopes[scope].target;
        let own = Value::from(target.subscription().unwrap_or(&self.azure.subscription));
        let join = |steps: &[(&str, &Value)]| {
            Value::concat(steps.iter().flat_map(|(step, name)| [(*step).into(), (*name).clone()]))
        };
        let (subscriptions, groups) = ("/subscriptions/", "/resourceGroups/");
        let parent = match (name, &args[..at]) {
            ("resourceId", []) if target.subscription().is_some() => target.id().into(),
            ("resourceId" | "tenantResourceId", []) => "".into(),
            ("resourceId", [group]) if matches!(target, Target::Group { .. }) => {
                join(&[(subscriptions, &own), (groups, group)])
            }
            ("resourceId", [subscription, group]) => {
                join(&[(subscriptions, subscription), (groups, group)])
            }
            ("resourceId" | "subscriptionResourceId", [subscription]) => {
                join(&[(subscriptions, subscription)])
            }
            ("subscriptionResourceId", []) => join(&[(subscriptions, &own)]),
            ("managementGroupResourceId", []) if matches!(target, Target::ManagementGroup(_)) => {
                target.id().into()
            }
            ("managementGroupResourceId", [group]) => {
                join(&[("/providers/Microsoft.Management/managementGroups/", group)])
            }
            ("extensionResourceId", [Value::String(base)]) => base.trim_end_matches('/').into(),
            ("extensionResourceId", [base]) => (*base).clone(),
            _ => {
                return Err(format!(
                    "the arguments of `{name}` before the type do not name a scope here"
                )
                .into());
            }
        };
        let resource_type = args[at].as_str().unwrap_or_default();
        // ARM also takes `parent/child` as one argument.
        let split = |arg: &&Value| match arg.as_str() {
            Some(text) => text.split('/').map(Value::from).collect(),
            None => vec![(*arg).clone()],
        };
        for arg in args {
            self.budget.read(arg)?;
        }
        ids::resource_id(
            parent,
            resource_type,
            &args[at + 1..].iter().flat_map(split).collect::<Vec<_>>(),
        )
    }
}

/// What `environment()` gives in Azure's public cloud.
fn public_cloud() -> Value {
    value!({
        "name": "AzureCloud",
        "gallery": "https://gallery.azure.com/",
        "graph": "https://graph.windows.net/",
        "portal": "https://portal.azure.com",
        "graphAudience": "https://graph.windows.net/",
        "activeDirectoryDataLake": "https://datalake.azure.net/",
        "batch": "https://batch.core.windows.net/",
        "media": "https://rest.media.azure.net",
        "sqlManagement": "https://management.core.windows.net:8443/",
        "vmImageAliasDoc": "https://raw.githubusercontent.com/Azure/azure-rest-api-specs/master/arm-compute/quickstart-templates/aliases.json",
        "resourceManager": "https://management.azure.com/",
        "authentication": {
            "loginEndpoint": "https://login.microsoftonline.com/",
            "audiences": ["https://management.core.windows.net/", "https://management.azure.com/"],
            "tenant": "common",
            "identityProvider": "AAD",
        },
        "suffixes": {
            "acrLoginServer": ".azurecr.io",
            "azureDatalakeAnalyticsCatalogAndJob": "azuredatalakeanalytics.net",
            "azureDatalakeStoreFileSystem": "azuredatalakestore.net",
            "azureFrontDoorEndpointSuffix": "azurefd.net",
            "keyvaultDns": ".vault.azure.net",
            "sqlServerHostname": ".database.windows.net",
            "storage": "core.windows.net",
        },
    })
}
