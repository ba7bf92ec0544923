//! Explains why a run failed, in one report of under 4 KB.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use anyhow::Result;
use futures_util::future::join_all;
use serde_json::{Value, json};

use super::client::ApiRequest;
use super::report::{AfReport, format_field};
use super::{AirflowClient, Dag, DagRun, DagTask, FailureSummary, RecordPage, TaskInstance};
use crate::text::{format_count, format_timestamp, indent_lines, join_truncated, truncate_end};

const MAX_REPORT_BYTES: usize = 3900;
const MAX_ANALYZED_TASKS: usize = 4;
const MAX_DOWNSTREAM_LOGS: usize = 2;
/// The number of failed indexes of one mapped task whose logs are read.
const MAX_MAP_INDEXES: usize = 3;
const MAX_LISTED_TASKS: usize = 1000;

pub struct RunDiagnosis {
    pub report: AfReport,
    pub first_failure: Option<TaskInstance>,
}

/// Instances of one task that failed with the same exception.
struct FailureGroup {
    instances: Vec<TaskInstance>,
    failure: Result<FailureSummary>,
    scheduler_message: Option<String>,
}

/// A task whose failure is not explained by an upstream failure.
struct RootCause {
    groups: Vec<FailureGroup>,
    /// Failed indexes whose logs were not read.
    unread_instances: Vec<TaskInstance>,
    last_success: Result<Option<TaskInstance>>,
}

impl AirflowClient {
    /// Reads the logs of the earliest failed tasks and reports their exceptions, with paths relative to `root`.
    pub(super) async fn diagnose_run(&self, dag: &str, run: &str, root: &Path) -> Result<RunDiagnosis> {
        let (run, tasks, _) =
            tokio::join!(self.fetch_run(dag, run), self.list_relevant_tasks(dag, run), self.get_redactor());
        let (run, tasks) = (run?, tasks?);
        let mut failed_tasks = group_by_task(tasks.items.iter().filter(|task| task.has_failed()));
        let graph = if failed_tasks.len() > 1 { self.list_tasks(dag).await.unwrap_or_default() } else { Vec::new() };
        let downstream_ids =
            find_downstream_tasks(failed_tasks.iter().map(|instances| instances[0].task_id.clone()).collect(), &graph);
        // A task with the `all_success` trigger rule ran only after its upstream succeeded, so its failure is
        // independent.
        let needs_success = |id: &String| {
            graph.iter().any(|task| task.task_id == *id && task.trigger_rule.as_deref() == Some("all_success"))
        };
        let is_downstream_failure = |id: &String| downstream_ids.contains(id) && !needs_success(id);
        let downstream_failures: Vec<_> =
            failed_tasks.extract_if(.., |instances| is_downstream_failure(&instances[0].task_id)).collect();
        let unanalyzed_tasks = failed_tasks.split_off(failed_tasks.len().min(MAX_ANALYZED_TASKS));
        let causes = join_all(failed_tasks.into_iter().map(|instances| self.analyze_task(instances, root)));
        let (causes, downstream_failures) =
            tokio::join!(causes, self.describe_downstream_failures(&downstream_failures, root));

        let upstream_failed = tasks.items.iter().filter(|task| task.state.has_name("upstream_failed"));
        let upstream_failed = BTreeSet::from_iter(upstream_failed.map(|task| task.task_id.as_str()));
        let mut other_failures: Vec<_> = unanalyzed_tasks.iter().map(|instances| instances[0].display_name()).collect();
        let mut blocks = vec![format_run_heading(&run, &tasks)];
        for cause in &causes {
            // Reserve 600 bytes for the footer.
            let max_bytes = (MAX_REPORT_BYTES - 600)
                .saturating_sub(blocks.iter().chain(&downstream_failures).map(|block| block.len() + 2).sum());
            match cause.format_within(max_bytes) {
                Some(block) => blocks.push(block),
                None => other_failures.push(cause.groups[0].instances[0].display_name()),
            }
        }
        if !downstream_failures.is_empty() {
            blocks
                .push(format!("Failed later, perhaps as a result:\n{}", indent_lines(&downstream_failures.join("\n"))));
        }
        let footer = format_footer(&run, &tasks.items, &other_failures, &upstream_failed);
        blocks.extend(Some(footer).filter(|footer| !footer.is_empty()));
        let failures = Value::from_iter(causes.iter().flat_map(RootCause::to_json));
        let json = json!({"run": run, "failures": failures, "also_failed": other_failures, "failed_later": downstream_failures, "failed_as_a_result": upstream_failed});
        let first_failure = causes.first().map(|cause| cause.groups[0].instances[0].clone());
        Ok(RunDiagnosis {
            report: AfReport::new(truncate_end(&blocks.join("\n\n"), MAX_REPORT_BYTES), json),
            first_failure,
        })
    }

