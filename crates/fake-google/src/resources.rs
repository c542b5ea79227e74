//! What all the APIs do alike: create, read, change and delete, and the operations for those.

use std::time::Instant;

use serde_json::{Value, json};

use crate::state::{
    Answer, Call, Refusal, State, is_label, items, kind_of, last, merge, name_of, rule, text,
};
use crate::{NUMBER, PROJECT, REGION};

impl State {
    pub fn answer(&mut self, call: &Call) -> Answer {
        let project =
            name_of(&call.id).strip_prefix("projects/").and_then(|it| it.split('/').next());
        if project.is_some_and(|it| it != PROJECT) {
            return Err(Refusal::new(
                403,
                "PERMISSION_DENIED",
                "The caller does not have permission",
            ));
        }
        self.limits(call)?;
        match (&*call.api, &*call.verb) {
            ("cloudresourcemanager", "get") => Ok(
                json!({ "name": format!("projects/{NUMBER}"), "projectId": PROJECT, "state": "ACTIVE" }),
            ),
            (_, "testIamPermissions") => {
                let asked = items(&call.body["permissions"]).iter();
                let held = asked.filter(|it| !self.conditions.withheld.contains(&text(it)));
                Ok(json!({ "permissions": held.collect::<Vec<_>>() }))
            }
            ("serviceusage", "batchGet") => Ok(self.services(call)),
            ("logging", "list") => self.entries(&call.body),
            (_, "getIamPolicy" | "setIamPolicy") => self.policy(call),
            (_, "get") | ("compute", "wait") if call.id.contains("/operations/") => {
                let id = call.id.trim_end_matches("/wait");
                let (due, running, done) =
                    self.operations.get(id).ok_or_else(|| Refusal::missing(id))?;
                Ok(if Instant::now() < *due { running } else { done }.clone())
            }
            _ => self.data(call).unwrap_or_else(|| self.standard(call)),
        }
    }

    /// Quotas, and what has not spread yet.
    fn limits(&mut self, call: &Call) -> Result<(), Refusal> {
        let (exists, conditions) = (self.items.contains_key(&call.id), &mut self.conditions);
        let take = |left: &mut u32| left.checked_sub(1).map(|it| *left = it).is_some();
        Err(match (&*call.api, &*call.verb) {
            ("iam", "create") if take(&mut conditions.throttled_accounts) => Refusal::new(
                429,
                "RESOURCE_EXHAUSTED",
                "Service accounts created per minute per project",
            ),
            ("iam", "get")
                if exists
                    && conditions.slow_accounts > 1
                    && take(&mut conditions.slow_accounts) =>
            {
                Refusal::missing(&call.id)
            }
            ("run", "create") if take(&mut conditions.slow_accounts) => Refusal::new(
                403,
                "PERMISSION_DENIED",
                "Permission 'iam.serviceaccounts.actAs' denied on service account",
            ),
            ("compute", "insert") if conditions.quota_is_full => {
                Refusal::new(403, "quotaExceeded", "Quota 'NETWORKS' exceeded.")
            }
            _ => return Ok(()),
        })
    }

    fn standard(&mut self, call: &Call) -> Answer {
        match &*call.verb {
            "get" => self.body(&call.id),
            "create" | "insert" => self.create(call),
            "patch" | "update" => self.change(&call.id, call),
            "setPrivateIpGoogleAccess" => {
                let id = call.id.rsplit_once('/').unwrap().0;
                let mut subnet = self.body(id)?;
                merge(&mut subnet, &call.body);
                self.store(id, subnet);
                Ok(self.operation(id, None))
            }
            "delete" => self.delete(&call.id, call),
            other => Err(Refusal::invalid(format!("the fake does not play `{other}`"))),
        }
    }

    fn services(&self, call: &Call) -> Value {
        let services = call.query.iter().map(|(_, name)| {
            let api = last(name).split('.').next().unwrap_or_default();
            let state =
                if self.conditions.switched_off.contains(&api) { "DISABLED" } else { "ENABLED" };
            json!({ "name": name.replace(PROJECT, NUMBER), "state": state })
        });
        json!({ "services": services.collect::<Vec<_>>() })
    }

