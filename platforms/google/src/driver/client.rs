//! Calls to Google's REST APIs: logins, retries, pages and operations.

use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use radii_platform::json::items;
use radii_platform::net::causes;
use radii_platform::{Credential, DriverError, Pace};
use reqwest::{Method, Url};
use serde_json::Value;

use super::fault::{Cause, Fault};
use super::login::Login;
use super::{Call, Result};
use crate::settings::Place;

/// Takes the place of [`USUAL_ROOT`], as for Private Service Connect.
const ROOT_VARIABLE: &str = "RADII_GOOGLE_ENDPOINT";
const USUAL_ROOT: &str = "https://{api}.googleapis.com";
const RETRIES: u32 = 6;
const REQUEST_LIMIT: Duration = Duration::from_secs(90);
/// Compute Engine holds this method's answer back until the operation ends, or for two minutes.
const WAIT: &str = "/wait";
const WAIT_LIMIT: Duration = Duration::from_secs(150);

pub struct Client {
    pub place: Place,
    login: Login,
    http: reqwest::Client,
}

pub fn pace() -> Pace {
    Pace::growing(Duration::from_millis(50), 2.0)
}

pub fn root(api: &str) -> Result<String> {
    let chosen = std::env::var(ROOT_VARIABLE).ok().filter(|it| !it.is_empty());
    let root = chosen.as_deref().unwrap_or(USUAL_ROOT).trim_end_matches('/').replace("{api}", api);
    let refusal = DriverError::new(format!("{ROOT_VARIABLE} is not an HTTPS URL"));
    is_private(&root)
        .then_some(root)
        .ok_or_else(|| refusal.hint(format!("write it like `{USUAL_ROOT}`")))
}

/// Whether a token that is sent there stays unseen.
pub fn is_private(url: &str) -> bool {
    Url::parse(url).is_ok_and(|url| {
        url.scheme() == "https"
            || matches!(url.host_str(), Some("127.0.0.1" | "[::1]" | "localhost"))
    })
}

/// As one segment of a path, or one value in a query.
pub fn escaped(text: &str) -> String {
    const KEPT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'@');
    utf8_percent_encode(text, KEPT).to_string()
}

pub fn with_parameter(path: &str, name: &str, value: &str) -> String {
    format!("{path}{}{name}={}", if path.contains('?') { '&' } else { '?' }, escaped(value))
}