    /// Lists all task instances of a run with up to 100, and otherwise only the failed, retrying and upstream-failed
    /// ones.
    async fn list_relevant_tasks(&self, dag: &str, run: &str) -> Result<RecordPage<TaskInstance>> {
        let first_page = self.list_task_instances(dag, run, None, 100).await?;
        if first_page.items.len() == first_page.total {
            return Ok(first_page);
        }
        let list_in_state = |state| self.list_task_instances(dag, run, Some(state), MAX_LISTED_TASKS);
        let (failed_page, retrying_page, upstream_failed) =
            tokio::try_join!(list_in_state("failed"), list_in_state("up_for_retry"), list_in_state("upstream_failed"))?;
        Ok(RecordPage {
            items: [failed_page.items, retrying_page.items, upstream_failed.items].concat(),
            total: first_page.total,
        })
    }

    /// Returns one line for each task that ran downstream of a failure, such as a cleanup task, and also failed.
    async fn describe_downstream_failures(
        &self,
        downstream_failures: &[Vec<TaskInstance>],
        root: &Path,
    ) -> Vec<String> {
        let (analyzed_tasks, unread_instances) =
            downstream_failures.split_at(downstream_failures.len().min(MAX_DOWNSTREAM_LOGS));
        let groups = join_all(analyzed_tasks.iter().map(|instances| self.analyze_attempt(&instances[0], root))).await;
        let line = |group: FailureGroup| match group.failure {
            Ok(failure) => format!("{}: {}", group.instances[0].display_name(), failure.format_headline()),
            Err(_) => group.instances[0].display_name(),
        };
        let remainder = join_truncated(
            unread_instances.iter().map(|instances| instances[0].display_name()),
            4,
            unread_instances.len(),
        );
        let lines = groups.into_iter().map(line).chain(Some(remainder).filter(|remainder| !remainder.is_empty()));
        lines.map(|line| truncate_end(&line, 240).into_owned()).collect()
    }

    async fn analyze_task(&self, mut instances: Vec<TaskInstance>, root: &Path) -> RootCause {
        let unread_instances = instances.split_off(instances.len().min(MAX_MAP_INDEXES));
        let attempt_groups = join_all(instances.iter().map(|task| self.analyze_attempt(task, root)));
        let (attempt_groups, last_success) = tokio::join!(attempt_groups, self.find_last_success(&instances[0]));
        let mut groups: Vec<FailureGroup> = Vec::new();
        for group in attempt_groups {
            let get_headline = |group: &FailureGroup| group.failure.as_ref().ok().map(FailureSummary::format_headline);
            match groups.iter_mut().find(|existing_group| get_headline(existing_group) == get_headline(&group)) {
                Some(existing_group) => existing_group.instances.extend(group.instances),
                None => groups.push(group),
            }
        }
        RootCause { groups, unread_instances, last_success }
    }

