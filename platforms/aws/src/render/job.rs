//! A workload that runs to completion: once, or on a schedule.

use radii_model::{ResourceId, Restart, Schedule, Workload, Written};
use radii_platform::body::{at, fix};
use radii_platform::{NativeObject, ObjectKey, Owner, Remarks, Runs, merge};
use radii_template::{Value, value};

use super::access::allow;
use super::definition::Definition;
use super::discovery::has_ports;
use super::{Renderer, object};
use crate::directions::written;
use crate::kinds;

const MOST_TASKS: u32 = 10;
const RETRIES: usize = 3;

impl Renderer<'_> {
    pub(super) fn job(
        &mut self,
        workload: &Workload,
        mut definition: Definition,
        mut placement: Value,
    ) {
        let (of, count) = (&workload.id, workload.replica_count());
        if !(1..=MOST_TASKS).contains(&count)
            || workload.autoscaling.is_some()
            || has_ports(workload)
        {
            let why = "a job has from 1 to 10 replicas, and no port or autoscaling";
            self.refuse(why, "remove those, or run it as a service", of, &workload.at);
        }
        let mut job = match &workload.schedule {
            None => {
                merge(&mut placement, &value!({ "count": count }));
                let mut run =
                    object(ObjectKey::new(kinds::TASK, &definition.key.name), of, placement);
                fix(&mut run, &["*"]);
                run.lifecycle.runs_once = true;
                definition.watch.retries =
                    if workload.restart_policy() == Restart::Never { 0 } else { RETRIES };
                run
            }
            Some(written) => {
                let target = self.schedule_target(workload, &definition, &placement);
                let Some(schedule) = self.schedule(of, written, target) else { return };
                schedule
            }
        };
        job.readiness = written(&definition.watch);
        job.after = definition.after;
        job.runs = Some(Runs::of(workload));
        self.add(job);
    }

    pub(super) fn schedule(
        &mut self,
        of: &ResourceId,
        written: &Written<Schedule>,
        target: Value,
    ) -> Option<NativeObject> {
        let Some(expression) = cron(&written.value.cron) else {
            let why = "a schedule on AWS cannot name both days of the month and days of the week";
            self.refuse(why, "make one of them `*`", of, &written.at);
            return None;
        };
        let key = self.key(kinds::SCHEDULE, &[of.name()], 64);
        let body = value!({
            "Name": &key.name,
            "Description": format!("{}={}", Owner::MARK, self.context.owner(self.scope).mark()),
            "ScheduleExpression": expression,
            "ScheduleExpressionTimezone": written.value.time_zone.as_deref().unwrap_or("UTC"),
            "State": "ENABLED",
            "FlexibleTimeWindow": { "Mode": "OFF" },
            "Target": target,
        });
        Some(object(key, of, body))
    }

    fn schedule_target(
        &mut self,
        workload: &Workload,
        definition: &Definition,
        placement: &Value,
    ) -> Value {
        let cluster = self.arn("ecs", &format!("cluster/{}", self.cluster_key().name));
        let mut run = allow(
            &["ecs:RunTask"],
            self.arn("ecs", &format!("task-definition/{}:*", definition.key.name)),
        );
        merge(&mut run, &value!({ "Condition": { "ArnEquals": { "ecs:cluster": &cluster } } }));
        let pass = allow(
            &["iam:PassRole"],
            definition.roles.iter().map(|it| it.output("arn")).collect::<Value>(),
        );
        let tag = allow(
            &["ecs:TagResource"],
            self.arn("ecs", &format!("task/{}/*", self.cluster_key().name)),
        );
        let role =
            self.role(&workload.id, "schedule", "scheduler.amazonaws.com", vec![run, pass, tag]);
        let part = |path: &str| at(placement, path).cloned();
        let network = |key: &str| part(&format!("networkConfiguration.awsvpcConfiguration.{key}"));
        value!({
            "Arn": cluster,
            "RoleArn": role.output("arn"),
            "EcsParameters": {
                "TaskDefinitionArn": part("taskDefinition"),
                "TaskCount": workload.replica_count(),
                "Group": format!("schedule:{}", definition.key.name),
                "LaunchType": part("launchType"),
                "CapacityProviderStrategy": part("capacityProviderStrategy"),
                "EnableExecuteCommand": part("enableExecuteCommand"),
                "PropagateTags": "TASK_DEFINITION",
                "NetworkConfiguration": { "awsvpcConfiguration": {
                    "Subnets": network("subnets"),
                    "SecurityGroups": network("securityGroups"),
                    "AssignPublicIp": network("assignPublicIp"),
                } },
            },
        })
    }
}

/// AWS adds a year, wants `?` for one kind of day, and counts the week from Sunday as 1.
fn cron(five: &str) -> Option<String> {
    let fields: Vec<_> = five.split_whitespace().collect();
    let [minute, hour, day, month, weekday] = fields[..] else { return None };
    let is_any = |field: &str| matches!(field, "*" | "?");
    let (day, weekday) = match (is_any(day), is_any(weekday)) {
        (any, true) => (if any { "*" } else { day }, "?".to_owned()),
        (true, false) => ("?", weekdays(weekday)?),
        (false, false) => return None,
    };
    Some(format!("cron({minute} {hour} {day} {} {weekday} *)", month.to_uppercase()))
}

/// Spelt out as a list, since AWS takes no step here and its ranges end at Saturday.
fn weekdays(field: &str) -> Option<String> {
    const NAMES: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];
    let number = |it: &str| {
        it.parse()
            .ok()
            .filter(|it| *it <= 7)
            .or_else(|| NAMES.iter().position(|name| name.eq_ignore_ascii_case(it)))
    };
    let mut days = std::collections::BTreeSet::new();
    for part in field.split(',') {
        let (range, step) = part.split_once('/').unwrap_or((part, "1"));
        let (first, last) = match range.split_once('-') {
            _ if range == "*" => (0, 6),
            Some((first, last)) => (number(first)?, number(last)?),
            None => (number(range)?, if part.contains('/') { 6 } else { number(range)? }),
        };
        let last = if last < first { last + 7 } else { last };
        days.extend(
            (first..=last).step_by(step.parse().ok().filter(|it| *it > 0)?).map(|it| it % 7),
        );
    }
    Some(days.into_iter().map(|it| NAMES[it]).collect::<Vec<_>>().join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cron_is_translated() {
        assert_eq!(cron("*/5 3 * * *").unwrap(), "cron(*/5 3 * * ? *)");
        assert_eq!(cron("0 3 1 jan *").unwrap(), "cron(0 3 1 JAN ? *)");
        assert_eq!(cron("0 3 * * 5-7,tue").unwrap(), "cron(0 3 ? * SUN,TUE,FRI,SAT *)");
        assert_eq!(cron("0 3 * * */3").unwrap(), "cron(0 3 ? * SUN,WED,SAT *)");
        assert_eq!(cron("0 3 1 * 1"), None);
    }
}
