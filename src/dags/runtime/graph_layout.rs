//! Renders a task graph as text: one task per row, with lines down to its downstream tasks.
//!
//! ```text
//! ●   extract
//! ├─● clean
//! ● │ count
//! ├─╯
//! ●   load
//! ```
//!
//! Each vertical line is a *lane*, which carries edges to a set of tasks further down. Lanes that lead to the same
//! tasks are joined, so that a fan of a hundred tasks is three lanes wide.

use std::collections::BTreeSet;

/// The minimum width reserved for labels. A graph that does not fit in the remaining columns is rendered as a list.
const MIN_LABEL_COLUMNS: usize = 16;

#[derive(Debug, PartialEq, Eq)]
pub struct GraphSegment {
    pub text: String,
    /// The task that this segment is the marker or label of.
    pub task: Option<usize>,
}

/// Renders the graph as rows of segments. `edges` are pairs of indices into `labels`. Labels are never truncated.
pub fn render_graph(labels: &[impl AsRef<str>], edges: &[(usize, usize)], width: usize) -> Vec<Vec<GraphSegment>> {
    let mut successors = vec![BTreeSet::new(); labels.len()];
    for &(from, to) in edges.iter().filter(|(from, to)| from != to && *from.max(to) < labels.len()) {
        successors[from].insert(to);
    }
    let order = sort_topologically(&successors);
    let labels: Vec<&str> = labels.iter().map(AsRef::as_ref).collect();
    let Some(rows) = layout_rows(&order, &successors, width.saturating_sub(MIN_LABEL_COLUMNS) / 2) else {
        return order.iter().map(|&task| render_list_row(task, &successors[task], &labels)).collect();
    };
    let column_count = rows.iter().map(|row| row.cells.len()).max().unwrap_or_default();
    rows.into_iter().map(|row| row.into_segments(column_count, &labels)).collect()
}

/// Returns a depth-first topological order. Tasks in or after a cycle come last.
fn sort_topologically(successors: &[BTreeSet<usize>]) -> Vec<usize> {
    let mut in_degrees = vec![0; successors.len()];
    for &task in successors.iter().flatten() {
        in_degrees[task] += 1;
    }
    let mut ready_tasks: Vec<usize> = (0..successors.len()).rev().filter(|&task| in_degrees[task] == 0).collect();
    let mut order = Vec::new();
    while let Some(task) = ready_tasks.pop() {
        order.push(task);
        for &successor in successors[task].iter().rev() {
            in_degrees[successor] -= 1;
            ready_tasks.extend((in_degrees[successor] == 0).then_some(successor));
        }
    }
    order.extend((0..successors.len()).filter(|&task| in_degrees[task] > 0));
    order
}

/// The tasks that a lane still leads to. An empty lane is free.
type GraphLane = BTreeSet<usize>;

struct GraphRow {
    /// A lane is every second cell.
    cells: Vec<char>,
    task: Option<usize>,
}

/// Returns `None` if the layout needs more than `max_lanes`.
fn layout_rows(order: &[usize], successors: &[BTreeSet<usize>], max_lanes: usize) -> Option<Vec<GraphRow>> {
    let (mut rows, mut lanes, mut is_drawn) =
        (Vec::<GraphRow>::new(), Vec::<GraphLane>::new(), vec![false; successors.len()]);
    for &task in order {
        is_drawn[task] = true;
        let incoming_lanes: Vec<usize> = (0..lanes.len()).filter(|&lane| lanes[lane].contains(&task)).collect();
        let ending_lane = incoming_lanes.iter().copied().find(|&lane| lanes[lane].len() == 1);
        let first_incoming_lane = incoming_lanes.first().copied().unwrap_or_default();
        let find_free_lane = || (first_incoming_lane..lanes.len()).find(|&lane| lanes[lane].is_empty());
        let task_lane = ending_lane.or_else(find_free_lane).unwrap_or(lanes.len());
        if task_lane == lanes.len() {
            lanes.push(GraphLane::new());
        }
        if lanes.len() > max_lanes {
            return None;
        }
        // A marker directly under another would not show whether the two are connected.
        if ending_lane.is_some() && rows.last().is_some_and(|row| row.cells.get(2 * task_lane) == Some(&'●')) {
            rows.push(GraphRow::from_lanes(&lanes));
        }
        for &lane in &incoming_lanes {
            lanes[lane].remove(&task);
        }
        rows.push(GraphRow::from_junction(&lanes, &incoming_lanes, task_lane, Some(task)));
        lanes[task_lane] = successors[task].iter().copied().filter(|&successor| !is_drawn[successor]).collect();
        for changed_lane in incoming_lanes.into_iter().chain([task_lane]) {
            rows.extend(merge_equal_lanes(&mut lanes, changed_lane));
        }
    }
    Some(rows)
}

/// Joins the lanes that lead to the same tasks as `lane` into the leftmost of them.
fn merge_equal_lanes(lanes: &mut [GraphLane], lane: usize) -> Option<GraphRow> {
    let equal_lanes: Vec<usize> = (0..lanes.len()).filter(|&other| lanes[other] == lanes[lane]).collect();
    if lanes[lane].is_empty() || equal_lanes.len() < 2 {
        return None;
    }
    for &equal_lane in &equal_lanes[1..] {
        lanes[equal_lane].clear();
    }
    Some(GraphRow::from_junction(lanes, &equal_lanes, equal_lanes[0], None))
}

impl GraphRow {
    fn from_lanes(lanes: &[GraphLane]) -> Self {
        let cells = lanes.iter().flat_map(|lane| [if lane.is_empty() { ' ' } else { '│' }, ' ']).collect();
        Self { cells, task: None }
    }