    fn create(&mut self, call: &Call) -> Answer {
        let mut body = call.body.clone();
        let given = call.query.iter().find(|(name, _)| name.ends_with("Id")).map(|it| it.1.clone());
        let name = given.unwrap_or_else(|| {
            last(text(body.get("accountId").unwrap_or(&body["name"]))).to_owned()
        });
        let mut id = format!("{}/{name}", call.id);
        let kind = format!("{}/{}", call.api, last(&call.id));
        let is_named_well = match &*kind {
            "iam/serviceAccounts" => is_label(&name, 30) && name.len() >= 6,
            "run/services" | "run/workerPools" => is_label(&name, 49),
            "redis/instances" => is_label(&name, 40),
            "secretmanager/secrets" => is_label(&name.to_lowercase().replace('_', "-"), 255),
            "storage/b" => is_label(&format!("b{name}"), 64) && !name.contains("goog"),
            "dns/rrsets" | "sqladmin/users" | "sqladmin/databases" => !name.is_empty(),
            _ => is_label(&name, 63),
        };
        rule(is_named_well, &format!("`{name}` is no name for this type"))?;
        match &*kind {
            "iam/serviceAccounts" => {
                let email = format!("{name}@{PROJECT}.iam.gserviceaccount.com");
                (id, body) = (format!("{}/{email}", call.id), body["serviceAccount"].take());
                merge(&mut body, &json!({ "email": email, "uniqueId": self.serial().to_string() }));
            }
            "dns/rrsets" => id += &format!("/{}", text(&body["type"])),
            "run/services" | "run/workerPools" | "run/jobs" => {
                rule(body["name"].is_null(), "`name` must be empty")?
            }
            _ => {}
        }
        if ["dns/rrsets", "sqladmin/users", "sqladmin/databases"].contains(&&*kind) {
            self.body(call.id.rsplit_once('/').unwrap().0)?;
        }
        if self.items.contains_key(&id) {
            let reason = if call.api == "compute" { "alreadyExists" } else { "ALREADY_EXISTS" };
            return Err(Refusal::new(409, reason, format!("{name} already exists")));
        }
        self.save(&id, body, None)
    }

    pub fn change(&mut self, id: &str, call: &Call) -> Answer {
        let old = self.body(id)?;
        for (guard, status, reason) in
            [("fingerprint", 412, "conditionNotMet"), ("etag", 409, "ABORTED")]
        {
            let Some(current) = old.get(guard) else { continue };
            rule(
                call.body[guard].is_string(),
                &format!("the `{guard}` that was read must be sent"),
            )?;
            if call.body[guard] != *current {
                return Err(Refusal::new(status, reason, format!("the {guard} is stale")));
            }
        }
        let sent =
            call.body.get("serviceAccount").filter(|_| call.api == "iam").unwrap_or(&call.body);
        let mut new = old.clone();
        match call.parameter("updateMask").or(call.body["updateMask"].as_str()) {
            Some(mask) => {
                for field in mask.split(',') {
                    merge(&mut new, &json!({ field: null }));
                    merge(&mut new, &json!({ field: sent[field] }));
                }
            }
            None if call.verb == "update" || call.api == "run" => new.clone_from(sent),
            None => {
                rule(
                    ["compute", "dns", "sqladmin", "storage"].contains(&&*call.api),
                    "it needs an `updateMask`",
                )?;
                merge(&mut new, sent);
            }
        }
        self.save(id, new, Some(&old))
    }

