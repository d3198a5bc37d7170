//! The names of what happens in a run, as its log of events and its audit trace spell them.

/// An audit trace is named with this prefix and then the agent's id.
pub const AUDIT_NAME_PREFIX: &str = "judge-job-";
/// Audit traces are in this Langfuse environment, so that no run judges them.
pub const AUDIT_ENVIRONMENT: &str = "llm-judge";

crate::spelled_enum! {
    /// The moments of a run that its audit trace reports.
    pub enum AuditStage {
        Created = "created",
        Completed = "completed",
        Failed = "failed",
    }
}

crate::spelled_enum! {
    /// The kinds of progress event.
    pub enum EventKind {
        RunCreated = "RUN_CREATED",
        RunResumed = "RUN_RESUMED",
        Audit = "LANGFUSE_JOB_AUDIT",
        AuditFailed = "LANGFUSE_JOB_AUDIT_FAILED",
        Collecting = "COLLECTING",
        Collected = "COLLECTED",
        Sampled = "SAMPLED",
        ItemsInserted = "ITEMS_INSERTED",
        BatchStarted = "BATCH_STARTED",
        IdentityMissing = "IDENTITY_MISSING",
        ItemCompleted = "ITEM_COMPLETED",
        ItemFailed = "ITEM_FAILED",
        SessionJudgeCompleted = "SESSION_JUDGE_COMPLETED",
        SessionJudgeFailed = "SESSION_JUDGE_FAILED",
        Completed = "COMPLETED",
        Partial = "PARTIAL",
        Exported = "EXPORTED",
        Uploaded = "GCS_UPLOADED",
        LocalFileDeleted = "LOCAL_FILE_DELETED",
        ScoresPublished = "SCORES_PUBLISHED",
        LateTraces = "LATE_TRACES",
        Failed = "FAILED",
    }
}
