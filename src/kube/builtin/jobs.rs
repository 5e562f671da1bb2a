//! Job and CronJob.

use jiff::tz::TimeZone;

use super::{pod, schedule, workloads};
use crate::kube::field::Field;

/// A Job's name becomes the value of a label.
const LONGEST_JOB_NAME: usize = 63;
/// A CronJob adds eleven characters for the name of each Job.
const LONGEST_CRON_JOB_NAME: usize = 52;

pub fn check_job(job: &Field<'_>) {
    let spec = job.at("spec");
    check_job_spec(&spec);
    if spec.at("manualSelector").is_true() {
        spec.at("selector").require_set();
        workloads::check_selector_of_template(&spec);
    } else {
        check_name_length(job, LONGEST_JOB_NAME);
        // A Job that was read from a cluster has the selector which the server gave it.
        if job.at("metadata.uid").is_empty() {
            spec.at("selector.matchLabels").forbid("without `manualSelector: true`");
        }
    }
}

pub fn check_cron_job(cron_job: &Field<'_>) {
    check_name_length(cron_job, LONGEST_CRON_JOB_NAME);
    let spec = cron_job.at("spec");
    schedule::check(spec.at("schedule").require());
    spec.at("concurrencyPolicy").one_of(&["Allow", "Forbid", "Replace"]);
    for key in ["startingDeadlineSeconds", "successfulJobsHistoryLimit", "failedJobsHistoryLimit"] {
        spec.at(key).at_least(0);
    }
    if let Some(zone) = spec.given("timeZone")
        && TimeZone::get(zone.text()).is_err()
    {
        zone.refuse(format!("must be a time zone such as `Europe/Oslo`, and is {}", zone.quoted()));
    }

    let job = spec.at("jobTemplate.spec");
    check_job_spec(&job);
    job.at("selector").refuse_if(job.at("selector").is_set(), "is not allowed in a CronJob");
    job.at("manualSelector").refuse_if(job.at("manualSelector").is_true(), "is not allowed in a CronJob");
}

fn check_name_length(object: &Field<'_>, longest: usize) {
    let name = object.at("metadata.name");
    if name.text().len() > longest {
        name.refuse(format!("may have {longest} characters, and has {}", name.text().len()));
    }
}

fn check_job_spec(spec: &Field<'_>) {
    pod::check_template(&spec.at("template"), &[]);
    for key in ["parallelism", "completions", "activeDeadlineSeconds", "backoffLimit", "ttlSecondsAfterFinished"] {
        spec.at(key).at_least(0);
    }

    let restart = spec.at("template.spec.restartPolicy");
    if restart.text_or("Always") == "Always" {
        let hint = "state it, since the default is `Always`";
        restart.refuse_with_hint("must be `OnFailure` or `Never` in a Job", hint);
    }
    if spec.since(26) && spec.at("podFailurePolicy").is_set() {
        restart.refuse_if(restart.text() == "OnFailure", "must be `Never` with a `podFailurePolicy`");
        for rule in spec.at("podFailurePolicy.rules").items() {
            rule.at("action").require().one_of(&["FailJob", "FailIndex", "Ignore", "Count"]);
        }
    }

    let mode = spec.at("completionMode");
    mode.exactly_one_of(&["NonIndexed", "Indexed"]);
    if mode.text() == "Indexed" {
        // With neither number, both are 1.
        let completions = spec.at("completions");
        completions.refuse_if(!completions.is_set() && spec.at("parallelism").is_set(), "is required with `Indexed`");
    } else if spec.since(31) {
        for key in ["backoffLimitPerIndex", "maxFailedIndexes", "successPolicy"] {
            spec.at(key).forbid("without `completionMode: Indexed`");
        }
    }
}