    fn save(&mut self, id: &str, mut body: Value, old: Option<&Value>) -> Answer {
        check_labels(&body["labels"])?;
        check_labels(&body["settings"]["userLabels"])?;
        let (api, kind) = (id.split('/').next().unwrap_or_default(), kind_of(id));
        if !["compute", "dns", "sqladmin", "storage"].contains(&api) {
            body["name"] = name_of(id).into();
        }
        let later = match api {
            "run" => Some(self.roll_out(id, &mut body, old)?),
            "compute" | "dns" => self.network_rules(id, &mut body).map(|()| None)?,
            _ => self.data_rules(id, &mut body, old)?.map(|fields| (self.operation_time(), fields)),
        };
        self.store(id, body.clone()).later = later.map(|(after, it)| (Instant::now() + after, it));
        let is_slow = match api {
            "artifactregistry" => old.is_none(),
            "dns" => old.is_some() && kind == "dns/managedZones",
            _ => ["run", "compute", "sqladmin", "redis"].contains(&api),
        };
        Ok(if is_slow { self.operation(id, None) } else { body })
    }

    pub fn delete(&mut self, id: &str, call: &Call) -> Answer {
        let body = self.body(id)?;
        let has_below = |collection: &str| {
            self.items.keys().any(|it| it.starts_with(&format!("{id}/{collection}/")))
        };
        rule(!has_below("rrsets") && !has_below("o"), "it is not empty")?;
        if let Some(user) = self.user_of(id).filter(|_| call.api == "compute") {
            let message =
                format!("The resource '{}' is already being used by '{user}'", name_of(id));
            let error = json!({ "errors": [{ "code": "RESOURCE_IN_USE_BY_ANOTHER_RESOURCE", "message": message }] });
            return Ok(self.operation(id, Some(error)));
        }
        if call.parameter("enableFinalBackup") == Some("true") {
            let databases = self.below(&format!("{id}/databases"));
            let backup = json!({ "instance": body["name"], "databases": databases });
            self.store(&id.replace("/instances/", "/backups/"), backup);
        }
        self.remove(id);
        Ok(match &*call.api {
            "run" | "compute" | "sqladmin" | "redis" | "artifactregistry" => {
                self.operation(id, None)
            }
            "storage" => Value::Null,
            "dns" if kind_of(id) == "dns/managedZones" => Value::Null,
            _ => json!({}),
        })
    }

    /// One that is not done yet, in the shape of the API that `id` is of.
    fn operation(&mut self, id: &str, error: Option<Value>) -> Value {
        let name = format!("operation-{}", self.serial());
        let above = |parts: usize| id.split('/').take(parts).collect::<Vec<_>>().join("/");
        let (parent, running, mut done) = match id.split('/').next().unwrap_or_default() {
            "compute" => {
                let region = id.contains("/regions/").then_some(REGION);
                let running = json!({ "kind": "compute#operation", "name": name, "status": "RUNNING", "region": region });
                let status = error.as_ref().map(|_| 400);
                (
                    above(if region.is_some() { 7 } else { 6 }),
                    running,
                    json!({ "status": "DONE", "httpErrorStatusCode": status }),
                )
            }
            "sqladmin" => (
                above(4),
                json!({ "kind": "sql#operation", "name": name, "status": "PENDING" }),
                json!({ "status": "DONE" }),
            ),
            "dns" => (
                id.to_owned(),
                json!({ "kind": "dns#operation", "id": name, "status": "pending" }),
                json!({ "status": "done" }),
            ),
            _ => (
                above(6),
                json!({ "name": format!("{}/operations/{name}", name_of(&above(6))) }),
                json!({ "done": true }),
            ),
        };
        done["error"] = error.into();
        let mut ended = running.clone();
        merge(&mut ended, &done);
        self.operations.insert(
            format!("{parent}/operations/{name}"),
            (Instant::now() + self.operation_time(), running.clone(), ended),
        );
        running
    }
}

fn check_labels(labels: &Value) -> Result<(), Refusal> {
    let fits = |it: &str| {
        it.len() <= 63
            && it.chars().all(|it| it.is_lowercase() || it.is_ascii_digit() || "-_".contains(it))
    };
    labels.as_object().into_iter().flatten().try_for_each(|(key, value)| {
        rule(
            key.starts_with(char::is_lowercase) && fits(key) && fits(text(value)),
            &format!("the label `{key}` is malformed"),
        )
    })
}