impl Client {
    pub fn new(place: Place, stored: Option<&Credential>) -> Result<Self> {
        let http = reqwest::Client::builder()
            .user_agent(concat!("radii/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(15))
            .timeout(REQUEST_LIMIT)
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .map_err(|error| DriverError::new(causes(&error)))?;
        Ok(Self { place, login: Login::new(stored)?, http })
    }

    pub async fn registry_token(&self) -> Result<String> {
        self.login.for_registry(&self.http).await
    }

    /// One try, so that whoever writes can look at what happened before trying again.
    pub async fn send(
        &self,
        method: Method,
        api: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Call<Value> {
        let is_post = method == Method::POST;
        let request = self.http.request(method, format!("{}/{path}", root(api)?));
        let limit = if is_post && path.ends_with(WAIT) { WAIT_LIMIT } else { REQUEST_LIMIT };
        let request = request.timeout(limit).headers(self.login.headers().await?);
        let request = match body {
            Some(body) => request.json(body),
            None if is_post => request.header(reqwest::header::CONTENT_LENGTH, 0),
            None => request,
        };
        let lost = |error: reqwest::Error| {
            let cause = causes(&error.without_url());
            Fault::new(Cause::Passing, format!("cannot reach {api}.googleapis.com: {cause}"))
        };
        let response = request.send().await.map_err(lost)?;
        let (status, bytes) = (response.status(), response.bytes().await.map_err(lost)?);
        let answer: Option<Value> = serde_json::from_slice(&bytes).ok();
        match answer {
            Some(answer) if status.is_success() => Ok(answer),
            None if status.is_success() && bytes.is_empty() => Ok(Value::Null),
            // Above all, a proxy's 404 must not pass for "it is gone".
            None if status.as_u16() < 500 && status.as_u16() != 429 => {
                let message = format!("{api}.googleapis.com answered {status} with no JSON");
                Err(Fault::new(Cause::Other, message))
            }
            _ => Err(Fault::of(status.as_u16(), &answer.unwrap_or_default()["error"])),
        }
    }

    /// A call that changes nothing: a GET, or a POST if it has a body.
    pub async fn ask(&self, api: &str, path: &str, body: Option<&Value>) -> Call<Value> {
        let method = if body.is_some() { Method::POST } else { Method::GET };
        self.repeat(method, api, path, body).await
    }

    /// For a call that does no harm if it is made twice.
    pub async fn repeat(
        &self,
        method: Method,
        api: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Call<Value> {
        let mut pace = pace();
        for _ in 0..RETRIES {
            match self.send(method.clone(), api, path, body).await {
                Err(fault) if fault.is_passing() => pace.pause().await,
                result => return result,
            }
        }
        self.send(method, api, path, body).await
    }

    pub async fn get(&self, api: &str, path: &str) -> Call<Option<Value>> {
        if_there(self.ask(api, path, None).await)
    }

    /// The items in `field` of every page. A page may be empty and still have a successor.
    pub async fn list(&self, api: &str, path: &str, field: &str) -> Call<Vec<Value>> {
        let (mut all, mut next) = (Vec::new(), path.to_owned());
        loop {
            let page = self.ask(api, &next, None).await?;
            all.extend(items(&page[field]).iter().cloned());
            match page["nextPageToken"].as_str().filter(|it| !it.is_empty()) {
                Some(token) => next = with_parameter(path, "pageToken", token),
                None => return Ok(all),
            }
        }
    }

    /// Makes a change, and waits for its operation. Returns the object if the API gave that at once.
    pub async fn change(
        &self,
        method: Method,
        api: &str,
        path: &str,
        body: Option<&Value>,
    ) -> Call<Option<Value>> {
        let mut answer = self.send(method, api, path, body).await?;
        let Some(operation) = self.operation_path(path, &answer) else { return Ok(Some(answer)) };
        let mut pace = Pace::watching();
        let is_done = |it: &Value| {
            it["done"] == true
                || it["status"].as_str().is_some_and(|it| it.eq_ignore_ascii_case("done"))
        };
        while !is_done(&answer) {
            pace.pause().await;
            // One that has been forgotten says nothing of its object.
            let forgotten = || Fault::new(Cause::Busy, "Google has lost track of the operation");
            let newer = match api {
                "compute" => {
                    let path = format!("{operation}{WAIT}");
                    if_there(self.repeat(Method::POST, api, &path, None).await)?
                }
                _ => self.get(api, &operation).await?,
            };
            answer = newer.ok_or_else(forgotten)?;
        }
        if answer["error"].is_null() {
            return Ok(None);
        }
        let status = answer["httpErrorStatusCode"].as_u64().and_then(|it| it.try_into().ok());
        Err(Fault::of(status.unwrap_or(400), &answer["error"]))
    }

    /// Built from names, so that the token never follows a link that an answer holds.
    fn operation_path(&self, asked: &str, answer: &Value) -> Option<String> {
        let name = answer["name"].as_str().unwrap_or_default();
        let path = match answer["kind"].as_str() {
            Some("compute#operation") if answer["region"].is_string() => {
                "compute/v1/projects/{project}/regions/{region}/operations"
            }
            Some("compute#operation") => "compute/v1/projects/{project}/global/operations",
            Some("sql#operation") => "v1/projects/{project}/operations",
            Some("dns#operation") => {
                return Some(format!("{asked}/operations/{}", escaped(answer["id"].as_str()?)));
            }
            None if name.split('/').nth(4) == Some("operations") => {
                return Some(format!("{}/{name}", asked.split('/').next()?));
            }
            _ => return None,
        };
        Some(format!("{}/{}", self.place.fill(path), escaped(name)))
    }
}

pub fn if_there<T>(result: Call<T>) -> Call<Option<T>> {
    match result {
        Err(fault) if fault.cause == Cause::Missing => Ok(None),
        result => result.map(Some),
    }
}
