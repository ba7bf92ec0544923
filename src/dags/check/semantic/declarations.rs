//! The Dags and tasks that the code has declared, and the `with` blocks that are open.

use std::ops::Range;
use std::rc::Rc;

use super::DagDeclaration;
use crate::dags::check::diagnostic::FileRange;
use crate::dags::check::value::{AbstractDict, AbstractValue, CallArguments, DagId};

#[derive(Default)]
pub struct Declarations<'a> {
    dags: Vec<DagDeclaration<'a>>,
    /// The first Dag that `take_new_dags` has not returned.
    first_new_dag: DagId,
    /// The tasks that have not been interpreted.
    queued_tasks: Vec<TaskDeclaration<'a>>,
    /// Innermost last.
    enclosing_blocks: Vec<EnclosingBlock<'a>>,
}

/// An open `with` block of a Dag or a task group.
pub struct EnclosingBlock<'a> {
    dag: Option<DagId>,
    /// The defaults that it gives to tasks.
    defaults: AbstractDict<'a>,
}

pub struct TaskDeclaration<'a> {
    /// Airflow's class, or the one that the project's class derives from.
    pub operator: Rc<str>,
    pub keywords: AbstractDict<'a>,
    /// From task groups and `default_args`, but not yet from the Dag.
    defaults: AbstractDict<'a>,
    /// A `@task` function and what it was called with.
    pub taskflow_call: Option<(AbstractValue<'a>, CallArguments<'a>)>,
    /// The instance, if the class is the project's own.
    pub instance: Option<AbstractValue<'a>>,
    pub dag: Option<DagId>,
}

impl<'a> Declarations<'a> {
    /// The Dags in order of declaration, indexed by `DagId`.
    pub fn dags(&self) -> &[DagDeclaration<'a>] {
        &self.dags
    }

    pub fn get_dag(&self, dag: DagId) -> &DagDeclaration<'a> {
        &self.dags[dag]
    }

    pub fn queued_task_count(&self) -> usize {
        self.queued_tasks.len()
    }

    pub fn block_depth(&self) -> usize {
        self.enclosing_blocks.len()
    }

    /// Whether the Dag of an enclosing block has `default_args`.
    pub(super) fn has_enclosing_default_args(&self) -> bool {
        let mut enclosing_dags = self.enclosing_blocks.iter().filter_map(|block| block.dag);
        enclosing_dags.any(|dag| self.dags[dag].arguments.get_entry("default_args").is_some())
    }

    /// Returns the keywords of `task`, merged over the defaults from its Dag and its task groups.
    pub fn get_effective_arguments(&self, task: &TaskDeclaration<'a>) -> AbstractDict<'a> {
        let mut effective_arguments = task.dag.map_or_default(|dag| self.dags[dag].get_default_args());
        effective_arguments.update(&task.defaults);
        effective_arguments.update(&task.keywords);
        effective_arguments
    }

    /// Creates a task with the defaults and the Dag of the enclosing blocks.
    pub fn create_task(
        &self,
        operator: &Rc<str>,
        keywords: &AbstractDict<'a>,
        taskflow_call: Option<(AbstractValue<'a>, CallArguments<'a>)>,
    ) -> TaskDeclaration<'a> {
        let mut defaults = AbstractDict::default();
        for block in &self.enclosing_blocks {
            defaults.update(&block.defaults);
        }
        if let Some(task_defaults) = keywords.get("default_args") {
            defaults.unpack_from(task_defaults);
        }
        let dag = get_dag_argument(keywords).or_else(|| self.enclosing_blocks.iter().rev().find_map(|block| block.dag));
        let (operator, keywords) = (operator.clone(), keywords.clone());
        TaskDeclaration { operator, keywords, defaults, taskflow_call, instance: None, dag }
    }

    pub fn add_dag(&mut self, dag: DagDeclaration<'a>) -> DagId {
        self.dags.push(dag);
        self.dags.len() - 1
    }

    /// Returns the Dags that were added since the previous call.
    pub fn take_new_dags(&mut self) -> Range<DagId> {
        std::mem::replace(&mut self.first_new_dag, self.dags.len())..self.dags.len()
    }

    pub fn update_dag_arguments(&mut self, dag: DagId, assigned_arguments: &AbstractDict<'a>) {
        self.dags[dag].arguments.update(assigned_arguments);
    }

    pub fn record_interval_key(&mut self, dag: DagId, key: &str) {
        self.dags[dag].interval_keys.insert(key.to_owned());
    }

    /// Sets the `logical_date_read` of `dag`, unless it has one.
    pub fn record_logical_date_read(&mut self, dag: DagId, key: &str, location: FileRange) {
        self.dags[dag].logical_date_read.get_or_insert_with(|| (key.to_owned(), location));
    }

    pub fn queue_task(&mut self, task: TaskDeclaration<'a>) {
        self.queued_tasks.push(task);
    }

    pub fn take_queued_tasks(&mut self) -> Vec<TaskDeclaration<'a>> {
        std::mem::take(&mut self.queued_tasks)
    }

    /// Attaches `instance` to the queued task at `index`, which the `__init__` of its base class declared.
    pub fn attach_task_instance(&mut self, index: usize, instance: &AbstractValue<'a>) {
        if let Some(task) = self.queued_tasks.get_mut(index) {
            task.instance = Some(instance.clone());
        }
    }

    /// Merges `assigned_arguments` into the latest queued task that was declared with `declared_keywords`.
    pub fn update_task_arguments(&mut self, declared_keywords: &AbstractDict, assigned_arguments: &AbstractDict<'a>) {
        let get_id_location = |keywords: &AbstractDict| keywords.get_entry("task_id").map(|entry| entry.location);
        let id_location = get_id_location(declared_keywords);
        if let Some(task) = self.queued_tasks.iter_mut().rfind(|task| get_id_location(&task.keywords) == id_location) {
            task.keywords.update(assigned_arguments);
        }
    }

    /// Pushes an enclosing block if `context_manager` is a Dag or a task group.
    pub fn enter_with_block(&mut self, context_manager: &AbstractValue<'a>) {
        match context_manager {
            AbstractValue::Dag(dag) => {
                self.enclosing_blocks.push(EnclosingBlock { dag: Some(*dag), defaults: AbstractDict::default() });
            }
            AbstractValue::Object(group) if group.class.ends_with(".TaskGroup") => {
                self.enter_task_group(&group.arguments.keywords);
            }
            _ => {}
        }
    }

    /// Pushes an enclosing block with the task group's `dag` and `default_args`.
    pub fn enter_task_group(&mut self, keywords: &AbstractDict<'a>) {
        let defaults = keywords.get("default_args").map_or_default(AbstractValue::to_keywords);
        self.enclosing_blocks.push(EnclosingBlock { dag: get_dag_argument(keywords), defaults });
    }

    /// Closes the blocks that were entered since `block_depth` returned `depth`.
    pub fn exit_blocks(&mut self, depth: usize) {
        self.enclosing_blocks.truncate(depth);
    }

    pub fn replace_blocks(&mut self, blocks: Vec<EnclosingBlock<'a>>) -> Vec<EnclosingBlock<'a>> {
        std::mem::replace(&mut self.enclosing_blocks, blocks)
    }
}

fn get_dag_argument(keywords: &AbstractDict) -> Option<DagId> {
    if let Some(AbstractValue::Dag(dag)) = keywords.get("dag") { Some(*dag) } else { None }
}