    async fn analyze_attempt(&self, task: &TaskInstance, root: &Path) -> FailureGroup {
        let mut failure =
            self.fetch_log(task, task.try_number).await.map(|lines| FailureSummary::from_lines(&lines, root));
        if let Ok(failure) = &mut failure
            && failure.lacks_source()
            && let Ok(dag) = self.fetch_json::<Dag>(&ApiRequest::get(&["dags", &task.dag_id])).await
            && let Ok(source) = self.fetch_source(&dag).await
        {
            failure.add_source(&dag.fileloc, &source, root);
        }
        let has_exception = failure.as_ref().is_ok_and(FailureSummary::has_fatal_exception);
        let scheduler_message =
            if has_exception { None } else { self.find_scheduler_message(task).await.ok().flatten() };
        FailureGroup { instances: vec![task.clone()], failure, scheduler_message }
    }
}

/// Groups instances by task id, earliest failure first. Tasks that will be retried come last.
fn group_by_task<'a>(failed_instances: impl Iterator<Item = &'a TaskInstance>) -> Vec<Vec<TaskInstance>> {
    let mut groups = BTreeMap::<_, Vec<TaskInstance>>::new();
    for task in failed_instances {
        groups.entry(&task.task_id).or_default().push(task.clone());
    }
    let mut groups: Vec<_> = groups.into_values().collect();
    for instances in &mut groups {
        instances.sort_by_key(|task| task.map_index);
    }
    groups.sort_by_key(|instances| {
        instances.iter().map(|task| (!task.state.has_name("failed"), task.end_date.is_none(), task.end_date)).min()
    });
    groups
}

/// Returns the ids of all tasks transitively downstream of `pending_tasks`.
fn find_downstream_tasks(mut pending_tasks: Vec<String>, graph: &[DagTask]) -> HashSet<String> {
    let edges: HashMap<_, _> = graph.iter().map(|task| (&task.task_id, &task.downstream_task_ids)).collect();
    let mut visited = HashSet::new();
    while let Some(task) = pending_tasks.pop() {
        let successors = edges.get(&task).into_iter().copied().flatten();
        pending_tasks.extend(successors.filter(|successors| visited.insert((*successors).clone())).cloned());
    }
    visited
}

fn format_run_heading(run: &DagRun, tasks: &RecordPage<TaskInstance>) -> String {
    let mut states = BTreeMap::<_, usize>::new();
    for task in &tasks.items {
        *states.entry(task.state.name()).or_default() += 1;
    }
    let states: Vec<_> = states.iter().map(|(state, state_count)| format!("{state_count} {state}")).collect();
    let mut text = format!("{} {}: {}", run.dag_id, run.dag_run_id, run.state.name());
    text.extend(run.end_date.map(|end| format!(" at {}", format_timestamp(end))));
    text.extend(run.format_elapsed().map(|duration| format!(" after {duration}")));
    text += &format!(". {}", format_count(tasks.total, "task"));
    text += &if states.is_empty() { ".".to_owned() } else { format!(": {}.", states.join(", ")) };
    text.extend(run.logical_date.map(|date| format!(" Logical date {}.", format_timestamp(date))));
    text.extend(
        Some(format_field("", &run.conf))
            .filter(|conf| !conf.is_empty())
            .map(|conf| format!(" conf: {}", truncate_end(&conf, 200))),
    );
    text
}

fn format_footer(
    run: &DagRun,
    tasks: &[TaskInstance],
    other_failures: &[String],
    upstream_failed: &BTreeSet<&str>,
) -> String {
    let mut lines = Vec::new();
    if !other_failures.is_empty() {
        lines.push(format!(
            "Also failed (see `af tasks logs`): {}.",
            truncate_end(&join_truncated(other_failures, 6, other_failures.len()), 240)
        ));
    }
    if !upstream_failed.is_empty() {
        lines.push(format!(
            "Failed as a result: {}.",
            truncate_end(&join_truncated(upstream_failed, 6, upstream_failed.len()), 240)
        ));
    }
    if !tasks.iter().any(TaskInstance::has_failed) {
        let advice = match run.state.name() {
            "failed" => {
                "No task failed: the run met its dagrun_timeout, was marked failed, or has no task that can run."
            }
            "queued" => {
                "No task has failed. A run stays queued while its Dag is paused, is at max_active_runs, or has no scheduler."
            }
            _ => "No task has failed.",
        };
        lines.push(advice.into());
    }
    lines.join("\n")
}

