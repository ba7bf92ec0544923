//! Tests of the decisions that own their call.

use serde_json::json;

use super::PolicyFixture;
use crate::policy::{CallDecision, CallEffects, CallOrigin, PendingCall, PermissionEngine};
use crate::protocol::{PermissionMode, ToolEffect};

struct TestCall([ToolEffect; 1]);

impl CallEffects for TestCall {
    fn effects(&self) -> &[ToolEffect] {
        &self.0
    }
}

fn create_write_effect(fixture: &PolicyFixture) -> ToolEffect {
    ToolEffect::Write { path: fixture.project.join("dags/etl.py"), text: None }
}

/// Returns an engine in `ConfirmEdits` mode, and a write that awaits approval.
fn create_pending_write(fixture: &PolicyFixture) -> (PermissionEngine, PendingCall<'static, TestCall>) {
    let permission_engine = fixture.open_engine(PermissionMode::ConfirmEdits);
    let origin = CallOrigin { tool: "write", is_allowed_by_hook: false, is_read_only: false };
    match permission_engine.authorize_call(TestCall([create_write_effect(fixture)]), origin) {
        CallDecision::Ask(pending_call) => (permission_engine, pending_call),
        _ => panic!("expected the write to need approval"),
    }
}

#[test]
fn approval_authorizes_the_pending_call() {
    let fixture = PolicyFixture::new();
    let (permission_engine, pending_call) = create_pending_write(&fixture);
    let CallDecision::Allow(authorized_call) = permission_engine.approve_call(pending_call, 0) else {
        panic!("expected the approved call to be allowed");
    };
    assert_eq!(authorized_call.call().0, [create_write_effect(&fixture)]);
    assert_eq!(authorized_call.authorization().reason(), "The user approved it.");
}

#[test]
fn deny_rule_added_during_the_prompt_overrides_approval() {
    let fixture = PolicyFixture::new();
    let (permission_engine, pending_call) = create_pending_write(&fixture);
    fixture.set_rules(&json!({"rules": {"deny": ["Write"]}}));
    permission_engine.reload_rules().unwrap();
    assert!(matches!(permission_engine.approve_call(pending_call, 0), CallDecision::Deny { .. }));
}

#[test]
fn reevaluation_applies_the_current_mode() {
    let fixture = PolicyFixture::new();
    let (permission_engine, pending_call) = create_pending_write(&fixture);
    let CallDecision::Ask(pending_call) = permission_engine.reevaluate_call(pending_call) else {
        panic!("expected the call to stay pending in the same mode");
    };
    permission_engine.set_mode(PermissionMode::AcceptEdits);
    assert!(matches!(permission_engine.reevaluate_call(pending_call), CallDecision::Allow(_)));
}
