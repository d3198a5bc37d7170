# The Google Cloud Storage bucket for each APP_ENV. `hml` falls back to `fqa`, and `prod` to `prd`.
storage:
  buckets:
    # dev: my-dev-bucket
    # fqa: my-test-bucket
    # prd: my-production-bucket
