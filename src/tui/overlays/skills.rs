//! `/skills`: the available skills, and the errors of those that failed to load.

use super::prelude::*;
use crate::knowledge::AgentSkill;
use crate::protocol::UserMessage;

const MAX_ERROR_ROWS: u16 = 6;

/// Opens the list, filtered by `argument`.
pub fn open_overlay(chat: &ActiveChat, argument: &str) -> Box<dyn Overlay> {
    let workspace = chat.services.workspace.clone();
    let load_job = chat.waker.spawn_blocking(move || {
        let paths = &workspace.settings.paths;
        let with_origin = |skill: AgentSkill| {
            let origin = match &skill.file {
                None => "built in",
                Some(file) if paths.has_project && file.starts_with(&paths.project) => "project",
                Some(_) => "yours",
            };
            (skill, origin)
        };
        let overlay = workspace.knowledge.list_skills().into_iter().map(with_origin).collect();
        LoadedSkills { skills: overlay, load_errors: workspace.knowledge.collect_warnings() }
    });
    let mut overlay = SkillsOverlay { load_job, ..SkillsOverlay::new() };
    overlay.list.apply_filter(argument);
    Box::new(overlay)
}

struct LoadedSkills {
    /// Each skill with its origin.
    skills: Vec<(AgentSkill, &'static str)>,
    load_errors: Vec<String>,
}

struct SkillsOverlay {
    list: SelectList<AgentSkill>,
    load_errors: Vec<String>,
    load_job: UiJob<LoadedSkills>,
}

impl SkillsOverlay {
    fn new() -> Self {
        Self { list: SelectList::new([]).with_filter(), load_errors: Vec::new(), load_job: UiJob::default() }
    }

    fn set_skills(&mut self, loaded_skills: LoadedSkills) {
        self.list.set_empty_text("No skills. Add one as .agents/skills/NAME/SKILL.md");
        self.list.set_items(loaded_skills.skills.into_iter().map(|(skill, origin)| {
            let (name, description) = (skill.name.clone(), skill.description.clone());
            SelectItem::new(skill, name).with_detail(description).with_note(origin)
        }));
        self.load_errors = loaded_skills.load_errors;
    }

    fn count_error_rows(&self, width: u16) -> u16 {
        let estimate_rows = |error: &String| error.chars().count().div_ceil(usize::from(width.max(2)) * 4 / 5);
        self.load_errors.iter().map(estimate_rows).sum::<usize>().min(MAX_ERROR_ROWS.into()) as u16
    }
}

impl Overlay for SkillsOverlay {
    fn draw(&mut self, canvas: &mut Canvas, area: Rect) {
        let mut inner_area = draw_frame(canvas, area, "Skills", &[("Enter", "use"), ("Tab", "read"), ("Esc", "close")]);
        let error_area = take_bottom(&mut inner_area, self.count_error_rows(area.width));
        canvas.draw_paragraph(error_area, &self.load_errors.join("\n"), theme::WARNING);
        self.list.draw(canvas, inner_area);
    }

    fn handle_input(&mut self, input: &InputEvent, _chat: &ActiveChat) -> Vec<UiAction> {
        let response = self.list.handle_input(input);
        match (input, self.list.selected()) {
            (InputEvent::Esc, _) => vec![UiAction::Close],
            (InputEvent::Tab, Some(skill)) => {
                let text = format!("{}\n\n{}", skill.description, skill.format_instructions());
                vec![UiAction::Open(Box::new(PagerOverlay::new(&skill.name, TextPager::from_text(&text))))]
            }
            (_, Some(skill)) if matches!(response, ListResponse::Confirmed) => {
                vec![
                    UiAction::Close,
                    UiAction::InsertDraft(UserMessage::from(format!("/skill:{} ", skill.name).as_str())),
                ]
            }
            _ => Vec::new(),
        }
    }

    fn update(&mut self, _chat: &ActiveChat) -> Vec<UiAction> {
        if let Some(loaded_skills) = self.load_job.take_result() {
            self.set_skills(loaded_skills);
        }
        Vec::new()
    }

    fn measure_height(&self, width: u16) -> Option<u16> {
        Some(self.list.measure_height().min(14) + self.count_error_rows(width) + 2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_skills_with_their_origin_and_names_broken_ones() {
        let create_skill = |name: &str, description: &str| AgentSkill {
            name: name.into(),
            description: description.into(),
            file: None,
            is_manual_only: false,
            body: String::new(),
        };
        let mut overlay = SkillsOverlay::new();
        overlay.set_skills(LoadedSkills {
            skills: vec![
                (create_skill("backfill", "Rerun a range of dates without overloading the warehouse"), "project"),
                (create_skill("testing-dags", "Test a Dag before it ships"), "built in"),
            ],
            load_errors: vec!["Skipped .agents/skills/old/SKILL.md: it has no `description`.".into()],
        });
        crate::tui::snapshot::assert_overlay("skills", &mut overlay);
    }
}