impl RootCause {
    /// Formats the cause in `max_bytes`, reducing a group that does not fit to its headline. Returns `None` if no
    /// headline fits.
    fn format_within(&self, max_bytes: usize) -> Option<String> {
        let mut footer_lines = Vec::new();
        if !self.unread_instances.is_empty() {
            let labels = self.unread_instances.iter().map(TaskInstance::display_name);
            footer_lines.push(format!("  Also failed: {}.", join_truncated(labels, 4, self.unread_instances.len())));
        }
        footer_lines.push(match &self.last_success {
            Ok(Some(task)) => {
                format!(
                    "  Last succeeded {} in {}.",
                    task.end_date.map(format_timestamp).unwrap_or_default(),
                    task.dag_run_id
                )
            }
            Ok(None) => "  No other recent run has a success of this task.".into(),
            Err(_) => "  Its last success could not be read.".into(),
        });
        let mut max_bytes = max_bytes.checked_sub(footer_lines.iter().map(|line| line.len() + 1).sum())?;
        let mut lines = Vec::new();
        for group in &self.groups {
            let variants = [
                group.format_details(),
                group.failure.as_ref().map(FailureSummary::format_headline).unwrap_or_default(),
            ];
            let mut variants =
                variants.iter().map(|variant| format!("{}\n{}", group.format_heading(), indent_lines(variant)));
            let Some(text) = variants.find(|text| text.len() < max_bytes) else { break };
            max_bytes -= text.len() + 1;
            lines.push(text);
        }
        (!lines.is_empty()).then(|| [lines, footer_lines].concat().join("\n"))
    }

    fn to_json(&self) -> impl Iterator<Item = Value> {
        self.groups.iter().map(|group| {
            let mut json = group
                .failure
                .as_ref()
                .map_or_else(|error| json!({"log_error": format!("{error:#}")}), FailureSummary::to_json);
            json["task_id"] = json!(group.instances[0].task_id);
            json["try_number"] = json!(group.instances[0].try_number);
            json["map_indexes"] = group.instances.iter().filter_map(|task| task.map_index).collect();
            json["scheduler_remark"] = json!(group.scheduler_message);
            json["last_success"] = json!(self.last_success.as_ref().ok().and_then(|task| task.as_ref()?.end_date));
            json
        })
    }
}

impl FailureGroup {
    fn format_heading(&self) -> String {
        let task = &self.instances[0];
        let labels: Vec<_> = self.instances.iter().map(TaskInstance::display_name).collect();
        let operator = task.operator_name.as_deref().or(task.operator.as_deref());
        let operator = operator.map(|name| if name.ends_with("DecoratedOperator") { "@task" } else { name });
        let mut text = labels.join(", ");
        text.extend(operator.map(|operator| format!(" ({operator})")));
        text += &format!(" failed on try {}", task.try_number);
        text.extend(task.format_elapsed().map(|duration| format!(" after {duration}")));
        text + if task.state.has_name("failed") { ":" } else { " and will be retried:" }
    }

    fn format_details(&self) -> String {
        let mut lines = Vec::new();
        match &self.failure {
            _ if self.instances[0].try_number == 0 => lines.push("It never started: it was marked failed, or could not be scheduled.".into()),
            Ok(failure) if failure.has_fatal_exception() => lines.push(failure.to_string()),
            Ok(failure) if failure.has_called_exit() => lines.extend(["Its code called sys.exit, so it left no traceback.".into(), failure.to_string()]),
            Ok(failure) => lines.extend([
                "It left no traceback: it was killed (often for lack of memory), lost its worker, or was marked failed.".into(),
                failure.to_string(),
            ]),
            Err(error) => lines.push(format!("Its log could not be read: {}", truncate_end(&format!("{error:#}"), 300))),
        }
        lines.extend(
            self.scheduler_message
                .iter()
                .map(|scheduler_message| format!("The scheduler recorded {}", truncate_end(scheduler_message, 330))),
        );
        lines.retain(|line| !line.is_empty());
        lines.join("\n")
    }
}
