# This file names the Google Cloud Storage bucket for each APP_ENV. If `hml` has no entry, that of
# `fqa` is used. If `prod` has none, that of `prd` is used.
storage:
  buckets:
    # dev: my-dev-bucket
    # fqa: my-test-bucket
    # prd: my-production-bucket
