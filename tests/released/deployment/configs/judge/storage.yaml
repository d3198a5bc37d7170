storage:
  buckets:
    prd: raw-prd