    /// A row with a horizontal line from `joined_lanes` to `target`. `lanes` is the state below the row.
    fn from_junction(lanes: &[GraphLane], joined_lanes: &[usize], target: usize, task: Option<usize>) -> Self {
        let mut cells = Self::from_lanes(lanes).cells;
        let left = joined_lanes.first().map_or(target, |&lane| lane.min(target));
        let right = joined_lanes.last().map_or(target, |&lane| lane.max(target));
        for cell in cells[2 * left..2 * right].iter_mut().filter(|cell| **cell == ' ') {
            *cell = '─';
        }
        for &lane in joined_lanes {
            let [left_glyph, middle_glyph, right_glyph] =
                if lanes[lane].is_empty() { ['╰', '┴', '╯'] } else { ['├', '┼', '┤'] };
            cells[2 * lane] = if lane == left {
                left_glyph
            } else if lane == right {
                right_glyph
            } else {
                middle_glyph
            };
        }
        if task.is_some() {
            cells[2 * target] = '●';
        }
        Self { cells, task }
    }

    fn into_segments(mut self, column_count: usize, labels: &[&str]) -> Vec<GraphSegment> {
        self.cells.resize(column_count, ' ');
        let text: String = self.cells.into_iter().collect();
        match self.task.zip(text.split_once('●')) {
            Some((task, (prefix, suffix))) => vec![
                create_edge_segment(prefix),
                create_task_segment(task, "●"),
                create_edge_segment(suffix),
                create_task_segment(task, labels[task]),
            ],
            None => vec![create_edge_segment(text.trim_end())],
        }
    }
}

fn render_list_row(task: usize, successors: &BTreeSet<usize>, labels: &[&str]) -> Vec<GraphSegment> {
    let mut row = vec![create_task_segment(task, "● "), create_task_segment(task, labels[task])];
    for (index, &successor) in successors.iter().enumerate() {
        // A label starts with the task's id.
        let id = labels[successor].split("  ").next().unwrap_or_default();
        row.extend([create_edge_segment(if index == 0 { " → " } else { ", " }), create_edge_segment(id)]);
    }
    row
}

fn create_edge_segment(text: &str) -> GraphSegment {
    GraphSegment { text: text.to_owned(), task: None }
}

fn create_task_segment(task: usize, text: &str) -> GraphSegment {
    GraphSegment { text: text.to_owned(), task: Some(task) }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn render_rows(count: usize, edges: &[(usize, usize)], width: usize) -> Vec<String> {
        let labels: Vec<String> = (0..count).map(|task| task.to_string()).collect();
        let text = |row: Vec<GraphSegment>| row.into_iter().map(|segment| segment.text).collect();
        render_graph(&labels, edges, width).into_iter().map(text).collect()
    }

    /// Reconstructs the edges from the rendered `rows`.
    fn parse_edges(rows: &[String]) -> BTreeSet<(usize, usize)> {
        let (mut edges, mut lane_sources) = (BTreeSet::new(), vec![BTreeSet::<usize>::new(); 64]);
        let mut previous_marker = None;
        for row in rows {
            let cells: Vec<char> = row.chars().step_by(2).collect();
            let marker = cells.iter().position(|cell| *cell == '●');
            let is_joined =
                |lane: &usize| "╰┴╯├┼┤".contains(cells[*lane]) || (marker == Some(*lane) && marker != previous_marker);
            let joined_lanes: Vec<usize> = (0..cells.len()).filter(is_joined).collect();
            let sources: BTreeSet<usize> = joined_lanes.iter().flat_map(|&lane| lane_sources[lane].clone()).collect();
            for (lane, tasks) in lane_sources.iter_mut().enumerate() {
                if !cells.get(lane).is_some_and(|cell| "│├┼┤".contains(*cell)) {
                    tasks.clear();
                }
            }
            match (marker, joined_lanes.first()) {
                (Some(lane), _) => {
                    let task = row.rsplit(' ').next().unwrap().parse().unwrap();
                    edges.extend(sources.into_iter().map(|source| (source, task)));
                    lane_sources[lane] = [task].into();
                }
                (None, Some(&lane)) => lane_sources[lane] = sources,
                (None, None) => {}
            }
            previous_marker = marker;
        }
        edges
    }

    #[test]
    fn diamond_splits_and_joins() {
        assert_eq!(render_rows(4, &[(0, 1), (0, 2), (1, 3), (2, 3)], 80), ["●   0", "├─● 1", "● │ 2", "├─╯", "●   3"]);
    }

    #[test]
    fn wide_fan_out_shares_lanes() {
        let edges: Vec<_> = (1..=500).flat_map(|task| [(0, task), (task, 501)]).collect();
        let rows = render_rows(502, &edges, 80);
        assert!(rows.iter().all(|row| row.chars().count() <= 9));
        assert_eq!(parse_edges(&rows), edges.into_iter().collect());
    }

    #[test]
    fn narrow_width_falls_back_to_edge_list() {
        assert_eq!(render_rows(3, &[(0, 1), (0, 2)], 10), ["● 0 → 1, 2", "● 1", "● 2"]);
    }

    #[test]
    fn cycles_and_invalid_edges_keep_every_task() {
        assert_eq!(render_rows(2, &[(0, 1), (1, 0), (1, 1), (1, 9)], 80), ["● 0", "│", "● 1"]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

        #[test]
        fn the_lines_show_exactly_the_edges(pairs in prop::collection::btree_set((0..12usize, 0..12usize), 0..50)) {
            let edges: Vec<_> = pairs.into_iter().filter(|(from, to)| from < to).collect();
            prop_assert_eq!(parse_edges(&render_rows(12, &edges, 200)), edges.into_iter().collect());
        }
    }
}
