//! HTTP: logins, injected faults, and the checks that every call passes.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use axum::body::Bytes;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use percent_encoding::percent_decode_str;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::discovery::{Direction, Document};
use crate::state::{Answer, Call, Refusal, State, text};
use crate::{DEPLOYER, OIDC_TOKEN, Request};

pub const REFRESH_TOKEN: &str = "refresh-token-for-tests";
const USER_TOKEN: &str = "token-of-a-user";
const KEY_TOKEN: &str = "token-of-a-key";
const EXCHANGED_TOKEN: &str = "token-of-a-pool";
const FEDERATED_TOKEN: &str = "token-of-a-workload";

pub struct Server {
    pub url: String,
    /// Ends the server when it is dropped.
    _stop: oneshot::Sender<()>,
}

impl Server {
    pub fn start(state: Arc<Mutex<State>>) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let handle = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
            let delay = state.lock().unwrap_or_else(PoisonError::into_inner).delay(uri.path());
            if !delay.is_zero() {
                tokio::time::sleep(delay).await;
            }
            let bearer = headers
                .get("authorization")
                .and_then(|it| it.to_str().ok()?.strip_prefix("Bearer "));
            let mut state = state.lock().unwrap_or_else(PoisonError::into_inner);
            let (status, answer) =
                state.serve(method.as_str(), &uri.to_string(), bearer.unwrap_or_default(), &body);
            let answer = if answer.is_null() { String::new() } else { answer.to_string() };
            (StatusCode::from_u16(status).unwrap(), [("content-type", "application/json")], answer)
        };
        let (stop, stopped) = oneshot::channel();
        std::thread::spawn(move || {
            let runtime =
                tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).unwrap();
                tokio::spawn(
                    axum::serve(listener, axum::Router::new().fallback(handle)).into_future(),
                );
                let _ = stopped.await;
            });
        });
        Self { url, _stop: stop }
    }
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn pairs(query: &str) -> Vec<(String, String)> {
    let pairs = query.split('&').filter_map(|it| it.split_once('='));
    pairs.map(|(name, value)| (decoded(name), decoded(&value.replace('+', " ")))).collect()
}

/// A key signs its own tokens. Its signature is not checked.
fn login(bearer: &str) -> Option<&'static str> {
    match bearer {
        USER_TOKEN => Some("user"),
        FEDERATED_TOKEN => Some("federated"),
        _ => {
            let claims = URL_SAFE_NO_PAD.decode(bearer.split('.').nth(1)?).ok()?;
            let claims: Value = serde_json::from_slice(&claims).ok()?;
            (claims["iss"] == DEPLOYER && text(&claims["scope"]).ends_with("cloud-platform"))
                .then_some("key")
        }
    }
}

/// `None` if the path is not one of a login.
fn token(path: &str, bearer: &str, body: &str) -> Option<Answer> {
    let grant = |access| json!({ "access_token": access, "expires_in": 3600, "token_type": "Bearer", "issued_token_type": "urn:ietf:params:oauth:token-type:access_token" });
    let impersonation =
        format!("/iamcredentials/v1/projects/-/serviceAccounts/{DEPLOYER}:generateAccessToken");
    let (is_right, answer) = match path {
        "/oauth2/token" => match pairs(body).iter().find(|it| it.0 == "assertion") {
            Some((_, signed)) => (login(signed).is_some(), grant(KEY_TOKEN)),
            None => (body.contains(REFRESH_TOKEN), grant(USER_TOKEN)),
        },
        "/sts/v1/token" => {
            let has = |name: &str, start: &str| {
                pairs(body).iter().any(|it| it.0 == name && it.1.starts_with(start))
            };
            (
                has("subject_token", OIDC_TOKEN)
                    && has("audience", "//iam.googleapis.com/projects/"),
                grant(EXCHANGED_TOKEN),
            )
        }
        _ if path == impersonation => {
            let expiry = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1);
            (
                bearer == EXCHANGED_TOKEN,
                json!({ "accessToken": FEDERATED_TOKEN, "expireTime": expiry.to_string() }),
            )
        }
        _ => return None,
    };
    Some(if is_right {
        Ok(answer)
    } else {
        Err(Refusal::new(400, "INVALID_GRANT", "the grant is not valid"))
    })
}

