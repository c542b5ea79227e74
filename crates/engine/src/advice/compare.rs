//! Sets platforms side by side: whether a file fits each, and what its objects would cost there.

use std::collections::BTreeSet;

use radii_platform::advice::{Bill, Item, Line, Load, Presence, Prices};
use radii_platform::{Feature, Platform, Support};
use radii_template::Diagnostic;
use serde::Serialize;

use crate::Examination;

/// No break-even is looked for beyond this many requests a month.
const MOST_REQUESTS: u64 = 1_000_000_000_000;

#[derive(Debug, Serialize)]
pub struct Comparison {
    pub load: Load,
    pub platforms: Vec<Estimate>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Estimate {
    pub kind: String,
    /// `None` if nothing stops it, but a part could not be examined.
    pub fits: Option<bool>,
    pub obstacles: Vec<Diagnostic>,
    pub unchecked: Vec<Diagnostic>,
    /// `None` if it does not fit, or has no service.
    pub scales_to_zero: Option<Sleep>,
    /// Whether services that stay up would sleep here, given `scaleToZero`.
    pub could_scale_to_zero: bool,
    /// The resources whose first request after a pause waits for a start.
    pub starts_cold: BTreeSet<String>,
    pub idle_usd: Option<f64>,
    /// Under the load. `None` if it does not fit, or the platform has no prices.
    pub monthly_usd: Option<f64>,
    pub items: Vec<Line>,
    /// With any of these, the sums are only floors.
    pub not_priced: BTreeSet<String>,
    pub billed_by_use: BTreeSet<String>,
    pub break_even: Option<BreakEven>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Sleep {
    Yes,
    Partly,
    No,
}

#[derive(Debug, Serialize)]
pub struct BreakEven {
    /// The cheapest platform whose bill does not depend on requests.
    pub against: String,
    /// The least monthly number at which this one costs more. 0 if it always does.
    pub requests: u64,
}

impl Comparison {
    pub fn of(examined: &[(&dyn Platform, Examination)], prices: &Prices, load: Load) -> Self {
        let bodies = |it: &Examination| it.objects.iter().map(|it| it.body.json()).collect();
        let bodies: Vec<Vec<_>> = examined.iter().map(|(_, it)| bodies(it)).collect();
        let items: Vec<Vec<_>> =
            examined.iter().zip(&bodies).map(|((_, it), bodies)| items(it, bodies)).collect();
        let bill = |index: usize, requests| {
            let mut bill = Bill::new(&items[index], prices, Load { requests, ..load });
            examined[index].0.estimate(&mut bill).then_some(bill)
        };
        let total = |index, requests| bill(index, requests).map_or(0.0, |it| it.total());
        let mut platforms = Vec::new();
        for (index, (platform, examination)) in examined.iter().enumerate() {
            let mut estimate = Estimate::of(platform.kind(), &examination.diagnostics);
            if estimate.fits != Some(false) {
                estimate.price(bill(index, 0).zip(bill(index, load.requests)));
            }
            estimate.could_scale_to_zero = platform.support(Feature::ScaleToZero)
                == Support::Native
                && matches!(estimate.scales_to_zero, Some(Sleep::No | Sleep::Partly));
            platforms.push(estimate);
        }

        let is_whole = |it: &Estimate| it.monthly_usd.is_some() && it.not_priced.is_empty();
        let whole = (0..platforms.len()).filter(|index| is_whole(&platforms[*index]));
        let (metered, flat): (Vec<_>, Vec<_>) =
            whole.partition(|index| total(*index, MOST_REQUESTS) > total(*index, 0));
        let flat = flat.into_iter().map(|index| (index, total(index, 0)));
        if let Some((cheapest, limit)) = flat.min_by(|a, b| a.1.total_cmp(&b.1)) {
            for index in metered {
                let against = platforms[cheapest].kind.clone();
                let requests = least(|requests| total(index, requests) > limit);
                platforms[index].break_even =
                    requests.map(|requests| BreakEven { against, requests });
            }
        }
        Self { load, platforms }
    }
}

fn items<'a>(examination: &'a Examination, bodies: &'a [serde_json::Value]) -> Vec<Item<'a>> {
    let objects = examination.objects.iter().zip(bodies);
    objects
        .map(|(it, body)| Item {
            resource: &it.resource,
            type_name: &it.type_name,
            name: &it.name,
            body,
        })
        .collect()
}

/// The least number of requests for which `is_dearer` holds. No bill falls as they grow.
fn least(is_dearer: impl Fn(u64) -> bool) -> Option<u64> {
    let (mut low, mut high) = (0, MOST_REQUESTS);
    while low < high {
        let middle = low.midpoint(high);
        if is_dearer(middle) { high = middle } else { low = middle + 1 }
    }
    is_dearer(low).then_some(low)
}

impl Estimate {
    fn of(kind: &str, diagnostics: &[Diagnostic]) -> Self {
        let (obstacles, others): (Vec<_>, Vec<_>) =
            diagnostics.iter().cloned().partition(Diagnostic::is_error);
        let is_unchecked = |it: &Diagnostic| ["unchecked", "recipe"].contains(&it.code.as_str());
        let unchecked: Vec<_> = others.into_iter().filter(is_unchecked).collect();
        let fits =
            if obstacles.is_empty() { unchecked.is_empty().then_some(true) } else { Some(false) };
        Self { kind: kind.to_owned(), fits, obstacles, unchecked, ..Self::default() }
    }

    fn price(&mut self, bills: Option<(Bill<'_>, Bill<'_>)>) {
        let Some((idle, loaded)) = bills else {
            self.scales_to_zero = Some(Sleep::No);
            self.not_priced.insert("the machine that it runs on".to_owned());
            return;
        };
        let cents = |bill: &Bill<'_>| Some((bill.total() * 100.0).round() / 100.0);
        (self.idle_usd, self.monthly_usd) = (cents(&idle), cents(&loaded));
        let (sleeping, awake): (Vec<_>, Vec<_>) =
            loaded.workloads.into_iter().partition(|it| it.1 == Presence::Sleeps);
        self.scales_to_zero = match (sleeping.is_empty(), awake.is_empty()) {
            (true, true) => None,
            (true, false) => Some(Sleep::No),
            (false, true) => Some(Sleep::Yes),
            (false, false) => Some(Sleep::Partly),
        };
        self.starts_cold = sleeping.into_iter().map(|it| it.0).collect();
        (self.items, self.billed_by_use) = (loaded.lines, loaded.by_use);
        let hidden = self.unchecked.iter().map(|it| match &it.resource {
            Some(resource) => format!("`{resource}`: what could not be examined"),
            None => "what could not be examined".to_owned(),
        });
        self.not_priced = hidden.chain(idle.unpriced).chain(loaded.unpriced).collect();
    }
}
