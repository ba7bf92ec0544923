//! A scripted model on loopback that speaks all three wire formats.
//!
//! ```ignore
//! let model = FakeModel::new([ModelStep::call("read", json!({"path": "a.py"})), ModelStep::text("Done.")]);
//! let answer = ScratchEnvironment::new().with_model(&model.url()).run_otto(&["What is in a.py?"]).expect_success();
//! assert!(model.wait_for_turn(1).get_last_result().contains("import"));
//! ```
//!
//! A request that offers tools is a *turn* and consumes the script's next step. Any other, such as for a title or a
//! summary, is an *auxiliary* request and consumes none. A request that a real provider would reject gets a 400 here
//! too.

pub mod client;
mod events;
mod request;
mod server;
mod step;

use std::collections::{BTreeMap, VecDeque};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

#[allow(unused_imports, reason = "neither test binary uses every helper")]
pub use request::{ConversationItem, RecordedRequest};
use serde_json::{Value, json};
#[allow(unused_imports, reason = "neither test binary uses every helper")]
pub use step::{ModelStep, ReplyLatch};

use super::scratch::ScratchEnvironment;
use super::wait::TIMEOUT;

/// The response to auxiliary requests, unless `with_auxiliary_handler` overrides it.
pub const AUXILIARY_RESPONSE: &str = "Scripted chat";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TestWireFormat {
    Chat,
    Responses,
    Messages,
}

impl TestWireFormat {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Responses, Self::Messages];

    pub fn provider(self) -> &'static str {
        ["openai-compatible", "openai", "anthropic"][self as usize]
    }
}

type ResponseHandler = Arc<dyn Fn(&RecordedRequest) -> ModelStep + Send + Sync>;

pub struct FakeModel {
    address: SocketAddr,
    shared: Arc<SharedModelState>,
}

#[derive(Default)]
struct SharedModelState {
    state: Mutex<FakeModelState>,
    state_changed: Condvar,
}

#[derive(Default)]
struct FakeModelState {
    steps: VecDeque<ModelStep>,
    turn_handler: Option<ResponseHandler>,
    auxiliary_handler: Option<ResponseHandler>,
    get_responses: BTreeMap<String, Value>,
    requests: Vec<RecordedRequest>,
    turn_count: usize,
    fetched_paths: Vec<String>,
    api_key: Option<String>,
    connection_count: usize,
    is_stopped: bool,
}

impl SharedModelState {
    fn lock_state(&self) -> MutexGuard<'_, FakeModelState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl FakeModel {
    /// A turn past the end of the script gets a 400.
    pub fn new(steps: impl IntoIterator<Item = ModelStep>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let model = Self { address: listener.local_addr().unwrap(), shared: Arc::default() };
        model.push_steps(steps);
        let shared = model.shared.clone();
        std::thread::spawn(move || server::accept_connections(&listener, &shared));
        model.with_get_response(
            "/v1/models",
            json!({"object": "list", "data": [{"id": "test-model"}, {"id": "other-model"}]}),
        )
    }

    /// Creates a model whose `handler` computes each turn's step from its request. It may run concurrently.
    pub fn from_handler(handler: impl Fn(&RecordedRequest) -> ModelStep + Send + Sync + 'static) -> Self {
        let model = Self::new([]);
        model.shared.lock_state().turn_handler = Some(Arc::new(handler));
        model
    }

    pub fn with_auxiliary_handler(
        self,
        handler: impl Fn(&RecordedRequest) -> ModelStep + Send + Sync + 'static,
    ) -> Self {
        self.shared.lock_state().auxiliary_handler = Some(Arc::new(handler));
        self
    }

    /// Makes a GET of `path` return `body`.
    pub fn with_get_response(self, path: &str, body: Value) -> Self {
        self.shared.lock_state().get_responses.insert(path.to_owned(), body);
        self
    }

    /// Makes every GET without `key` return 401.
    pub fn with_api_key(self, key: &str) -> Self {
        self.shared.lock_state().api_key = Some(key.to_owned());
        self
    }

    pub fn push_steps(&self, steps: impl IntoIterator<Item = ModelStep>) {
        self.shared.lock_state().steps.extend(steps);
    }

    /// The base URL, which ends in `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}/v1", self.address)
    }

    /// Creates a scratch directory configured to use this model in `wire_format`.
    pub fn create_scratch(&self, wire_format: TestWireFormat) -> ScratchEnvironment {
        ScratchEnvironment::new().with_model(&self.url()).with_env("OTTO_PROVIDER", wire_format.provider())
    }

    /// All requests so far, in order.
    pub fn list_requests(&self) -> Vec<RecordedRequest> {
        self.shared.lock_state().requests.clone()
    }

    pub fn list_turns(&self) -> Vec<RecordedRequest> {
        self.list_requests().into_iter().filter(|request| request.turn_index.is_some()).collect()
    }

    pub fn list_auxiliary_requests(&self) -> Vec<RecordedRequest> {
        self.list_requests().into_iter().filter(|request| request.turn_index.is_none()).collect()
    }

    /// The paths of GET requests so far.
    pub fn fetched_paths(&self) -> Vec<String> {
        self.shared.lock_state().fetched_paths.clone()
    }

    pub fn connection_count(&self) -> usize {
        self.shared.lock_state().connection_count
    }

    /// Waits for the turn with this index, counted from 0.
    #[track_caller]
    pub fn wait_for_turn(&self, index: usize) -> RecordedRequest {
        self.wait_for_request(&format!("turn {index}"), |request| request.turn_index == Some(index))
    }

    /// Waits until the client closes the connection of turn `index` before the reply is complete.
    #[track_caller]
    pub fn wait_for_disconnect(&self, index: usize) {
        self.wait_for_request(&format!("a hang-up on turn {index}"), |request| {
            request.turn_index == Some(index) && request.is_disconnected
        });
    }

    #[track_caller]
    pub fn wait_for_request(&self, description: &str, predicate: impl Fn(&RecordedRequest) -> bool) -> RecordedRequest {
        let is_missing = |state: &mut FakeModelState| !state.requests.iter().any(&predicate);
        let (state, _) =
            self.shared.state_changed.wait_timeout_while(self.shared.lock_state(), TIMEOUT, is_missing).unwrap();
        let (matching_request, request_count) =
            (state.requests.iter().find(|request| predicate(request)).cloned(), state.requests.len());
        drop(state);
        let Some(matching_request) = matching_request else {
            panic!("the model never saw {description}; it got {request_count} requests")
        };
        matching_request
    }

    /// Asserts that a real provider would accept every request so far.
    #[track_caller]
    pub fn assert_well_formed(&self) {
        for request in self.list_requests() {
            if let Err(violation) = request.validate() {
                panic!("{violation}: {:#}", request.body);
            }
        }
    }
}

impl Drop for FakeModel {
    fn drop(&mut self) {
        self.shared.lock_state().is_stopped = true;
        // Wakes the accept loop, so that it reads `is_stopped`.
        let _ = TcpStream::connect(self.address);
    }
}