impl State {
    /// A wait for an operation is answered a call's time after that ends, or after two minutes.
    fn delay(&self, path: &str) -> Duration {
        let awaited = path.strip_suffix("/wait").and_then(|it| self.operations.get(&it[1..]));
        let left = awaited.map(|(due, ..)| due.saturating_duration_since(Instant::now()));
        left.unwrap_or_default().min(Duration::from_secs(120)) + self.conditions.call_time
    }

    pub fn serve(&mut self, verb: &str, uri: &str, bearer: &str, body: &[u8]) -> (u16, Value) {
        self.advance();
        let path = uri.split('?').next().unwrap_or_default();
        self.exchanged_keys += u32::from(body.windows(10).any(|it| it == b"jwt-bearer"));
        let answer = token(path, bearer, &String::from_utf8_lossy(body)).unwrap_or_else(|| {
            let unknown = || {
                Refusal::new(
                    401,
                    "UNAUTHENTICATED",
                    "Request had invalid authentication credentials.",
                )
            };
            self.unreliably(verb, uri, login(bearer).ok_or_else(unknown)?, body)
        });
        answer.map(|it| (200, it)).unwrap_or_else(|refusal| {
            (refusal.status, refusal.body(path.split('/').nth(1).unwrap_or_default()))
        })
    }

    fn unreliably(&mut self, verb: &str, uri: &str, login: &'static str, body: &[u8]) -> Answer {
        self.calls += 1;
        let (calls, faults) = (self.calls, self.conditions.faults);
        let is_due = |every: u64| every > 0 && calls.is_multiple_of(every);
        if is_due(faults.throttle_every) {
            return Err(Refusal::new(429, "RESOURCE_EXHAUSTED", "Quota exceeded."));
        }
        if is_due(faults.fail_every) {
            return Err(Refusal::new(503, "UNAVAILABLE", "The service is currently unavailable."));
        }
        let answer = self.checked(verb, uri, login, body);
        if let Some(refusal) = answer.as_ref().err().filter(|it| it.is_violation) {
            self.violations.push(format!("{verb} {uri}: {}", refusal.message));
        }
        if is_due(faults.lose_every) {
            return Err(Refusal::new(504, "DEADLINE_EXCEEDED", "The answer was lost."));
        }
        answer
    }

    fn checked(&mut self, verb: &str, uri: &str, login: &'static str, body: &[u8]) -> Answer {
        let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
        let segments: Vec<_> = path.split('/').skip(1).collect();
        let unknown = || Refusal::invalid("no discovery document has this method");
        let (api, segments) = segments.split_first().ok_or_else(unknown)?;
        let document = Document::of(api).ok_or_else(unknown)?;
        let method = document.method(verb, segments).ok_or_else(unknown)?;
        let query = pairs(query);
        document.check_query(method, &query).map_err(Refusal::invalid)?;
        let body = match (method.get("request"), body) {
            (None, []) => Value::Null,
            (None, _) => return Err(Refusal::invalid("it takes no body")),
            (Some(schema), _) => {
                let body =
                    serde_json::from_slice(body).map_err(|_| Refusal::invalid("it needs JSON"))?;
                document.check(schema, &body, "", Direction::Request).map_err(Refusal::invalid)?;
                body
            }
        };
        if self.conditions.switched_off.contains(api) {
            let message = format!(
                "{api}.googleapis.com has not been used in this project, or it is disabled"
            );
            return Err(Refusal::new(403, "SERVICE_DISABLED", message));
        }

        let name = text(&method["id"]);
        let own = name.rsplit('.').next().unwrap_or_default();
        let is_write = verb != "GET" && !["list", "testIamPermissions", "wait"].contains(&own);
        let at = SystemTime::now();
        self.requests.push(Request {
            at,
            method: name.to_owned(),
            path: uri.to_owned(),
            is_write,
            login,
        });
        let id = decoded(path[1..].split(':').next().unwrap_or_default());
        let answer =
            self.answer(&Call { api: (*api).to_owned(), verb: own.to_owned(), id, query, body })?;
        let checked = document.check(&method["response"], &answer, "", Direction::Response);
        checked
            .map_err(|why| Refusal::invalid(format!("the fake's own answer is wrong: {why}")))?;
        Ok(answer)
    }
}
