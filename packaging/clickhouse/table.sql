-- A line that a shipper sends twice has the same key, and merges into one row.
-- Merging happens later, so queries say FINAL.
CREATE TABLE tally
(
    type           LowCardinality(String),
    time           DateTime64(9, 'UTC'),
    host           LowCardinality(String),
    run_id         String,
    seq            UInt64,

    id             String,
    pid            Nullable(UInt32),
    parent_id      String,
    parent_comm    LowCardinality(String),
    uid            Nullable(UInt32),
    user           LowCardinality(String),
    comm           LowCardinality(String),
    exe            LowCardinality(String),
    argv           Array(String),
    cgroup         LowCardinality(String),
    container_id   LowCardinality(String),
    pod_uid        LowCardinality(String),
    unit           LowCardinality(String),

    wall_ns        Nullable(UInt64),
    cpu_ns         Nullable(UInt64),
    cpu_delta_ns   Nullable(UInt64),
    peak_rss_bytes Nullable(UInt64),
    major_faults   Nullable(UInt64),
    read_bytes     Nullable(UInt64),
    write_bytes    Nullable(UInt64),

    exit_code      Nullable(UInt8),
    signal_name    LowCardinality(String),
    signal         Nullable(UInt8),
    oom_killed     Bool,

    -- Of rollups and losses.
    count          UInt64,
    failed         UInt64,
    oom_kills      UInt64,
    what           LowCardinality(String),

    -- How many exits a row stands for, and how many of them failed.
    exits          UInt64 MATERIALIZED multiIf(type = 'exit', 1, type = 'rollup' OR what = 'exit', count, 0),
    failures       UInt64 MATERIALIZED failed + (ifNull(exit_code, 0) != 0 OR (signal IS NOT NULL AND signal_name != 'SIGPIPE'))
)
ENGINE = ReplacingMergeTree
PARTITION BY toDate(time)
ORDER BY (run_id, seq)
